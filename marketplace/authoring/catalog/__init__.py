"""Keeping a catalog of other people's plugins: add, update and remove."""
