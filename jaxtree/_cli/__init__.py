"""The `jaxtree` command."""
