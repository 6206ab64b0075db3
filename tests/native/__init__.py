"""The native core: its parts, its twins in Python, and its safety."""
