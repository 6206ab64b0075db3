"""Pruning: functions from a tree to a smaller tree, on the host, a level at a time."""
