"""A tree drawn by matplotlib, or as Graphviz source."""
