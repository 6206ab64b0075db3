"""How much a fit compiles, calls and waits, in a GPU's shapes; see also `benchmarks.h100`."""

import ctypes
import os
import subprocess
import sys
from collections import Counter, OrderedDict
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import clone

from benchmarks.recording import DEPTH, as_on_a_gpu, recorded
from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow.jax_backend import capacities, programs
from jaxtree._grow.jax_backend.bins import SAMPLE
from tests.grow.jax_backend.released import KINDS, PLAIN, on_jax
from tests.support.forms import assert_identical
from tests.support.tables import make_table

# Just above a step of the padding, so that a fifth fewer rows lie below it.
ROWS = 4200
TASKS = {"classes": (DecisionTreeClassifier, 2), "regression": (DecisionTreeRegressor, "real")}
EVERY_STEP = {"bin_rows", "count", "bound", "collect", "scan", "route_and_measure", "move"}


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


@pytest.fixture(scope="module", params=TASKS)
def first_fit(request):
    with as_on_a_gpu(), patch.object(capacities, "_used", set()):
        kind, target = TASKS[request.param]
        model = kind(max_depth=DEPTH, device=jax.devices()[0], backend="jax")
        X, y, _ = make_table(0, ROWS, ("normal",) * 3, target, dtype=np.float32)
        # This fit gets a cache of its own, and leaves the other tests' alone.
        with patch.object(programs, "_kept", OrderedDict()):
            with recorded() as recording:
                model.fit(X, y)
            yield model, X, y, recording


@pytest.mark.slow
def test_a_first_fit_compiles_few_programs_and_all_of_them_side_by_side(first_fit):
    recording = first_fit[-1]
    assert {program.name for program in recording.calls} >= EVERY_STEP
    assert len(recording.programs) <= 20 and recording.compilations <= 20
    prepared = {program.key for program in recording.prepared}
    assert [program.name for program in recording.calls if program.key not in prepared] == []


@pytest.mark.slow
def test_a_level_waits_three_times_and_makes_few_calls(first_fit):
    model, _, _, recording = first_fit
    assert model.get_depth() == DEPTH
    # Placing the table waits once, and the root once or twice. A node's new scale is one more.
    n_measures = Counter(program.name for program in recording.calls)["route_and_measure"]
    assert recording.waits <= 1 + 2 * DEPTH + n_measures
    assert recording.most_waits_in_a_step <= 3 + isinstance(model, DecisionTreeRegressor)
    assert len(recording.calls) <= 12 * DEPTH


@pytest.mark.slow
def test_fewer_rows_another_depth_or_another_limit_compile_next_to_nothing(first_fit):
    for change, fit in variations(*first_fit[:3]).items():
        with recorded() as recording:
            fit()
        assert recording.compilations <= 2, change


@pytest.mark.slow
@pytest.mark.parametrize("n_devices", [1, 2])
def test_a_deep_fit_after_a_shallow_one_compiles_nothing(n_devices):
    X, y, _ = make_table(0, ROWS, ("normal",) * 3, "real", dtype=np.float32)
    model = DecisionTreeRegressor(backend="jax", device=jax.devices("cpu")[:n_devices])
    with as_on_a_gpu():
        model.set_params(max_depth=1).fit(X, y)
        wait(programs._kept.values())
        with recorded() as recording:
            model.set_params(max_depth=16).fit(X, y)
    moves = {program.key for program in recording.calls if program.name == "move"}
    assert len(moves) == 2 and recording.compilations == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_categories_gaps_weights_unlimited_depth_and_c45_need_few_programs_too(name):
    with recorded() as recording:
        on_jax(name, max_depth=None if name == PLAIN else 5)
    assert len(recording.programs) <= 20


@pytest.mark.slow
def test_calls_grow_with_neither_the_columns_nor_the_small_nodes():
    X, y, _ = make_table(0, 600, ("normal",) * 30, dtype=np.float32)
    model = DecisionTreeClassifier(max_depth=8, backend="jax", device=jax.devices()[0])
    with recorded() as recording:
        assert model.fit(X, y).get_n_leaves() > 40
    # Five to start; then a level scans, routes and moves.
    assert len(recording.calls) <= 5 + 3 * 8


@contextmanager
def counted_transfers():
    """The bytes of each `jax.device_get`. Any other way to the host raises."""
    kind, sizes, allowed = type(jnp.zeros(1)), [], []
    value, device_get = kind._value, jax.device_get

    def guarded(array):
        assert allowed, "an array went to the host unseen"
        return value.fget(array)

    def counted(arrays):
        leaves = [leaf for leaf in jax.tree.leaves(arrays) if isinstance(leaf, jax.Array)]
        sizes.append(sum(leaf.nbytes for leaf in leaves))
        allowed.append(True)
        try:
            return device_get(arrays)
        finally:
            allowed.pop()

    # On the CPU, NumPy reads an array through the buffer protocol, which is a type's 21st word.
    slot = ctypes.c_void_p.from_address(id(kind) + 20 * ctypes.sizeof(ctypes.c_void_p))
    protocol, slot.value = slot.value, None
    try:
        with patch.object(kind, "_value", property(guarded)), patch("jax.device_get", counted):
            yield sizes
    finally:
        slot.value = protocol


@pytest.mark.parametrize("convert", [np.asarray, np.isnan, float, bool, partial(np.append, 1)])
def test_the_count_of_transfers_lets_no_other_conversion_pass(convert):
    array = jnp.ones(())
    with counted_transfers(), pytest.raises(AssertionError, match="unseen"):
        convert(array)


@pytest.mark.slow
def test_with_a_table_on_the_device_every_wait_is_counted(first_fit):
    model, X, y, first = first_fit
    expected, rows = model.tree_, jax.device_put(X)
    with counted_transfers() as sizes:
        fitted = clone(model).fit(rows, y)
        predicted = jax.jit(lambda tree, X: tree.predict(X))(fitted.to_jax(), rows)
    assert_identical(fitted.tree_, expected)
    np.testing.assert_allclose(predicted, model.predict(X), rtol=1e-6)
    # Checking the input takes one more.
    assert np.count_nonzero(sizes) <= first.waits + 1


@pytest.mark.slow
def test_a_table_on_the_device_stays_there():
    X, y, _ = make_table(0, 20 * SAMPLE, ("normal",) * 3, dtype=np.float32)
    rows = jax.device_put(X)
    with counted_transfers() as sizes:
        assert DecisionTreeClassifier(max_depth=2, backend="jax").fit(rows, y).get_depth() == 2
    assert sum(sizes) < X.nbytes / 2


IN_A_NEW_PROCESS = """
import collections, jax, numpy as np, jaxtree
events = collections.Counter()
jax.monitoring.register_event_listener(lambda event, **_: events.update([event]))
jaxtree.DecisionTreeClassifier(backend="jax", device=jax.devices()[0]).fit(np.eye(4), [0, 1, 1, 0])
print(*(events[f"/jax/compilation_cache/cache_{kind}"] for kind in ("misses", "hits")))
"""


@pytest.mark.slow
def test_with_the_persistent_cache_the_next_process_compiles_nothing(tmp_path, request):
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }

    def misses_and_hits():
        command, root = [sys.executable, "-c", IN_A_NEW_PROCESS], request.config.rootpath
        return list(map(int, subprocess.check_output(command, cwd=root, env=environment).split()))

    compiled, _ = misses_and_hits()
    assert compiled > 0 and misses_and_hits() == [0, compiled]
