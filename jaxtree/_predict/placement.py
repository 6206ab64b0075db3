"""Which walk takes a table: the native core's, or JAX's."""

from contextlib import suppress
from typing import TypedDict

import jax
import numpy as np
from jaxtyping import Shaped

from jaxtree._data.dataset import Matrix
from jaxtree._data.jax_arrays import is_host_memory, to_host
from jaxtree._data.sparse import SparseMatrix
from jaxtree._kernels.devices import (
    Device,
    DeviceChoice,
    check_not_forked,
    is_host,
    named_default,
    resolve_devices,
    thread_count,
)
from jaxtree._kernels.native import is_built
from jaxtree._predict import route
from jaxtree._predict.in_jax import stream
from jaxtree._tree import Tree

# The core walks this many rows in less time than a call to a device takes, let alone compiling.
SMALL_TABLE_ROWS = 1 << 13


class Placement(TypedDict, total=False):
    """The estimator's parameters of these names."""

    device: DeviceChoice
    n_jobs: int | None
    backend: str


def look_up(
    tree: Tree,
    matrix: Matrix,
    by_node: Shaped[np.ndarray, "nodes ..."],
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    backend: str = "auto",
) -> Shaped[np.ndarray, "rows ..."]:
    """The entry of `by_node` for the node where each row stops."""
    is_large = len(matrix) > SMALL_TABLE_ROWS
    if is_large and isinstance(matrix, jax.Array) and not is_host_memory(matrix):
        check_not_forked()
        return stream.look_up_in_place(tree, matrix, by_node)

    matrix = to_host(matrix)
    # JAX would need a sparse table dense.
    if is_large and not isinstance(matrix, SparseMatrix):
        takes_jax = backend == "jax" or (backend != "native" and _names_an_accelerator(device))
    else:
        takes_jax = backend == "jax" and not is_built()
    if not takes_jax:
        return route.look_up(tree, matrix, by_node, n_jobs)
    check_not_forked()
    devices, threads = _present_devices(device), thread_count(n_jobs)
    dense = matrix.dense() if isinstance(matrix, SparseMatrix) else matrix
    return stream.look_up_on_devices(tree, dense, by_node, devices, threads)


def _names_an_accelerator(device: DeviceChoice) -> bool:
    """Leaves JAX alone unless a device is named, since a forked child may be unable to use it.

    A GPU that is only JAX's default does not count: the CPU walks a table in about the time that
    it takes to read it, and so to send it.
    """
    named = named_default() if device is None else device
    return not is_host(named) and _present_devices(named)[0].platform != "cpu"


def _present_devices(device: DeviceChoice) -> list[Device]:
    """This process's share of the devices; a model whose device is absent predicts on the CPU."""
    for choice in (device, "cpu"):
        with suppress(ValueError):
            devices = resolve_devices(choice, None)
            if own := [one for one in devices if one.process_index == jax.process_index()]:
                return own
    return resolve_devices(None, None)
