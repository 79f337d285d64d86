"""The edits that several operations share."""
