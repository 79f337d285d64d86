"""A source in, a staged folder out."""
