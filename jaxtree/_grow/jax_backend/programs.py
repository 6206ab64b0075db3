"""Compiling kernels into programs, side by side on threads, and running them on one device."""

import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import joblib
from jax.sharding import SingleDeviceSharding
from tqdm import tqdm

from jaxtree._kernels.devices import Device

# Programs that a process keeps: those of some thirty different fits.
KEPT_PROGRAMS = 512
# XLA compiles without the GIL. The threads start when they are first needed.
_compilers = ThreadPoolExecutor(joblib.cpu_count(), "jaxtree-compiler")


class Call(NamedTuple):
    """A kernel, which is a `jax.jit` function, with its arrays and its static arguments."""

    kernel: Any
    arrays: tuple[Any, ...]
    static: dict[str, Hashable]


def call(kernel: Any, *arrays: Any, **static: Hashable) -> Call:
    return Call(kernel, arrays, static)


@contextmanager
def settings() -> Iterator[None]:
    """What the kernels assume, whatever the caller has set. It holds for one thread."""
    with (
        jax.enable_x64(True),
        jax.set_mesh(None),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@contextmanager
def compiling_bar(shown: bool) -> Iterator[Callable[[Future[Any]], None]]:
    """Gives a `watch` for `Programs`. The bar appears only if something is compiled."""
    watched: set[Future[Any]] = set()
    bars: list[tqdm] = []
    lock = threading.Lock()

    def watch(program: Future[Any]) -> None:
        with lock:
            if not shown or program in watched:
                return
            watched.add(program)
            if not bars:
                bars.append(tqdm(desc="Compiling", unit="program"))
            bars[0].total = len(watched)
        program.add_done_callback(lambda _: bars[0].update())

    try:
        yield watch
    finally:
        for bar in bars:
            bar.close()


@dataclass(frozen=True)
class Programs:
    device: Device
    # Is told of each program that is not compiled yet, whenever it is asked for.
    watch: Callable[[Future[Any]], None]

    def prepare(self, planned: Call) -> None:
        """Start compiling. Shapes may stand in for the arrays."""
        self._program(planned)

    def run(self, planned: Call) -> Any:
        """Queue the call on the device, and return its future results."""
        return self._program(planned).result()(*planned.arrays)

    def _program(self, planned: Call) -> Future[Any]:
        arrays, structure = jax.tree.flatten(planned.arrays)
        types = tuple((array.shape, array.dtype) for array in arrays)
        static = tuple(planned.static.items())
        program = _compile(planned.kernel, structure, types, static, self.device)
        if not program.done():
            self.watch(program)
        return program


@lru_cache(KEPT_PROGRAMS)
def _compile(kernel: Any, structure: Any, types: Any, static: Any, device: Device) -> Future[Any]:
    def compiled() -> jax.stages.Compiled:
        sharding = SingleDeviceSharding(device)
        arrays = [jax.ShapeDtypeStruct(*one, sharding=sharding) for one in types]
        # A program without arguments runs on the default device.
        with settings(), jax.default_device(device):
            return kernel.lower(*structure.unflatten(arrays), **dict(static)).compile()

    return _compilers.submit(compiled)
