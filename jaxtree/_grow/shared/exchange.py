"""What devices and processes send each other, by JAX's collectives, which run in lockstep."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Bool

from jaxtree._kernels.devices import Device

T = TypeVar("T")
# Messages are padded to a power of four, and to at least this many bytes, to share kernels.
MIN_MESSAGE = 1 << 16


def gather(item: T) -> list[T]:
    """Every process's item. The processes run one program, so they trust each other's pickles."""
    message = np.frombuffer(pickle.dumps(item), np.uint8)
    with jax.set_mesh(None):
        longest, size = multihost_utils.process_allgather(np.int32(len(message))).max(), MIN_MESSAGE
        while size < longest:
            size *= 4
        messages = multihost_utils.process_allgather(np.pad(message, (0, size - len(message))))
    return [pickle.loads(one.tobytes()) for one in messages]


@contextmanager
def all_or_none(shared: bool) -> Iterator[None]:
    """Where processes share the work, an error in one is an error in all, so that none waits."""
    try:
        yield
    except Exception as error:
        if shared:
            gather(f"{type(error).__name__}: {error}")
        raise
    for process, message in enumerate(gather(None) if shared else []):
        if message is not None:
            raise RuntimeError(f"Process {process} cannot take part in this fit. {message}")


def any_of(masks: list[Bool[jax.Array, "blocks block"]], devices: list[Device]) -> list[jax.Array]:
    """Where any device's mask is set, for each local device. It never leaves the devices."""
    blocks, block = masks[0].shape
    shape, sharding = (len(devices) * blocks, block), _by_device(devices, "device")
    stacked = jax.make_array_from_single_device_arrays(shape, sharding, masks)
    pieces = {one.device: one.data for one in _reducer(tuple(devices))(stacked).addressable_shards}
    return [pieces[device] for device in devices if device in pieces]


def _by_device(devices: list[Device], *axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), ("device",)), PartitionSpec(*axes))


@cache
def _reducer(devices: tuple[Device, ...]) -> Callable[[jax.Array], jax.Array]:
    def reduce(stacked: jax.Array) -> jax.Array:
        return jnp.any(stacked.reshape(len(devices), -1, stacked.shape[1]), 0)

    return jax.jit(reduce, out_shardings=_by_device(list(devices)))
