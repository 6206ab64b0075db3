"""Loops over arrays that run as plain Python, or compiled by Numba without the GIL.

Nothing here imports Numba until a loop is called. A loop takes arrays that its caller allocates,
numbers, and named tuples of these. It makes no array and returns none.
"""

import importlib
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# What loops call and Numba has not been told of: functions, each with the form to compile for it,
# and methods of named tuples.
_new_functions: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
_new_methods: list[Callable[..., Any]] = []
_lock = threading.Lock()


class Loop(Generic[P, R]):
    """Calling it runs the compiled form; `python` is the function as it was written."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.python = function
        self.__doc__ = function.__doc__
        self._compiled: dict[tuple[Any, ...], Callable[P, R]] = {}

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        # Each signature gets a cache file of its own: processes that add different ones to the
        # same file at once can leave its index pointing at the other's code. A named tuple
        # whose arrays vary in type says so by a `dtype`, as an array does.
        kinds = tuple([getattr(argument, "dtype", type(argument)) for argument in arguments])
        compiled = self._compiled.get(kinds) or self._prepare(kinds)
        return compiled(*arguments, **keywords)

    def _prepare(self, kinds: tuple[Any, ...]) -> Callable[P, R]:
        with _lock:
            compiler = _compiler()
            while _new_functions:
                compiler.register_function(*_new_functions.pop())
            while _new_methods:
                compiler.register_method(_new_methods.pop())
            if kinds not in self._compiled:
                self._compiled[kinds] = compiler.compile_loop(self.python, repr(kinds))
        return self._compiled[kinds]


def loop(function: Callable[P, R]) -> Loop[P, R]:
    """Mark a function that Python calls. Its arguments go by position."""
    return Loop(function)


def inner(function: F) -> F:
    """Mark a function that loops call. To Python it stays as it is."""
    _new_functions.append((function, function))
    return function


def in_loops_as(scalar_form: Callable[..., Any]) -> Callable[[F], F]:
    """Mark a function of arrays that loops call on numbers, where `scalar_form` stands for it."""

    def mark(function: F) -> F:
        _new_functions.append((function, scalar_form))
        return function

    return mark


def inner_method(method: F) -> F:
    """Mark a method of a named tuple that loops call. Subclasses' overrides need no mark."""
    _new_methods.append(method)
    return method


def prefetch(array: np.ndarray, index: int) -> None:
    """Ask the processor to load an item of a flat array, which may lie past its end."""


def announced_compiling() -> AbstractContextManager[None]:
    """Inside, the first loop that is not in Numba's cache says why the program pauses."""
    return _compiler().announced()


@cache
def _compiler() -> Any:
    from jaxtree._kernels import compiler

    _new_functions.append((prefetch, compiler.prefetch))
    return compiler


@cache
def numba_is_available() -> bool:
    """Imports Numba, which takes half a second."""
    try:
        importlib.import_module("numba")
    except ImportError:
        return False
    return True
