"""Tests of the JAX back end."""
