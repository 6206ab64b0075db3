"""Criteria, bounds and constraints, and the integer statistics that they read."""
