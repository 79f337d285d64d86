"""What Claude Code would load from an installation, from where, and what is wrong."""
