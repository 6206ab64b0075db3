"""The back end for one CPU: a thin adapter to the C++ core in `native/`."""
