"""A manager for Claude Code's plugin marketplaces."""

__version__ = "0.1.0"
