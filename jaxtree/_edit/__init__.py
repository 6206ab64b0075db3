"""Editing a tree by hand, and estimating its nodes anew from other rows, on the host."""
