"""Noting what a fit asks of its device: compilations, calls of programs, and waits."""

from collections.abc import Callable, Hashable
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest.mock import patch

import jax
import numpy as np

import jaxtree
from jaxtree._grow.jax_backend import capacities, memory, opening
from jaxtree._grow.jax_backend.programs import Programs
from jaxtree._grow.levels.loop import TreeGrower

N_COLUMNS, DEPTH = 32, 12
FOREST_COLUMNS, FOREST_DEPTH, N_TREES = 28, 16, 100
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
    steps: int = 0
    # What the memory check allowed for one call's temporaries and results.
    allowed_bytes: int = 0
    calls: list[Program] = field(default_factory=list)
    # The programs that were compiled side by side, before their first call.
    prepared: list[Program] = field(default_factory=list)

    @property
    def programs(self):
        return list({program.key: program for program in self.prepared + self.calls}.values())


def make_table(n_rows, n_columns=N_COLUMNS):
    """Normal columns, and a noisy target made of 14 of them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    signal = (X[:, :7] * X[:, 1:8]).sum(1) + X[:, 8:14].sum(1)
    return X, signal + rng.standard_normal(n_rows, np.float32)


def make_fit(task, n_rows, parameters):
    """An estimator for "classes", "regression" or "forest", and its table."""
    if task == "forest":
        X, y = make_table(n_rows, FOREST_COLUMNS)
        settings = {"max_depth": FOREST_DEPTH, "random_state": 0} | parameters
        return jaxtree.RandomForestClassifier(N_TREES, **settings), X, np.int32(y > 0)
    X, y = make_table(n_rows)
    if task == "regression":
        return jaxtree.DecisionTreeRegressor(max_depth=DEPTH, **parameters), X, y
    return jaxtree.DecisionTreeClassifier(max_depth=DEPTH, **parameters), X, np.int32(y > 0)


@contextmanager
def recorded():
    recording, take = Recording(), TreeGrower.take

    def take_step(*arguments):
        before, children = recording.waits, take(*arguments)
        waits = recording.waits - before
        recording.steps += 1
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
            patch.object(TreeGrower, "take", take_step),
            patch("jax.device_get", counted(jax.device_get)),
            patch("jax.block_until_ready", counted(jax.block_until_ready)),
            _calls(recording),
        ):
            yield recording
    finally:
        jax.monitoring.unregister_event_duration_listener(compiled)


def as_on_a_gpu():
    """Inside, the JAX back end makes a GPU's calls on the CPU."""
    return patch.object(capacities, "CPU", capacities.GPU)


def _program(function, arrays, static):
    def describe(array, sharding=None):
        if not hasattr(array, "shape"):
            return array
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    def trace(sharding):
        with jax.enable_x64(True):
            placed = jax.tree.map(lambda array: describe(array, sharding), shapes)
            return function.trace(*placed, **static)

    shapes = jax.tree.map(describe, arrays)
    leaves, structure = jax.tree.flatten(shapes)
    types = tuple(leaf if hasattr(leaf, "shape") else type(leaf) for leaf in leaves)
    return Program(function.__name__, (function, structure, types, tuple(static.items())), trace)


@contextmanager
def _calls(recording):
    def allow(growth):
        recording.allowed_bytes = memory.program_bytes(growth)
        return recording.allowed_bytes

    def noting(name, notes):
        method = getattr(Programs, name)

        def noted(programs, planned):
            notes.append(_program(*planned))
            return method(programs, planned)

        return patch.object(Programs, name, noted)

    with (
        noting("run", recording.calls),
        noting("prepare", recording.prepared),
        patch.object(opening, "program_bytes", allow),
    ):
        yield
