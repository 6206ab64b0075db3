"""Numba's side of `loops`: the only module that imports it."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic, lower_builtin, overload_method, type_callable
from tqdm import tqdm

COMPILING = "Compiling loops for this CPU. That takes some seconds, once: they are kept on disk."
# Division by zero gives infinity, as in NumPy, and needs no branch. Loops allocate nothing, so they
# go without the counting of references, as the docs of `register_jitable` show.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# A call would copy every array of its named tuples to the stack.
INNER_OPTIONS: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
_methods: dict[str, Any] = {}


def compile_loop(function: Any, signature: str) -> Callable[..., Any]:
    """The function as Numba compiles it on its first call, or loads it from its cache."""
    # Numba names a cache file after the function, and would not notice a change to a function in
    # another file, or to the checking of bounds.
    identity = f"{_sources(function)} {signature} {numba.config.BOUNDSCHECK}"  # type: ignore[attr-defined]
    renamed = FunctionType(function.__code__, function.__globals__, function.__name__)
    renamed.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    try:
        return numba.njit(renamed, nogil=True, cache=True, **OPTIONS)
    except RuntimeError:
        # Neither the package's folder nor the user's can be written to.
        return numba.njit(renamed, nogil=True, **OPTIONS)


def register_function(function: Callable[..., Any], form: Callable[..., Any]) -> None:
    """Compile `form` where a loop calls `function`."""
    # `overload` would compile it again for each kind of caller, and a plain `njit` for each
    # constant that it is given.
    dispatcher = numba.njit(form, **INNER_OPTIONS)

    def type_of_call(context: Any) -> Any:
        def typer(*types: Any) -> Any:
            plain = [numba.types.unliteral(kind) for kind in types]
            return numba.typeof(dispatcher).get_call_type(context, plain, {})

        typer.__signature__ = inspect.signature(form)  # type: ignore[attr-defined]
        return typer

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call = context.get_function(numba.typeof(dispatcher), signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    type_callable(function)(type_of_call)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)


def register_method(method: Callable[..., Any]) -> None:
    """Compile a named tuple's own method of this name where a loop calls it."""

    def own_method(kind: Any, *_: Any) -> Any:
        return getattr(kind.instance_class, method.__name__, None)

    _methods[method.__name__] = method
    own_method.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    options: dict[str, Any] = {"jit_options": INNER_OPTIONS, "strict": False}
    overload_method(numba.types.BaseNamedTuple, method.__name__, **options)(own_method)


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


def _sources(function: Any) -> list[str]:
    """The files of all that a loop calls, and the constants that it reads."""
    files, constants, seen, waiting = {Path(__file__)}, set(), {function}, [function]
    while waiting:
        caller = waiting.pop()
        files.add(Path(caller.__code__.co_filename))
        for name in caller.__code__.co_names:
            value = caller.__globals__.get(name)
            if name in _methods:
                # Overrides, and what they call, lie beside the method.
                files.update(Path(_methods[name].__code__.co_filename).parent.glob("*.py"))
            if isinstance(value, FunctionType) and value not in seen:
                seen.add(value)
                waiting.append(value)
            elif isinstance(value, int | float):
                constants.add(f"{name}={value}")
    # A frozen program has no source files, and Numba gives it a cache of its own.
    return sorted(constants) + [file.read_text("utf-8") for file in sorted(files) if file.exists()]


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


def prefetch(array: Any, index: int) -> None:
    _prefetch(array, index)  # type: ignore[call-arg]
