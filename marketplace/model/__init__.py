"""Values and rules. Nothing here reads a file or opens a connection."""
