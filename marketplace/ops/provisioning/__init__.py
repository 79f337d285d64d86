"""The operations that make a machine match its settings."""
