"""Numba's side of `loops`: the only module that imports it."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic, overload, overload_method
from tqdm import tqdm

from jaxtree._kernels.loops import prefetch

PACKAGE = Path(__file__).parents[1]
COMPILING = "Compiling loops for this CPU. That takes some seconds, once: they are kept on disk."
# Division by zero gives infinity, as in NumPy, and needs no branch. Loops allocate nothing, so they
# go without the counting of references, as the docs of `register_jitable` show.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER_OPTIONS: dict[str, Any] = {"jit_options": OPTIONS, "strict": False}


def compile_loop(function: Any, signature: str) -> Callable[..., Any]:
    """The function as Numba compiles it on its first call, or loads it from its cache."""
    # Numba names a cache file after the function, and would not notice a change to a function in
    # another file, or to the checking of bounds.
    sources = _digest_of_sources(function.__module__.split(".")[1])
    identity = f"{sources} {signature} {numba.config.BOUNDSCHECK}"  # type: ignore[attr-defined]
    renamed = FunctionType(function.__code__, function.__globals__, function.__name__)
    renamed.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    try:
        return numba.njit(renamed, nogil=True, cache=True, **OPTIONS)
    except RuntimeError:
        # Neither the package's folder nor the user's can be written to.
        return numba.njit(renamed, nogil=True, **OPTIONS)


def register_function(function: Callable[..., Any], form: Callable[..., Any]) -> None:
    """Compile `form` where a loop calls `function`."""
    overload(function, **INNER_OPTIONS)(lambda *_: form)


def register_method(method: Callable[..., Any]) -> None:
    """Compile a named tuple's own method of this name where a loop calls it."""

    def own_method(kind: Any, *_: Any) -> Any:
        return getattr(kind.instance_class, method.__name__, None)

    own_method.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(numba.types.BaseNamedTuple, method.__name__, **INNER_OPTIONS)(own_method)


class _Announcer(event.Listener):
    """Numba tells of a compilation only after it has looked in its cache."""

    has_spoken = False

    def on_start(self, event: Any) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            tqdm.write(COMPILING, sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


def announced() -> AbstractContextManager[None]:
    return event.install_listener("numba:compile", _Announcer())


@cache
def _digest_of_sources(subpackage: str) -> str:
    """Loops call their own subpackage, and take constants from the package's top level."""
    files = [Path(__file__), *PACKAGE.glob("*.py"), *(PACKAGE / subpackage).rglob("*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word, address = ir.IntType(32), ir.IntType(8).as_pointer()
        item = builder.bitcast(builder.gep(data, [arguments[1]]), address)
        kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [address], kind)
        # For reading, into every level of the cache, as data.
        builder.call(instruction, [item, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.types.none(array, numba.types.intp), generate


register_function(prefetch, lambda array, index: _prefetch(array, index))  # type: ignore[call-arg]
