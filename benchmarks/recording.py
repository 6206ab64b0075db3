"""Noting what a fit asks of its device: compilations, calls of programs, and waits."""

from collections.abc import Callable, Hashable
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import NamedTuple
from unittest.mock import patch

import jax
import numpy as np
from sklearn.base import clone

N_COLUMNS, DEPTH = 32, 12
COMPILATION = "/jax/core/compile/backend_compile_duration"


class Program(NamedTuple):
    name: str
    # Tells it from the same function on other shapes.
    key: Hashable
    # Traces it for arguments that have the given sharding.
    trace: Callable


@dataclass
class Recording:
    # Of programs and of eager operations.
    compilations: int = 0
    waits: int = 0
    most_waits_in_a_step: int = 0
    # What the memory check allowed for one call's temporaries and results.
    allowed_bytes: int = 0
    calls: list[Program] = field(default_factory=list)
    # The programs that were compiled side by side, before their first call.
    prepared: list[Program] = field(default_factory=list)

    @property
    def programs(self):
        return list({program.key: program for program in self.prepared + self.calls}.values())


def make_table(n_rows):
    """Normal columns, and a noisy target made of 14 of them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, N_COLUMNS), np.float32)
    signal = (X[:, :7] * X[:, 1:8]).sum(1) + X[:, 8:14].sum(1)
    return X, signal + rng.standard_normal(n_rows, np.float32)


def make_fit(task, n_rows, parameters):
    """An estimator for "classes" or "regression", and its table."""
    import jaxtree

    X, y = make_table(n_rows)
    if task == "regression":
        return jaxtree.DecisionTreeRegressor(max_depth=DEPTH, **parameters), X, y
    return jaxtree.DecisionTreeClassifier(max_depth=DEPTH, **parameters), X, np.int32(y > 0)


def variations(model, X, y):
    """Fits that should reuse the programs of `model.fit(X, y)`, by what differs."""
    fewer = len(X) * 4 // 5

    def fit(X, y, **changes):
        return lambda: clone(model).set_params(**changes).fit(X, y)

    return {
        "a fifth fewer rows": fit(X[:fewer], y[:fewer]),
        "a fifth fewer rows, as a jax.Array": fit(*jax.device_put((X[:fewer], y[:fewer]))),
        "another depth": fit(X, y, max_depth=model.max_depth + 2),
        "another limit": fit(X, y, min_samples_leaf=5),
    }


@contextmanager
def recorded():
    from jaxtree._grow import grower

    recording, loop = Recording(), grower.Growth if is_release() else grower.TreeGrower
    take = loop.take

    def take_step(*arguments):
        before, children = recording.waits, take(*arguments)
        waits = recording.waits - before
        recording.most_waits_in_a_step = max(recording.most_waits_in_a_step, waits)
        return children

    def compiled(event, *_, **__):
        recording.compilations += event == COMPILATION

    def counted(wait):
        def counting(arrays):
            recording.waits += any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arrays))
            return wait(arrays)

        return counting

    jax.monitoring.register_event_duration_secs_listener(compiled)
    try:
        with (
            patch.object(loop, "take", take_step),
            patch("jax.device_get", counted(jax.device_get)),
            patch("jax.block_until_ready", counted(jax.block_until_ready)),
            (_release_calls if is_release() else _calls)(recording),
        ):
            yield recording
    finally:
        jax.monitoring.unregister_event_duration_listener(compiled)


def is_release():
    """Whether `jaxtree` is a checkout of commit 85a21f5."""
    return find_spec("jaxtree._grow.team") is not None


@contextmanager
def as_on_a_gpu():
    """Inside, a fit on the CPU makes a GPU's calls. Gives the parameters that the fit needs."""
    if is_release():
        from jaxtree._kernels.accelerator import ACCELERATOR_SIZES, Accelerator

        from jaxtree._grow import team

        with (
            patch.object(team, "ops_for", lambda one, *_: Accelerator(one, ACCELERATOR_SIZES)),
            patch.object(Accelerator, "histogram", _in_chunks(Accelerator.histogram)),
        ):
            yield {}
    else:
        from jaxtree._grow.jax_backend import capacities

        with patch.object(capacities, "CPU", capacities.GPU):
            yield {"backend": "jax"}


def _in_chunks(histogram):
    """The release's histogram in little memory. On a CPU it would take 18 GB for regression."""

    def chunked(ops, bins, rows, slot, terms, shape, dtype):
        size = min(len(rows), 1 << 18)

        def part(chunk):
            def cut(array):
                if not np.ndim(array):
                    return array
                return jax.lax.dynamic_slice_in_dim(array, chunk * size, size, -1)

            return histogram(ops, bins, *jax.tree.map(cut, (rows, slot, terms)), shape, dtype)

        return jax.lax.fori_loop(1, len(rows) // size, lambda at, done: done + part(at), part(0))

    return chunked


def _program(name, function, leading, arrays, static):
    def describe(array, sharding=None):
        if not hasattr(array, "shape"):
            return array
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    def trace(sharding):
        with jax.enable_x64(True):
            placed = jax.tree.map(lambda array: describe(array, sharding), shapes)
            return function.trace(*leading, *placed, **static)

    shapes = jax.tree.map(describe, arrays)
    leaves, structure = jax.tree.flatten(shapes)
    types = tuple(leaf if hasattr(leaf, "shape") else type(leaf) for leaf in leaves)
    return Program(name, (function, structure, types, tuple(static.items())), trace)


@contextmanager
def _calls(recording):
    from jaxtree._grow.jax_backend import memory, table
    from jaxtree._grow.jax_backend.programs import Programs

    def allow(growth):
        recording.allowed_bytes = memory.program_bytes(growth)
        return recording.allowed_bytes

    def noting(name, notes):
        method = getattr(Programs, name)

        def noted(programs, planned):
            kernel, arrays, static = planned
            notes.append(_program(kernel.__name__, kernel, (), arrays, static))
            return method(programs, planned)

        return patch.object(Programs, name, noted)

    with (
        noting("run", recording.calls),
        noting("prepare", recording.prepared),
        patch.object(table, "program_bytes", allow),
    ):
        yield


def _release_calls(recording):
    from jaxtree._kernels import accelerator

    compiled = accelerator.compiled

    def noting(stage, *options):
        function = compiled(stage, *options)

        def call(ops, *arrays, **static):
            recording.calls.append(_program(stage.__name__, function, (ops,), arrays, static))
            return function(ops, *arrays, **static)

        return call

    return patch.object(accelerator, "compiled", noting)
