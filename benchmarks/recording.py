"""Noting which stages the accelerator form compiles, and on which shapes."""

from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import jax

from jaxtree._kernels import accelerator


class Call(NamedTuple):
    name: str
    function: Any
    ops: accelerator.Accelerator
    # Shapes and types only.
    arrays: tuple
    static: dict


@contextmanager
def recorded_calls():
    calls, compiled = [], accelerator.compiled

    def describe(array):
        return jax.ShapeDtypeStruct(array.shape, array.dtype) if hasattr(array, "shape") else array

    def recording(stage, *options):
        function = compiled(stage, *options)

        def call(ops, *arrays, **static):
            shapes = jax.tree.map(describe, arrays)
            calls.append(Call(stage.__name__, function, ops, shapes, static))
            return function(ops, *arrays, **static)

        return call

    with patch.object(accelerator, "compiled", recording):
        yield calls
