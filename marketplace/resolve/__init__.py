"""From what is wanted to what is chosen. It may fetch into staging, but edits no plan."""
