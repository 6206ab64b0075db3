"""Choosing the device and the back end of a fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import jax
import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.backend import BinnedTable
from jaxtree._grow.cpu_backend.table import open_cpu_table
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Root
from jaxtree._kernels.devices import DeviceChoice, resolve_devices, thread_count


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
    resolve_devices(device, data.matrix)
    # Empty sides divide by zero before they are masked.
    with (
        jax.enable_x64(True),
        np.errstate(all="ignore"),
        open_cpu_table(data, options, rules, roots, thread_count(n_jobs), verbose) as table,
    ):
        yield table
