"""The operations on plugins."""
