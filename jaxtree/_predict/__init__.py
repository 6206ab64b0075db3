"""Sending rows down a fitted tree, in NumPy and in JAX."""
