"""Tests of `jaxtree._export`."""
