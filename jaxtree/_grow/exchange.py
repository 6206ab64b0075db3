"""What workers send each other, through JAX's collectives. Calls must run in lockstep."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtree._kernels.devices import Device
from jaxtree._typing import Array

T = TypeVar("T")
# Messages are padded to a power of four, and to at least this many bytes, to share kernels.
MIN_MESSAGE = 1 << 16


def gather(item: T) -> list[T]:
    """Every process's item. The processes run one program, so they trust each other's pickles."""
    message = np.frombuffer(pickle.dumps(item), np.uint8)
    longest = multihost_utils.process_allgather(np.int32(len(message))).max()
    padding = max(4 ** math.ceil(math.log(longest + 1, 4)), MIN_MESSAGE) - len(message)
    messages = multihost_utils.process_allgather(np.pad(message, (0, padding)))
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


def _by_device(devices: list[Device], *axes: str | None) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), ("device",)), PartitionSpec(*axes))


def _local_pieces(array: jax.Array, devices: list[Device]) -> list[Array]:
    """This process's shards, in the order of `devices`."""
    pieces = {shard.device: shard.data for shard in array.addressable_shards}
    return [pieces[device] for device in devices if device in pieces]


def maximum(parts: list[Annotated[Array, "size"]], devices: list[Device]) -> list[Array]:
    """The elementwise maximum of one array per device; it never leaves the devices."""
    shape = (len(devices) * len(parts[0]),)
    stacked = jax.make_array_from_single_device_arrays(shape, _by_device(devices, "device"), parts)
    return _local_pieces(_reducer(tuple(devices))(stacked), devices)


@cache
def _reducer(devices: tuple[Device, ...]) -> Callable[[Array], jax.Array]:
    def reduce(stacked: Array) -> Array:
        return jnp.max(stacked.reshape(len(devices), -1), 0)

    return jax.jit(reduce, out_shardings=_by_device(list(devices)))
