"""The back end for any device, in plain JAX: a few programs of fixed shapes, run tile by tile."""
