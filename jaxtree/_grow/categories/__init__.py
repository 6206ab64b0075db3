"""The search for splits of categorical columns, on the host."""
