"""Claude Code's files and mkt's own, as they are on disk. Nothing here writes."""
