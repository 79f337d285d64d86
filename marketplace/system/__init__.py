"""Files and processes, for every layer above."""
