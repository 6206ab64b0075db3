"""The CPU back end: the steps of a level as small loops, which Numba compiles."""
