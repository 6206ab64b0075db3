"""Sending rows down a fitted tree: on the native core, and in JAX."""
