"""Large tables: the native core's walk and JAX's, against a recursive reading of the tree."""

import multiprocessing

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_array_equal
from scipy import sparse

from jaxtree._data.sparse import SparseMatrix
from jaxtree._predict import batch, placement, route
from jaxtree._predict.in_jax import stream
from jaxtree._predict.in_jax.graph import graph
from tests.support import random_trees as trees

SCHEMA = trees.schema_of(2, range(4), range(23))
TREE = trees.random_tree(0, SCHEMA, "multiway")
ROWS = 200_001
LARGE = trees.random_rows(0, SCHEMA, 10_000, np.float32)


def on_cpu(tree, rows, threads=2):
    return route.look_up(tree, rows, np.arange(tree.node_count), threads)


def as_sparse(tree, rows):
    return on_cpu(tree, SparseMatrix.from_scipy(sparse.csr_array(rows)))


def in_jax(tree, rows):
    return stream.look_up_on_devices(tree, rows, np.arange(tree.node_count), jax.devices()[:1], 2)


@pytest.mark.parametrize("form", [on_cpu, as_sparse, in_jax])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_walks_follow_the_splits(form, dtype):
    for seed in range(30):
        tree = trees.random_tree(seed, SCHEMA, ["binary", "multiway", "c45"][seed % 3], seed % 11)
        rows = trees.random_rows(seed, SCHEMA, 300, dtype)
        assert_array_equal(form(tree, rows), trees.expected_stops(tree, rows))


def test_rows_that_stop_early_do_not_disturb_the_others():
    tree = trees.chain(40, c45=True)
    rows = np.random.default_rng(0).choice([np.nan, *range(tree.n_leaves)], (1000, 1))
    assert_array_equal(on_cpu(tree, rows), trees.expected_stops(tree, rows))


@pytest.mark.parametrize("form", [on_cpu, in_jax])
def test_a_tree_may_mix_splits_that_saw_many_categories_and_few(form):
    many, few = {code: code % 2 for code in range(0, 1000, 3)}, {3: 0, 9: 1, 999: 0}
    nodes = [(-1, 0, np.nan, 1, 1, many), trees.leaf(0), (0, 0, np.nan, 0, -1, few)]
    tree = trees.build(trees.schema_of(0, range(1000)), [*nodes, trees.leaf(2), trees.leaf(2)])
    rows = np.append(np.arange(-1.0, 1000), np.nan)[:, None]
    assert_array_equal(form(tree, rows), trees.expected_stops(tree, rows))


def test_a_split_may_have_more_branches_than_a_byte_counts():
    split = (-1, 0, np.nan, 299, -1, {code: code for code in range(300)})
    tree = trees.build(trees.schema_of(0, range(300)), [split, *[trees.leaf(0)] * 300])
    assert_array_equal(on_cpu(tree, np.arange(-1.0, 300)[:, None]), np.arange(301))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_alignment_order_and_thread_count_give_the_same_nodes(dtype):
    some = trees.random_rows(0, SCHEMA, 997, dtype)
    repeated = np.arange(ROWS) % len(some)
    rows, expected = some[repeated], trees.expected_stops(TREE, some)[repeated]
    unaligned = np.frombuffer(b"." + rows.tobytes(), dtype, offset=1).reshape(rows.shape)
    strided = rows[::-1].copy()[::-1], rows.repeat(2, axis=1)[:, ::2]
    for table in (rows, unaligned, np.asfortranarray(rows), *strided):
        for threads in (1, 3):
            assert_array_equal(on_cpu(TREE, table, threads), expected)
    assert_array_equal(as_sparse(TREE, rows), expected)


def test_devices_take_bounded_chunks_of_one_shape(monkeypatch):
    monkeypatch.setattr(stream, "CPU_CHUNK_BYTES", 1024 * 16)
    shapes, walk = [], stream._walk_floats
    monkeypatch.setattr(stream, "_walk_floats", lambda t, x: shapes.append(x.shape) or walk(t, x))
    nodes = batch.apply(TREE, LARGE, device=jax.devices("cpu")[:2], backend="jax")
    assert_array_equal(nodes, on_cpu(TREE, LARGE))
    assert shapes == [(1024, 4)] * 10


@pytest.mark.parametrize("backend", ["auto", "jax"])
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_the_callers_mesh_changes_nothing(backend, axis_type):
    cpus = jax.devices("cpu")
    own_mesh = jax.make_mesh((4,), ("rows",), (axis_type,), devices=cpus)
    places = cpus[3], NamedSharding(own_mesh, PartitionSpec("rows"))
    tree = trees.random_tree(1, SCHEMA)
    for table in (LARGE, *(jax.device_put(LARGE, place) for place in places)):
        with jax.set_mesh(jax.make_mesh((2,), ("other",), (axis_type,), devices=cpus[:2])):
            nodes = batch.apply(tree, table, backend=backend)
        assert_array_equal(nodes, on_cpu(tree, LARGE))


def apply_in_child(rows, backend):
    return batch.apply(TREE, rows, n_jobs=2, backend=backend)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_predicts_after_its_parent_has():
    rows = trees.random_rows(0, SCHEMA, ROWS, np.float32)
    expected = apply_in_child(rows, "auto")
    apply_in_child(LARGE, "jax")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(apply_in_child, (rows, "auto")).get(60), expected)
        with pytest.raises(RuntimeError, match="spawn"):
            pool.apply_async(apply_in_child, (LARGE, "jax")).get(60)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("spec", [PartitionSpec("rows"), PartitionSpec(None, "rows")])
def test_a_sharded_table_stays_on_its_devices(axis_type, spec, monkeypatch):
    fetched, to_host = [], stream.to_host
    monkeypatch.setattr(
        stream, "to_host", lambda array: fetched.append(array.shape) or to_host(array)
    )
    rows = trees.random_rows(0, SCHEMA, 10_000)
    mesh = jax.make_mesh((4,), ("rows",), (axis_type,), devices=jax.devices("cpu"))
    with jax.enable_x64(True):
        sharded = jax.device_put(rows, NamedSharding(mesh, spec))
    assert_array_equal(batch.apply(TREE, sharded), on_cpu(TREE, rows))
    assert fetched == [(10_000,)]


@pytest.mark.parametrize("backend", ["auto", "jax"])
def test_a_large_table_is_predicted_where_the_device_is_absent(backend):
    rows = LARGE
    expected = TREE.value[on_cpu(TREE, rows)]
    assert_array_equal(batch.values(TREE, rows, device="tpu", backend=backend), expected)
    assert_array_equal(batch.best_classes(TREE, jax.device_put(rows)), expected.argmax(-1))


def test_jax_compiles_nothing_for_small_tables_and_once_for_large_ones(caplog):
    schema = trees.schema_of(41)

    def compilations(counts):
        caplog.clear()
        with jax.log_compiles():
            for seed, count in enumerate(counts):
                rows = trees.random_rows(seed, schema, count)
                batch.apply(
                    trees.random_tree(seed, schema), rows, device="cpu", n_jobs=1, backend="jax"
                )
        return sum(message.startswith("Compiling") for message in caplog.messages)

    assert compilations([1, 150, placement.SMALL_TABLE_ROWS]) == 0
    assert compilations([17_000, 20_000, 50_001]) == 1


@pytest.mark.parametrize("form", [on_cpu])
def test_a_categorical_split_may_set_only_the_missing_values_apart(form):
    nodes = [(-1, 0, np.nan, 1, 0, {0: 0, 1: 0}), trees.leaf(0), trees.leaf(0)]
    tree = trees.build(trees.schema_of(0, "ab"), nodes)
    assert_array_equal(form(tree, np.array([[-1], [0], [1], [np.nan]])), [1, 1, 1, 2])


@pytest.mark.parametrize("form", [on_cpu, in_jax])
def test_depth_1500(form):
    tree = trees.chain(1500)
    leaves = form(tree, np.arange(1501.0)[:, None])
    assert_array_equal(leaves, np.flatnonzero(tree.feature < 0))


@pytest.mark.parametrize("form", [on_cpu])
def test_100_000_categories_take_room_by_what_each_split_saw(form):
    count = 100_000
    odd = {code: code % 2 for code in range(count)}
    nodes = [(-1, 0, np.nan, 0, 0, odd), trees.leaf(0)]
    for i in range(1000):
        nodes += [(2 * i, 0, np.nan, 1, 1, {2 * i + 1: 0, count - 1: 1}), trees.leaf(2 * i + 2)]
    tree = trees.build(trees.schema_of(0, range(count)), [*nodes, trees.leaf(2000)])
    codes = np.arange(0, count, 37)
    expected = np.where(codes % 2 == 0, 1, np.minimum(codes + 2, 2002))
    assert_array_equal(form(tree, codes[:, None].astype(np.float32)), expected)
    assert len(graph(tree).node) < 3 * count
