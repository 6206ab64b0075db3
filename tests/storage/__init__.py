"""Tests of `jaxtree._storage`."""
