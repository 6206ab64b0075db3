"""Several devices, and several processes, grow the tree of one."""

import pickle
import re
import sys

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from examples.two_processes import launch
from jaxtree import C45Classifier, DecisionTreeClassifier
from jaxtree._predict import batch
from tests.forms import assert_identical
from tests.grow.jax_backend import process
from tests.tables import MIXED, make_table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("count", [2, 3, 4])
def test_any_number_of_devices_grows_the_tree_of_one(count):
    """Three columns leave the fourth device without any."""
    table = make_table(0, 2100, ("normal", 7, "rounded"), missing=0.1, weights="fractional")
    model, devices = DecisionTreeClassifier(max_depth=4), jax.devices("cpu")
    expected = model.set_params(device=devices[0]).fit(*table).tree_
    assert_identical(model.set_params(device=devices[:count]).fit(*table).tree_, expected)


def test_devices_share_the_fractional_rows_of_c45():
    table = make_table(0, 300, MIXED, 3, missing=0.2)
    expected = C45Classifier().fit(*table).tree_
    assert_identical(C45Classifier(device=jax.devices("cpu")[:2]).fit(*table).tree_, expected)


@pytest.mark.parametrize("pruning", ["pessimistic", "pre", "reduced_error", "cv"])
def test_pruning_leaves_a_table_on_its_devices(pruning, monkeypatch):
    X, y, _ = make_table(0, 200, ("normal",) * 4, missing=0.1, dtype=np.float32)
    y = np.where(X[:, 0] > 0, 2, y)
    model = C45Classifier(pruning=pruning, cv=2, max_depth=4)
    expected = model.fit(X, y).tree_
    mesh = jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[:2])
    sharded = jax.device_put(X, NamedSharding(mesh, PartitionSpec("axis")))
    value = type(sharded)._value

    def guarded(array):
        assert array.shape != X.shape, "the table went to the host"
        return value.fget(array)

    monkeypatch.setattr(type(sharded), "_value", property(guarded))
    monkeypatch.setattr(batch, "SMALL_TABLE_ROWS", 0)
    assert_identical(model.fit(sharded, y).tree_, expected)
    with pytest.raises(AssertionError, match="to the host"):
        np.asarray(sharded)


@pytest.mark.parametrize("spec", [("axis",), (None, "axis"), ()], ids=["rows", "columns", "copies"])
def test_a_table_may_be_sharded_in_any_way(spec):
    X, y, _ = make_table(0, 200, ("normal",) * 4, dtype=np.float32)
    mesh = jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[:2])
    sharded = jax.device_put(X, NamedSharding(mesh, PartitionSpec(*spec)))
    labels = jax.device_put(y, NamedSharding(mesh, PartitionSpec("axis")))
    expected = DecisionTreeClassifier().fit(X, y).tree_
    assert_identical(DecisionTreeClassifier().fit(sharded, labels).tree_, expected)


@pytest.fixture
def run(tmp_path, monkeypatch, request):
    """Play a scene of `process` in two processes, and return their exit codes."""
    monkeypatch.chdir(request.config.rootpath)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", jax.config.jax_compilation_cache_dir)
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def play(scene):
        processes = launch(sys.executable, "-m", process.__name__, scene, str(tmp_path))
        try:
            return [one.wait(timeout=300) for one in processes]
        finally:
            for one in processes:
                one.kill()

    return play


def test_two_processes_grow_the_tree_of_one(run, tmp_path):
    assert run("fit") == [0, 0]
    for name, (model, table) in process.cases().items():
        expected = model.fit(*table)
        for number in range(2):
            shared, predicted = pickle.loads((tmp_path / f"{name}-{number}").read_bytes())
            assert_identical(shared.tree_, expected.tree_)
            np.testing.assert_array_equal(predicted, expected.predict(table[0]))


def test_bad_input_in_one_process_is_an_error_in_both(run, tmp_path):
    assert all(run("bad_input"))
    first, second = ((tmp_path / f"errors-{number}").read_text().splitlines() for number in (0, 1))
    assert first[:3] == second[:3]
    assert "differ in max_depth" in first[0]
    assert "differ in y" in first[1]
    assert "NaN or another missing value, first in row 2099" in first[2]
    assert "Process 1 cannot take part" in first[3] and "n_jobs" in first[3]
    assert "n_jobs" in second[3]


def test_a_lost_process_ends_the_other_with_an_error_that_tells_of_it(run, tmp_path):
    survivor, lost = run("lose_one")
    assert lost == process.LOST and survivor != 0
    assert (tmp_path / "growing-0").exists() and not (tmp_path / "fitted-0").exists()
    # Whichever notices first: the collective, or the coordinator.
    causes = "Connection (closed|reset) by peer|stopped sending heartbeats"
    assert re.search(causes, (tmp_path / "stderr-0").read_text())
