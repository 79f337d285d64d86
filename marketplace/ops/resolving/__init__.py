"""From a name to staged files: which marketplace, which revision, which dependencies."""
