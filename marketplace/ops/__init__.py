"""One module for each command. None imports another, and each returns data for `cli` to word."""
