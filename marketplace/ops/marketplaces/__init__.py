"""The operations on marketplaces."""
