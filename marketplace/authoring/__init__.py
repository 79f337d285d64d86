"""The commands for those who publish plugins."""
