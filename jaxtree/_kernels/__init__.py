"""Array primitives, each in its accelerator and its CPU form."""
