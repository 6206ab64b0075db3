"""Large tables in compiled code: the CPU's loops and JAX's walk give NumPy's answer."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from numpy.testing import assert_array_equal
from scipy import sparse

from jaxtree._data.sparse import SparseMatrix
from jaxtree._predict import batch, cpu, placement, route, steps, stream
from jaxtree._predict.graph import graph
from tests import random_trees as trees

SCHEMA = trees.schema_of(2, range(4), range(23))
TREE = trees.random_tree(0, SCHEMA, "multiway")
ROWS = 2 * cpu.CHUNK_ROWS + 4321
LARGE = trees.random_rows(0, SCHEMA, 10_000, np.float32)


def on_cpu(tree, rows, threads=2):
    return cpu.look_up(tree, rows, np.arange(tree.node_count), threads)


def as_sparse(tree, rows):
    return on_cpu(tree, SparseMatrix.from_scipy(sparse.csr_array(rows)))


def in_jax(tree, rows):
    return stream.look_up_on_devices(tree, rows, np.arange(tree.node_count), jax.devices()[:1], 2)


@pytest.mark.parametrize("form", [on_cpu, as_sparse, in_jax])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_walks_agree_with_numpy(form, dtype):
    for seed in range(30):
        tree = trees.random_tree(seed, SCHEMA, ["binary", "multiway", "c45"][seed % 3], seed % 11)
        rows = trees.random_rows(seed, SCHEMA, 1000, dtype)
        assert_array_equal(form(tree, rows), route.stops(tree, rows))


def test_rows_that_stop_early_leave_the_others_in_their_lanes():
    tree = trees.chain(3 * cpu.STEPS_PER_TURN, c45=True)
    rows = np.random.default_rng(0).choice([np.nan, *range(tree.n_leaves)], (1000, 1))
    assert_array_equal(on_cpu(tree, rows), trees.expected_stops(tree, rows))


@pytest.mark.parametrize("kind", ["binary", "multiway"])
def test_a_tree_may_mix_tables_and_searches(kind, monkeypatch):
    monkeypatch.setattr(steps, "CODES_PER_LISTED", 2)
    for seed in range(5):
        tree = trees.random_tree(seed, SCHEMA, kind, 7)
        assert tree.node_count < len(steps.cpu_graph(tree).node) < len(graph(tree).node)
        assert_array_equal(on_cpu(tree, LARGE), route.stops(tree, LARGE))


def test_a_split_may_have_more_branches_than_a_byte_counts():
    split = (-1, 0, np.nan, 299, -1, {code: code for code in range(300)})
    tree = trees.build(trees.schema_of(0, range(300)), [split, *[trees.leaf(0)] * 300])
    assert_array_equal(on_cpu(tree, np.arange(-1.0, 300)[:, None]), np.arange(301))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_alignment_order_and_thread_count_give_the_same_nodes(dtype):
    rows = trees.random_rows(0, SCHEMA, ROWS, dtype)
    unaligned = np.frombuffer(b"." + rows.tobytes(), dtype, offset=1).reshape(rows.shape)
    strided = rows[::-1], rows.repeat(2, axis=1)[:, ::2]
    for table in (rows, unaligned, np.asfortranarray(rows), *strided):
        for threads in (1, 3):
            assert_array_equal(on_cpu(TREE, table, threads), route.stops(TREE, table))
    assert_array_equal(as_sparse(TREE, rows), route.stops(TREE, rows))


def test_devices_take_bounded_chunks_of_one_shape(monkeypatch):
    monkeypatch.setattr(stream, "CPU_CHUNK_BYTES", 1024 * 16)
    shapes, walk = [], stream._walk_floats
    monkeypatch.setattr(stream, "_walk_floats", lambda t, x: shapes.append(x.shape) or walk(t, x))
    nodes = batch.apply(TREE, LARGE, device=jax.devices("cpu")[:2], backend="jax")
    assert_array_equal(nodes, route.stops(TREE, LARGE))
    assert shapes == [(1024, 4)] * 10


def test_without_numba_a_large_table_goes_through_jax(monkeypatch):
    monkeypatch.setattr(placement, "numba_is_available", lambda: False)
    monkeypatch.delattr(cpu, "look_up")
    for table in (LARGE, SparseMatrix.from_scipy(sparse.csr_array(LARGE))):
        assert_array_equal(batch.apply(TREE, table), route.stops(TREE, LARGE))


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
        assert_array_equal(nodes, route.stops(tree, LARGE))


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
    assert_array_equal(batch.apply(TREE, sharded), route.stops(TREE, rows))
    assert fetched == [(10_000,)]


@pytest.mark.parametrize("backend", ["auto", "jax"])
def test_a_large_table_is_predicted_where_the_device_is_absent(backend):
    rows = LARGE
    expected = TREE.value[route.stops(TREE, rows)]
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

    assert compilations([1, 150, batch.SMALL_TABLE_ROWS]) == 0
    assert compilations([17_000, 20_000, 50_001]) == 1


@pytest.mark.parametrize("form", [route.stops, on_cpu])
def test_a_categorical_split_may_set_only_the_missing_values_apart(form):
    nodes = [(-1, 0, np.nan, 1, 0, {0: 0, 1: 0}), trees.leaf(0), trees.leaf(0)]
    tree = trees.build(trees.schema_of(0, "ab"), nodes)
    assert_array_equal(form(tree, np.array([[-1], [0], [1], [np.nan]])), [1, 1, 1, 2])


@pytest.mark.parametrize("form", [route.stops, on_cpu, in_jax])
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
    assert sum(array.nbytes for array in steps.steps(tree, np.dtype(np.float32))) < 10 * count


@pytest.mark.slow
def test_small_tables_are_predicted_without_importing_numba():
    program = f"""
import sys
from jaxtree._predict import batch
from tests import random_trees as trees
schema = trees.schema_of(2)
batch.apply(trees.random_tree(0, schema), trees.random_rows(0, schema, {batch.SMALL_TABLE_ROWS}))
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
