"""A manager for Claude Code's plugin marketplaces."""

__version__ = "0.2.0"
