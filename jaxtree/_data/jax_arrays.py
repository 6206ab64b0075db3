"""Working on a user's `jax.Array`, wherever it lies and whatever the caller's JAX settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding


@contextmanager
def where_it_lies() -> Iterator[None]:
    """On this thread, compute in 64 bits and on the arrays' own devices, not the caller's mesh."""
    with jax.enable_x64(True), jax.set_mesh(None):
        yield


def sortable(array: Any) -> Any:
    """The same buffers, under a mesh of automatic axes: JAX cannot sort along an explicit one."""
    if not isinstance(array, jax.Array) or not isinstance(array.sharding, NamedSharding):
        return array
    mesh = array.sharding.mesh
    if not mesh.explicit_axes:
        return array
    sharding = NamedSharding(Mesh(mesh.devices, mesh.axis_names), array.sharding.spec)
    shards = [shard.data for shard in array.addressable_shards]
    return jax.make_array_from_single_device_arrays(array.shape, sharding, shards)


def to_host(array: Any) -> Any:
    """A `jax.Array` in NumPy, also one that several processes share; anything else as it is."""
    if not isinstance(array, jax.Array):
        return array
    if array.is_fully_addressable:
        return jax.device_get(array)
    with where_it_lies():
        return process_allgather(sortable(array), tiled=True)


def host_numbers(array: np.ndarray | jax.Array) -> np.ndarray:
    """As `to_host`, but in float32 for bfloat16 and its kin, which NumPy takes for no numbers."""
    values = to_host(array)
    return values.astype(np.float32) if values.dtype.kind == "V" else values


def is_host_memory(array: jax.Array) -> bool:
    """Whether NumPy can read the array without a copy."""
    devices: set[Any] = array.sharding.device_set
    return len(devices) == 1 and next(iter(devices)).platform == "cpu"
