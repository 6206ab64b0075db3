"""Sending rows down a fitted tree: in NumPy, in compiled loops and in JAX."""
