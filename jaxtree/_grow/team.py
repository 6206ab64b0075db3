"""The workers of one growth, and the exchange between them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import jax

from jaxtree._data.dataset import Dataset
from jaxtree._grow import exchange
from jaxtree._grow.placement import check_memory, column_spans, place_columns
from jaxtree._grow.worker import Worker, any_missing
from jaxtree._kernels.accelerator import ACCELERATOR_SIZES, Accelerator
from jaxtree._kernels.cpu import CPU_SIZES, Cpu
from jaxtree._kernels.devices import Device, DeviceChoice, resolve_devices, thread_count
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array

T = TypeVar("T")


@dataclass(eq=False)
class Team:
    """`workers` are this process's; every process runs the same steps in lockstep."""

    workers: list[Worker]
    devices: list[Device]
    threads: Executor

    def each(self, task: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
        """Call `task(worker, ...)` for every worker at once. It must not exchange."""

        def scoped(worker: Worker, *own: Any) -> T:
            with worker.ops.scope():
                return task(worker, *own)

        if len(self.workers) == 1:
            return [task(self.workers[0], *(argument[0] for argument in arguments))]
        return list(self.threads.map(scoped, self.workers, *arguments))

    def gather(self, items: list[T]) -> list[T]:
        """Every process's host data, in order of the processes."""
        if len(self.workers) == len(self.devices):
            return items
        return [item for own in exchange.gather(items) for item in own]

    def combine(self, parts: list[Array]) -> list[Array]:
        """For each worker, the elementwise maximum of all workers' arrays."""
        return parts if len(self.devices) == 1 else exchange.maximum(parts, self.devices)


def ops_for(device: Device, alone: bool, threads: Executor, n_threads: int) -> Ops:
    """The form of the primitives that suits a device."""
    if device.platform == "cpu" and alone:
        return Cpu(device, CPU_SIZES, threads, n_threads)
    return Accelerator(device, ACCELERATOR_SIZES)


@contextmanager
def assemble(data: Dataset, device: DeviceChoice, n_jobs: int | None) -> Iterator[Team]:
    """Share out the columns. The first worker's scope holds inside."""
    devices = sorted(resolve_devices(device, data.matrix), key=lambda one: one.process_index)
    local = [one for one in devices if one.process_index == jax.process_index(one.client)]
    n_threads = thread_count(n_jobs) if len(devices) == 1 else len(local)
    spans = column_spans(data.matrix.shape[1], devices)
    with ThreadPoolExecutor(n_threads, "jaxtree") as pool:
        forms = [ops_for(one, len(devices) == 1, pool, n_threads) for one in local]
        with forms[0].scope():
            with exchange.all_or_none(len(local) < len(devices)):
                check_memory(data, spans, local)
            matrices = place_columns(data.matrix, spans, forms)
            workers = [
                Worker(
                    ops,
                    spans[ops.device],
                    matrix,
                    data.schema.n_categories[spans[ops.device]],
                    data.schema.categorical[spans[ops.device]],
                    has_missing=False,
                )
                for ops, matrix in zip(forms, matrices, strict=True)
            ]
            team = Team(workers, devices, pool)
            has_missing = team.each(lambda worker: any_missing(worker.ops, worker.matrix))
            for worker, own in zip(workers, has_missing, strict=True):
                worker.has_missing = own
            yield team
