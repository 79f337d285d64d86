"""Finding things in a configuration. Nothing here changes or fetches."""
