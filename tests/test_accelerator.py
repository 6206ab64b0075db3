"""The accelerator form grows the CPU form's trees, and is fit to run on a GPU."""

import ctypes
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import subjaxprs
from sklearn.base import clone

from benchmarks.recording import recorded_calls
from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._grow import grower
from jaxtree._kernels.accelerator import ACCELERATOR_SIZES, Accelerator
from jaxtree._kernels.cpu import CPU_SIZES, Cpu
from tests.forms import accelerator_form, assert_identical
from tests.tables import CONTINUOUS, MIXED, make_table

# Enough rows for histograms, and enough levels for small nodes.
ROWS, DEPTH = 2100, 5
CASES = {
    "cart": (DecisionTreeClassifier(min_samples_leaf=3), {"target": 3, "weights": "whole"}),
    "regressor": (DecisionTreeRegressor(), {"target": "real", "weights": "fractional"}),
    "many classes": (
        DecisionTreeClassifier(min_samples_leaf=3),
        {"target": 60, "weights": "whole"},
    ),
    "id3": (ID3Classifier(), {"weights": "fractional", "dtype": np.float32}),
    "c45": (C45Classifier(), {"target": 3, "weights": "whole"}),
}
# So small that every stage needs several tiles.
TINY = {"rows": 1 << 10, "cells": 1 << 12, "open_cells": 1 << 11, "tally": 1 << 11}
TINY |= {"sort": 1 << 10, "long_sort": 1 << 11, "scan": 1 << 12, "columns": 2, "histograms": 1}


@pytest.fixture(scope="module", params=CASES)
def fits(request):
    """A tree from each form, and the calls that the accelerator form made."""
    model, options = CASES[request.param]
    model = clone(model).set_params(max_depth=DEPTH)
    table = make_table(0, ROWS, MIXED, missing=0.1, **options)
    expected = clone(model).set_params(device="cpu").fit(*table).tree_
    with accelerator_form(), recorded_calls() as calls:
        return model.fit(*table).tree_, expected, calls


@pytest.mark.slow
def test_both_forms_grow_the_identical_tree(fits):
    assert_identical(*fits[:2])


def primitives(jaxpr):
    inner = (primitives(each) for each in subjaxprs(jaxpr))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*inner)


def unfit_for_a_gpu(function, *arguments, **static):
    """`scan` has a fixed length; `while` waits for the host on every turn."""
    with jax.enable_x64(True):
        traced = function.trace(*arguments, **static)
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    return "callback" in text or "while" in primitives(traced.jaxpr.jaxpr)


@pytest.mark.slow
def test_every_kernel_lowers_for_cuda_with_no_callback_and_no_open_ended_loop(fits):
    calls = {call.name: call for call in fits[2]}
    assert {"_scan_block", "_regroup", "_list_ids"} <= calls.keys()
    for call in calls.values():
        assert not unfit_for_a_gpu(call.function, call.ops, *call.arrays, **call.static), call.name


def test_that_check_finds_a_loop():
    loop = jax.jit(lambda n: jax.jit(jax.lax.fori_loop, static_argnums=2)(0, n, jnp.add, n))
    assert unfit_for_a_gpu(loop, 3)


@pytest.mark.slow
@pytest.mark.parametrize("form", [Cpu, Accelerator])
def test_the_size_of_tiles_changes_nothing(form):
    table = make_table(0, ROWS, MIXED, 3, missing=0.1, weights="whole")
    model = DecisionTreeClassifier(min_samples_leaf=3, max_depth=DEPTH, device="cpu")
    expected = model.fit(*table).tree_
    sizes = replace(CPU_SIZES if form is Cpu else ACCELERATOR_SIZES, **TINY)
    with accelerator_form(form, sizes):
        assert_identical(model.fit(*table).tree_, expected)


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
def test_a_table_on_the_device_stays_there_and_each_level_makes_a_few_small_transfers():
    n_rows, depth = 200_000, 3
    X, y, weights = make_table(0, n_rows, CONTINUOUS, weights="whole", dtype=np.float32)
    model = DecisionTreeClassifier(max_depth=depth)
    expected = clone(model).set_params(device="cpu").fit(X, y, weights).tree_
    on_device = jax.device_put((X, y, weights))
    with accelerator_form(), counted_transfers() as sizes:
        tree = model.fit(*on_device).to_jax()
        predicted = jax.jit(lambda tree, X: tree.predict(X))(tree, on_device[0])
    assert_identical(model.tree_, expected)
    np.testing.assert_array_equal(predicted, model.predict(X))
    # Checking the input takes about ten, and a level six.
    assert len(sizes) <= 14 + 6 * depth
    # Padded tables of nodes and open bins, and far from a column.
    assert max(sizes) < on_device[1].nbytes / 2


@pytest.mark.slow
def test_launches_grow_with_neither_the_columns_nor_the_small_nodes():
    launches, take = [], grower.Growth.take

    def counting(*arguments):
        before = len(calls)
        children = take(*arguments)
        launches.append(len(calls) - before)
        return children

    for n_columns in (4, 40):
        X, y, _ = make_table(0, 600, ("normal",) * n_columns, "real")
        watched = patch.object(grower.Growth, "take", counting)
        with accelerator_form(), recorded_calls() as calls, watched:
            tree = DecisionTreeRegressor(max_depth=8).fit(X, y).tree_
        assert tree.n_leaves > 100
    # A level sorts, routes, regroups, writes and measures; a new frame measures again.
    assert len(launches) == 16 and max(launches) <= 6


@pytest.mark.parametrize("order", "CF")
def test_the_cpu_reads_cells_past_the_reach_of_32_bits(order):
    # Pages that are never touched take no memory.
    matrix = np.zeros((2**26, 33), np.uint8, order)
    matrix[-1, -1] = 7
    at = np.array([2**26 - 1], np.int32), np.array([32], np.int32)
    assert Cpu(jax.devices("cpu")[0], CPU_SIZES).take_cells(matrix, *at).tolist() == [7]


def test_the_accelerator_indexes_a_table_by_row_and_column_and_never_flattens_it():
    ops = Accelerator(jax.devices()[0], ACCELERATOR_SIZES)
    matrix = jax.ShapeDtypeStruct((2**27, 32), np.float32)
    index = jax.ShapeDtypeStruct((8,), np.int32)
    for read in (ops.take_cells, ops.take_block):
        text = jax.jit(read).lower(matrix, index, index).as_text()
        assert "134217728x32xf32" in text and str(2**32) not in text


def test_a_table_that_cannot_fit_is_refused_with_its_size_and_the_ways_out(monkeypatch):
    full = {"bytes_limit": 2**30, "bytes_in_use": 2**30 - 1000}
    monkeypatch.setattr(type(jax.devices()[0]), "memory_stats", lambda _: full)
    with pytest.raises(MemoryError, match=r"needs [\d.]+ GiB .* Pass device='cpu'"):
        DecisionTreeClassifier().fit(*make_table(0, 1000))
