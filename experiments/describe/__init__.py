"""The `describe` command."""
