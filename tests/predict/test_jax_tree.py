"""The pytree under JAX's transformations, on random trees with every kind of split."""

from dataclasses import replace
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

from jaxtree._predict import batch
from jaxtree._predict.in_jax.model import encode
from jaxtree._predict.in_jax.tree import to_jax
from jaxtree._schema import UNSEEN, Column, Schema
from tests.support import random_trees as trees

NUMERIC = trees.schema_of(3)
LABELS = (-np.inf, -3, 0, trees.TINY, 0.1, 1, 2**24 + 1, 1.7e308, np.inf)
MIXED = trees.schema_of(1, LABELS, range(23))
CAPACITY = 512

apply = jax.jit(lambda tree, X: tree.apply(X))
predict_proba = jax.jit(lambda tree, X: tree.predict_proba(X))


def everything(tree, X):
    return tree.apply(X), tree.predict(X), tree.predict_proba(X)


def check_everything(results, tree, rows):
    nodes, classes, shares = results
    assert_array_equal(nodes, batch.apply(tree, rows))
    assert_array_equal(classes, batch.best_classes(tree, rows)[:, 0])
    assert_allclose(shares, batch.values(tree, rows)[:, 0], rtol=1e-5)


def case(kind, schema=NUMERIC, seed=0):
    tree = trees.random_tree(seed, schema, kind)
    return tree, to_jax(tree, CAPACITY), trees.random_rows(seed, schema, 200, np.float32)


def hard_array(dtype, shape):
    numbers = trees.HARD_NUMBERS
    if jnp.issubdtype(dtype, jnp.integer):
        limits = np.iinfo(dtype)
        numbers = numbers[(numbers >= limits.min) & (numbers <= limits.max)]
    else:
        numbers = np.append(numbers, [np.nan, 1e-39, -1e-39, 1e-7])
    with np.errstate(over="ignore"):
        return np.random.default_rng(0).choice(numbers, shape).astype(dtype)


DTYPES = [
    *((name, False) for name in ("float32", "float16", "bfloat16", "bool", "int8")),
    *(("int32", False), ("uint32", False), ("float32", True), ("float64", True), ("int64", True)),
]


@pytest.mark.parametrize(("dtype", "x64"), DTYPES)
def test_raw_arrays_are_compared_as_float64(dtype, x64):
    X = hard_array(jnp.dtype(dtype), (201, 3))
    with jax.enable_x64(x64):
        for seed in range(20):
            tree = trees.random_tree(seed, NUMERIC)
            assert_array_equal(apply(to_jax(tree, 64), X), batch.apply(tree, X.astype(float)))


@pytest.mark.parametrize(
    ("dtype", "x64"), [("float32", False), ("int32", False), ("float64", True)]
)
def test_raw_categories_are_matched_by_value(dtype, x64):
    X = hard_array(jnp.dtype(dtype), (500, 3))
    X[::2, 2] = np.arange(250) % 25
    matrix = X.astype(float)
    for values, column in zip(matrix.T[1:], MIXED.columns[1:], strict=True):
        values[:] = [x if np.isnan(x) else column.codes.get(x, UNSEEN) for x in values.tolist()]
    with jax.enable_x64(x64):
        for seed in range(10):
            tree = trees.random_tree(seed, MIXED)
            assert_array_equal(to_jax(tree, CAPACITY).apply(X), batch.apply(tree, matrix))


@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
@pytest.mark.parametrize("x64", [False, True])
def test_encoded_rows_lose_nothing(kind, x64):
    run = jax.jit(everything)
    with jax.enable_x64(x64):
        for seed in range(6):
            tree, rows = trees.random_tree(seed, MIXED, kind), trees.random_rows(seed, MIXED, 200)
            check_everything(run(to_jax(tree, CAPACITY), encode(MIXED, rows)), tree, rows)


def test_a_float64_device_array_is_encoded_whole_with_x64_off():
    tree, rows = trees.random_tree(0, NUMERIC), trees.random_rows(0, NUMERIC, 201)
    with jax.enable_x64(True):
        on_device = jnp.asarray(rows)
    assert_array_equal(apply(to_jax(tree, 64), encode(NUMERIC, on_device)), batch.apply(tree, rows))


def test_numpy_float64_is_not_rounded_outside_jit():
    tree, rows = trees.random_tree(0, NUMERIC), trees.random_rows(0, NUMERIC, 201)
    assert_array_equal(to_jax(tree, 64).apply(rows), batch.apply(tree, rows))


@pytest.mark.parametrize("leaves_left", [True, False])
def test_a_row_blends_down_1500_levels_to_the_roots_shares(leaves_left):
    tree = trees.chain(1500, leaves_left=leaves_left, c45=True)
    shares = predict_proba(to_jax(tree), np.full((4, 1), np.nan, np.float32))
    assert_allclose(shares, tree.value[0].repeat(4, axis=0), rtol=1e-5)


@pytest.mark.parametrize("kind", ["binary", "c45"])
def test_a_large_batch_of_odd_length_with_the_tree_as_argument_or_constant(kind):
    """XLA compiles large arrays and constants in other ways than small arguments."""
    tree, jax_tree, _ = case(kind)
    rows = trees.random_rows(0, NUMERIC, 100_003, np.float32)
    check_everything(jax.jit(everything)(jax_tree, rows), tree, rows)
    check_everything(jax.jit(partial(everything, jax_tree))(rows), tree, rows)


@pytest.mark.parametrize("shape", [(), (0,), (4, 50)])
def test_any_leading_axes(shape):
    tree, jax_tree, rows = case("binary")
    count = int(np.prod(shape))
    classes = jax_tree.predict(rows[:count].reshape(*shape, 3))
    assert classes.shape == shape
    assert_array_equal(classes.ravel(), batch.best_classes(tree, rows)[:count, 0])


@pytest.mark.parametrize("kind", ["binary", "c45"])
def test_vmap_and_scan_over_rows(kind):
    tree, jax_tree, rows = case(kind, MIXED)
    encoded = encode(MIXED, rows)
    check_everything(jax.jit(jax.vmap(everything, (None, 0)))(jax_tree, encoded), tree, rows)
    batches = jax.tree.map(lambda array: array.reshape(10, 20, *array.shape[1:]), encoded)
    _, shares = jax.lax.scan(lambda tree, X: (tree, tree.predict_proba(X)), jax_tree, batches)
    assert_allclose(shares.reshape(200, 3), batch.values(tree, rows)[:, 0], rtol=1e-5)


@pytest.mark.parametrize("kind", ["binary", "c45"])
def test_trees_of_any_depth_stack_for_vmap(kind):
    forest = [trees.random_tree(depth, NUMERIC, kind, depth) for depth in (0, 2, 7)]
    rows = trees.random_rows(0, NUMERIC, 200, np.float32)
    stack = jax.tree.map(lambda *arrays: jnp.stack(arrays), *(to_jax(t, 300) for t in forest))
    results = jax.jit(jax.vmap(everything, (0, None)))(stack, rows)
    for i, tree in enumerate(forest):
        check_everything([result[i] for result in results], tree, rows)
    with pytest.raises(ValueError, match="stack of trees"):
        stack.predict(rows)


def test_a_prediction_is_a_constant_to_grad():
    tree, jax_tree, rows = case("c45")
    rows = np.nan_to_num(rows)
    slope = jax.grad(lambda X: (X[:, 0] * jax_tree.predict_proba(X)[:, 0]).sum())(rows)
    assert_allclose(slope[:, 0], batch.values(tree, rows)[:, 0, 0], rtol=1e-6)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_sharded_rows_are_predicted_where_they_lie(axis_type):
    tree, jax_tree, rows = case("c45")
    mesh = jax.make_mesh((4,), ("rows",), (axis_type,), devices=jax.devices("cpu"))
    sharded = jax.device_put(rows, NamedSharding(mesh, PartitionSpec("rows")))
    compiled = jax.jit(everything).lower(jax_tree, sharded).compile()
    results = compiled(jax_tree, sharded)
    check_everything(results, tree, rows)
    assert {result.addressable_shards[0].data.shape[0] for result in results} == {50}
    assert "all-gather" not in compiled.as_text()


def test_shard_map():
    tree, jax_tree, _ = case("c45", trees.schema_of(1, range(5)))
    rows = trees.random_rows(0, tree._schema, 200, np.float32)
    mesh, by_rows = (
        jax.make_mesh((4,), ("rows",), devices=jax.devices("cpu")),
        PartitionSpec("rows"),
    )
    run = jax.shard_map(
        everything, mesh=mesh, in_specs=(PartitionSpec(), by_rows), out_specs=by_rows
    )
    sharded = jax.device_put(rows, NamedSharding(mesh, by_rows))
    check_everything(jax.jit(run)(jax_tree, sharded), tree, rows)


@pytest.mark.parametrize("rows_axis", ["200", "rows"])
def test_an_exported_function_survives_serialisation(rows_axis):
    pytest.importorskip("flatbuffers")
    tree, jax_tree, rows = case("c45", MIXED)
    encoded = encode(MIXED, rows)
    shapes = jax.export.symbolic_args_specs((encoded,), f"{rows_axis}, ...")
    exported = jax.export.export(jax.jit(everything))(jax_tree, *shapes)
    restored = jax.export.deserialize(exported.serialize())
    check_everything(restored.call(jax_tree, encoded), tree, rows)


@pytest.mark.parametrize("kind", ["binary", "c45"])
def test_prediction_lowers_for_cuda_without_a_call_to_the_host(kind):
    _, jax_tree, _ = case(kind, trees.schema_of(1, [0.1, 0.2, 3], range(20)))
    # More cells than a 32-bit index can count.
    for count in (1000, 10**9):
        X = jax.ShapeDtypeStruct((count, 3), np.float32)
        text = jax.export.export(jax.jit(everything), platforms=["cuda"])(jax_tree, X).mlir_module()
        assert "stablehlo.gather" in text
        assert "custom_call" not in text


def test_refits_of_one_capacity_share_a_compilation():
    chex.clear_trace_counter()
    run = jax.jit(chex.assert_max_traces(lambda tree, X: tree.apply(X), n=1))
    rows = trees.random_rows(0, NUMERIC, 200, np.float32)
    for seed in range(20):
        tree = trees.random_tree(seed, trees.schema_of(3), depth=seed % 9)
        assert_array_equal(run(to_jax(tree, CAPACITY), rows), batch.apply(tree, rows))


def test_regression_and_several_outputs():
    tree, _, rows = case("binary")
    nodes, means = batch.apply(tree, rows), tree.value.transpose(0, 2, 1)
    regression = to_jax(replace(tree, _classes=None, value=means))
    assert_allclose(regression.predict(rows), means[nodes, :, 0], rtol=1e-6)
    with pytest.raises(TypeError, match="regressor has no class shares"):
        regression.predict_proba(rows)

    value = np.concatenate([tree.value, tree.value * [1, 1, 0]], axis=1)
    both = to_jax(replace(tree, _classes=(np.arange(3), np.arange(2)), value=value))
    assert_array_equal(both.predict(rows), value[nodes].argmax(-1))
    assert [shares.shape for shares in both.predict_proba(rows)] == [(200, 3), (200, 2)]


@pytest.mark.parametrize("max_nodes", [6, 7.0, 2**40])
def test_a_capacity_that_cannot_be_is_refused(max_nodes):
    with pytest.raises(ValueError, match="max_nodes must be an integer from 7"):
        to_jax(trees.chain(3), max_nodes)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.zeros((5, 2)), ValueError, r"shape \(\.\.\., 1\).*\(5, 2\)"),
        (1.0, ValueError, r"has shape \(\)"),
        (np.zeros((5, 1), complex), TypeError, "real numbers"),
        ([["a"]], TypeError, "model.encode"),
    ],
)
def test_bad_rows_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        to_jax(trees.chain(3)).predict(X)


@pytest.mark.parametrize("column", [Column("a", "category", ("x", "y")), Column("a", "date")])
def test_raw_numbers_cannot_stand_for_text_or_dates(column):
    tree = to_jax(trees.build(Schema((column,)), [trees.leaf(-1)]))
    with pytest.raises(TypeError, match=r"Column 'a'.*model\.encode"):
        tree.predict(np.zeros((5, 1)))
