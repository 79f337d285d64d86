"""What publishers write: catalogs, and the files of plugins."""
