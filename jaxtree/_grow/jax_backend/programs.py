"""Compiling kernels into programs, side by side on threads, and running them on one device."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import jax
import joblib
from jax.sharding import SingleDeviceSharding
from tqdm import tqdm

from jaxtree._kernels.devices import Device

# Programs that a process keeps: those of some thirty different fits.
KEPT_PROGRAMS = 512
# On a real card XLA would time rival kernels under a lock, and compile one program at a time.
COMPILER_OPTIONS = {"gpu": {"xla_gpu_autotune_level": 0}}

# The arguments of `_compile`.
Signature: TypeAlias = tuple[Any, Any, Any, Any, Device]
# The one that was used last comes last.
_kept: OrderedDict[Signature, Future[Any]] = OrderedDict()
_lock = threading.Lock()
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

    def has(self, planned: Call) -> bool:
        """Whether its program is compiled, or on the way."""
        return _kept_program(self._signature(planned)) is not None

    def _program(self, planned: Call) -> Future[Any]:
        signature = self._signature(planned)
        with _lock:
            program = _kept_program(signature) or _compilers.submit(_compile, *signature)
            _kept[signature] = program
            _kept.move_to_end(signature)
            if len(_kept) > KEPT_PROGRAMS:
                _kept.popitem(last=False)
        if not program.done():
            self.watch(program)
        return program

    def _signature(self, planned: Call) -> Signature:
        arrays, structure = jax.tree.flatten(planned.arrays)
        types = tuple([(array.shape, array.dtype) for array in arrays])
        return planned.kernel, structure, types, tuple(planned.static.items()), self.device


def has_programs() -> bool:
    """Whether this process has compiled any. Asking does not start JAX."""
    return bool(_kept)


def _kept_program(signature: Signature) -> Future[Any] | None:
    """One that failed is compiled again, since a shortage of memory may have passed."""
    program = _kept.get(signature)
    return None if program is None or (program.done() and program.exception()) else program


def _compile(
    kernel: Any, structure: Any, types: Any, static: Any, device: Device
) -> jax.stages.Compiled:
    sharding = SingleDeviceSharding(device)
    arrays = [jax.ShapeDtypeStruct(*one, sharding=sharding) for one in types]
    # A program without arguments runs on the default device.
    with settings(), jax.default_device(device):
        lowered = kernel.lower(*structure.unflatten(arrays), **dict(static))
        return lowered.compile(compiler_options=COMPILER_OPTIONS.get(device.platform))
