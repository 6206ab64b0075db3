"""The editor, costs and validation."""
