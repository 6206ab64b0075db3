"""Large tables in compiled code: both forms of the walk give NumPy's answer."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_array_equal

from jaxtree._predict import batch, route, stream
from jaxtree._predict.graph import graph
from tests import random_trees as trees

SCHEMA = trees.schema_of(2, range(4), range(23))
TREE = trees.random_tree(0, SCHEMA, "multiway")
ROWS = 2 * stream.CPU_CHUNK_ROWS + 4321


def on_cpu(tree, rows, threads=2):
    numbers = np.arange(tree.node_count)
    return stream.stream_on_cpu(tree, rows, numbers, jax.devices("cpu")[0], threads)


def on_accelerators(tree, rows):
    return stream.stream_on_accelerators(tree, rows, np.arange(tree.node_count), jax.devices()[:1])


@pytest.mark.parametrize("form", [on_cpu, on_accelerators])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_walks_agree_with_numpy(form, dtype):
    for seed in range(30):
        tree = trees.random_tree(seed, SCHEMA, ["binary", "multiway", "c45"][seed % 3], seed % 7)
        rows = trees.random_rows(seed, SCHEMA, 1000, dtype)
        assert_array_equal(form(tree, rows), route.stops(tree, rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_alignment_order_and_thread_count_give_the_same_nodes(dtype):
    rows = trees.random_rows(0, SCHEMA, ROWS + 1, dtype)
    shifted = [rows.ravel()[lead:][: 4 * ROWS].reshape(-1, 4) for lead in (0, 4)]
    for table in (*shifted, np.asfortranarray(rows), rows[::-1], rows.repeat(2, axis=1)[:, ::2]):
        for threads in (1, 3):
            assert_array_equal(on_cpu(TREE, table, threads), route.stops(TREE, table))


def test_the_cpu_reads_a_row_major_table_in_place():
    rows = trees.random_rows(0, SCHEMA, ROWS, np.float32)
    flat, _, _ = stream._window(rows, stream.CPU_CHUNK_ROWS, stream.CPU_CHUNK_ROWS)
    assert np.shares_memory(flat, rows)
    assert jax.device_put(flat, jax.devices("cpu")[0]).unsafe_buffer_pointer() == flat.ctypes.data


def test_accelerators_take_bounded_chunks_of_one_shape(monkeypatch):
    monkeypatch.setattr(stream, "ACCELERATOR_CHUNK_BYTES", 1024 * 32)
    shapes, walk = [], stream._walk_floats
    monkeypatch.setattr(stream, "_walk_floats", lambda t, x: shapes.append(x.shape) or walk(t, x))
    rows = trees.random_rows(0, SCHEMA, 10_000)
    nodes = stream.stream_on_accelerators(TREE, rows, np.arange(TREE.node_count), jax.devices()[:2])
    assert_array_equal(nodes, route.stops(TREE, rows))
    assert shapes == [(1024, 4)] * 10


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
    assert_array_equal(batch.apply(TREE, sharded), route.stops(TREE, rows))
    assert fetched == [(10_000,)]


def test_a_large_table_is_predicted_where_the_device_is_absent():
    rows = trees.random_rows(0, SCHEMA, ROWS, np.float32)
    expected = TREE.value[route.stops(TREE, rows)]
    assert_array_equal(batch.values(TREE, rows, device="tpu"), expected)
    assert_array_equal(batch.best_classes(TREE, jax.device_put(rows)), expected.argmax(-1))


def test_small_tables_compile_nothing_and_large_ones_once(caplog):
    schema = trees.schema_of(7)

    def compilations(counts):
        caplog.clear()
        with jax.log_compiles():
            for seed, count in enumerate(counts):
                rows = trees.random_rows(seed, schema, count)
                batch.apply(trees.random_tree(seed, schema), rows, device="cpu", n_jobs=1)
        return sum(message.startswith("Compiling") for message in caplog.messages)

    assert compilations([1, 150, batch.SMALL_TABLE_ROWS]) == 0
    assert compilations([9000, 20_000, 50_001]) == 1


@pytest.mark.parametrize("form", [route.stops, on_cpu])
def test_a_categorical_split_may_set_only_the_missing_values_apart(form):
    nodes = [(-1, 0, np.nan, 1, 0, {0: 0, 1: 0}), trees.leaf(0), trees.leaf(0)]
    tree = trees.build(trees.schema_of(0, "ab"), nodes)
    assert_array_equal(form(tree, np.array([[-1], [0], [1], [np.nan]])), [1, 1, 1, 2])


@pytest.mark.parametrize("form", [route.stops, on_cpu, on_accelerators])
def test_depth_1500(form):
    tree = trees.chain(1500)
    leaves = form(tree, np.arange(1501.0)[:, None])
    assert_array_equal(leaves, np.flatnonzero(tree.feature < 0))


@pytest.mark.parametrize("form", [route.stops, on_cpu])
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
