"""A module for each command: its flags, and the words for its result."""
