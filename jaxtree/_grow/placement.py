"""Choosing the devices and the back end of a fit."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

import jax
import numpy as np

from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.estimates import COMPILING_SECONDS, gpu_saving, work_of
from jaxtree._grow.jax_backend.memory import DeviceMemoryError
from jaxtree._grow.jax_backend.opening import is_compiled, open_jax_table
from jaxtree._grow.jax_backend.programs import has_programs
from jaxtree._grow.native_backend.table import open_native_table
from jaxtree._grow.shared.backend import BinnedTable
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Job, Root
from jaxtree._kernels.devices import (
    Device,
    DeviceChoice,
    default_gpu,
    is_host,
    named_default,
    resolve_devices,
    thread_count,
)

# Those with 64-bit floats, and bit casts between them and integers.
ABLE_PLATFORMS = ("cpu", "gpu")
# These are no sums of rows, and only the native core can scan them.
CPU_CRITERIA = ("absolute_error",)

P = ParamSpec("P")
T = TypeVar("T")
_avoids_gpu = ContextVar("avoids_gpu", default=False)


class GpuError(RuntimeError):
    """A GPU that nobody asked for has failed while trees were growing on it."""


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
    *,
    n_trees: int | None = None,
) -> Iterator[BinnedTable]:
    """The table, placed and binned for growths of about these roots. They must run inside.

    A forest gives `n_trees`, and a few of its roots. It then asks the table for `roots_at_once`.
    """
    job, n_threads = Job(data, options, rules, roots, n_trees), thread_count(n_jobs)
    table = None
    # Empty sides divide by zero before they are masked.
    with np.errstate(all="ignore"), ExitStack() as stack:
        if _is_left_open(job, backend, device):
            # Whatever keeps JAX or the GPU from starting, the CPU can do the fit.
            try:
                if gpu := _paying_gpu(job, backend, n_threads):
                    table = stack.enter_context(_open(job, [gpu], n_threads, verbose))
                    stack.enter_context(_blaming(gpu))
            except Exception as error:
                _say(verbose, f"The GPU is left out. {error}")
        if table is None:
            devices = jax_devices(data.matrix, options.criterion, backend, device)
            table = stack.enter_context(_open(job, devices, n_threads, verbose))
        yield table


def cpu_takes_over(fit: Callable[P, T]) -> Callable[P, T]:
    """Call again, for the CPU, after a `GpuError`. The function must be safe to repeat."""

    @wraps(fit)
    def retrying(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return fit(*arguments, **keywords)
        except GpuError:
            token = _avoids_gpu.set(True)
        # Out here, no traceback keeps the device's arrays alive.
        try:
            return fit(*arguments, **keywords)
        finally:
            _avoids_gpu.reset(token)

    return retrying


def jax_devices(
    matrix: Matrix, criterion: str, backend: str, device: DeviceChoice
) -> list[Device] | None:
    """The devices that the JAX back end was asked to fit on; None if the native core is to."""
    needs_core = _needs_core(criterion, backend)
    if needs_core and backend == "jax":
        raise ValueError(
            f"criterion={criterion!r} needs the native core, on a CPU. Leave `backend` out."
        )
    devices = _named_devices(matrix, device)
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


def _is_left_open(job: Job, backend: str, device: DeviceChoice) -> bool:
    """Whether nobody has named a device, and a GPU could take the job as it is."""
    is_named = device is not None or named_default() is not None
    stays = _needs_core(job.options.criterion, backend) or _avoids_gpu.get()
    return isinstance(job.data.matrix, np.ndarray) and not (is_named or stays)


def _paying_gpu(job: Job, backend: str, n_threads: int) -> Device | None:
    """JAX is started only once the estimate says that a GPU would pay."""
    # The JAX back end compiles on a CPU too, and there it is no faster than a thread of the core.
    saving = gpu_saving(work_of(job), 1 if backend == "jax" else n_threads)
    repays_compiling = saving > (0 if backend == "jax" else COMPILING_SECONDS)
    if not (repays_compiling or (saving > 0 and has_programs())):
        return None
    gpu = default_gpu()
    return gpu if gpu and (repays_compiling or is_compiled(job, gpu)) else None


def _named_devices(matrix: Matrix, device: DeviceChoice) -> list[Device] | None:
    """None is the host's CPU, for which JAX need not start."""
    if not isinstance(matrix, jax.Array):
        default = None if isinstance(matrix, SparseMatrix) else named_default()
        if is_host(default if device is None else device):
            return None
    devices = resolve_devices(device, matrix)
    if devices[0].platform in ABLE_PLATFORMS:
        return devices
    if device is None:
        return None
    raise ValueError(
        f"jaxtree cannot fit on {devices[0]}: its exact sums and scores need 64-bit floats "
        f"and bit casts of them, which {devices[0].platform} devices lack. Pass "
        "device='cpu' or a GPU."
    )


def _open(
    job: Job, devices: list[Device] | None, n_threads: int, verbose: bool
) -> AbstractContextManager[BinnedTable]:
    matrix = job.data.matrix
    if isinstance(matrix, jax.Array) and (devices is None or _is_stranded(matrix)):
        job = job._replace(data=replace(job.data, matrix=to_host(matrix)))
    if devices is None:
        threads = f"{n_threads} thread{'s' * (n_threads > 1)}"
        _say(verbose, f"Fitting on the CPU, with the native core on {threads}.")
        return open_native_table(*job[:4], n_threads)
    names = ", ".join(map(str, devices))
    _say(verbose, f"Fitting on {names} ({devices[0].device_kind}), with the JAX back end.")
    return open_jax_table(job, devices, verbose)


@contextmanager
def _blaming(gpu: Device) -> Iterator[None]:
    """Other processes may take the memory that was checked for, and C4.5 may need more."""
    try:
        yield
    except (DeviceMemoryError, jax.errors.JaxRuntimeError) as error:
        raise GpuError(f"The fit failed on {gpu}; pass device='cpu'. {error}") from error


def _needs_core(criterion: str, backend: str) -> bool:
    return backend == "native" or criterion in CPU_CRITERIA


def _is_stranded(matrix: jax.Array) -> bool:
    """Whether it lies on a device that cannot run our programs."""
    return resolve_devices(None, matrix)[0].platform not in ABLE_PLATFORMS


def _say(verbose: bool, message: str) -> None:
    if verbose:
        print(message, file=sys.stderr)
