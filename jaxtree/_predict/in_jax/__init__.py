"""The walk in JAX: a model as a pytree, and large tables on devices."""
