"""The operations that mend a configuration."""
