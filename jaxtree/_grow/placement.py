"""Choosing the devices and the back end of a fit."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import jax
import numpy as np

from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.backend import BinnedTable
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.jax_backend.table import open_jax_table
from jaxtree._grow.native_backend.table import open_native_table
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Root
from jaxtree._kernels.devices import (
    Device,
    DeviceChoice,
    named_default,
    resolve_devices,
    thread_count,
)

# Two CPU cores fit a table of this many cells in less time than a GPU's programs take to compile.
MIN_GPU_CELLS = 4_000_000
# Those with 64-bit floats, and bit casts between them and integers.
ABLE_PLATFORMS = ("cpu", "gpu")
# These are no sums of rows, and only the native core can scan them.
CPU_CRITERIA = ("absolute_error",)


@contextmanager
def open_table(
    data: Dataset,
    options: Options,
    rules: CutRules,
    roots: Sequence[Root],
    backend: str = "auto",
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Iterator[BinnedTable]:
    """The table, placed and binned for growths of about these roots. They must run inside."""
    n_threads = thread_count(n_jobs)
    devices = jax_devices(data.matrix, options.criterion, backend, device)
    if isinstance(data.matrix, jax.Array) and (devices is None or _is_stranded(data.matrix)):
        data = replace(data, matrix=to_host(data.matrix))
    opened: AbstractContextManager[BinnedTable]
    if devices is None:
        place = f"the CPU, with the native core on {n_threads} thread{'s' * (n_threads > 1)}"
        opened = open_native_table(data, options, rules, roots, n_threads)
    else:
        names = ", ".join(map(str, devices))
        place = f"{names} ({devices[0].device_kind}), with the JAX back end"
        opened = open_jax_table(data, options, rules, roots, devices, verbose)
    if verbose:
        print(f"Fitting on {place}.", file=sys.stderr)
    # Empty sides divide by zero before they are masked.
    with np.errstate(all="ignore"), opened as table:
        yield table


def jax_devices(
    matrix: Matrix, criterion: str, backend: str, device: DeviceChoice
) -> list[Device] | None:
    """The devices that the JAX back end fits on; None if the native core is to."""
    needs_core = backend == "native" or criterion in CPU_CRITERIA
    if needs_core and backend == "jax":
        raise ValueError(
            f"criterion={criterion!r} needs the native core, on a CPU. Leave `backend` out."
        )
    devices = _chosen_devices(matrix, device, needs_core)
    is_one_cpu = devices is None or [one.platform for one in devices] == ["cpu"]
    if needs_core and not is_one_cpu:
        asked = "backend='native'" if backend == "native" else f"criterion={criterion!r}"
        raise ValueError(
            f"{asked} runs on one CPU, but this fit is to run on {devices}. Pass device='cpu'"
            + (", or backend='auto'." if backend == "native" else ", or another criterion.")
        )
    if backend != "jax" and is_one_cpu:
        return None
    return devices or resolve_devices("cpu", None)


def _chosen_devices(matrix: Matrix, device: DeviceChoice, needs_core: bool) -> list[Device] | None:
    """None is the host's CPU, for which JAX need not start."""
    if device is not None:
        devices = resolve_devices(device, matrix)
        if devices[0].platform not in ABLE_PLATFORMS:
            raise ValueError(
                f"jaxtree cannot fit on {devices[0]}: its exact sums and scores need 64-bit floats "
                f"and bit casts of them, which {devices[0].platform} devices lack. Pass "
                "device='cpu' or a GPU."
            )
        return devices
    is_named = isinstance(matrix, jax.Array) or named_default() is not None
    if not is_named and (needs_core or _cells(matrix) < MIN_GPU_CELLS):
        return None
    devices = resolve_devices(None, matrix)
    return devices if devices[0].platform in ABLE_PLATFORMS else None


def _cells(matrix: Matrix) -> int:
    """Those that the CPU would work on."""
    return len(matrix.data) + len(matrix) if isinstance(matrix, SparseMatrix) else matrix.size


def _is_stranded(matrix: jax.Array) -> bool:
    """Whether it lies on a device that cannot run our programs."""
    return resolve_devices(None, matrix)[0].platform not in ABLE_PLATFORMS
