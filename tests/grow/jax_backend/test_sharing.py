"""Several devices, and several processes, grow the tree of one."""

import pickle
import re
import sys

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from examples.two_processes import launch
from jaxtree import C45Classifier
from jaxtree._grow.jax_backend.programs import Programs
from jaxtree._predict import placement
from tests.grow.jax_backend import process
from tests.support.forms import assert_identical
from tests.support.tables import make_table

pytestmark = pytest.mark.slow


def gappy_table():
    """Its fits by C4.5 on two devices share their programs."""
    X, y, _ = make_table(0, 200, ("normal",) * 4, missing=0.1, dtype=np.float32)
    return X, np.where(X[:, 0] > 0, 2, y)


def on_two_devices(array, *spec):
    mesh = jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[:2])
    return jax.device_put(array, NamedSharding(mesh, PartitionSpec(*spec)))


def test_devices_share_the_fractional_rows_of_c45():
    expected = C45Classifier().fit(*gappy_table()).tree_
    shared = C45Classifier(device=jax.devices("cpu")[:2]).fit(*gappy_table())
    assert_identical(shared.tree_, expected)


def test_what_a_shard_allocates_lies_on_its_own_device_from_the_start(monkeypatch):
    run, homes = Programs.run, set()

    def run_and_look(programs, planned):
        results = run(programs, planned)
        homes.update((programs.device, *array.devices()) for array in jax.tree.leaves(results))
        return results

    monkeypatch.setattr(Programs, "run", run_and_look)
    devices = jax.devices("cpu")[:2]
    C45Classifier(device=devices, max_depth=1).fit(*gappy_table())
    assert homes == {(device, device) for device in devices}


@pytest.mark.parametrize("pruning", ["pessimistic", "pre", "reduced_error", "cv"])
def test_pruning_leaves_a_table_on_its_devices(pruning, monkeypatch):
    X, y = gappy_table()
    model = C45Classifier(pruning=pruning, cv=2, max_depth=4)
    expected = model.fit(X, y).tree_
    sharded = on_two_devices(X, "axis")
    value = type(sharded)._value

    def guarded(array):
        assert array.shape != X.shape, "the table went to the host"
        return value.fget(array)

    monkeypatch.setattr(type(sharded), "_value", property(guarded))
    monkeypatch.setattr(placement, "SMALL_TABLE_ROWS", 0)
    assert_identical(model.fit(sharded, y).tree_, expected)
    with pytest.raises(AssertionError, match="to the host"):
        np.asarray(sharded)


@pytest.mark.parametrize("spec", [("axis",), (None, "axis"), ()], ids=["rows", "columns", "copies"])
def test_a_table_may_be_sharded_in_any_way(spec):
    X, y = gappy_table()
    shared = C45Classifier().fit(on_two_devices(X, *spec), on_two_devices(y, "axis"))
    assert_identical(shared.tree_, C45Classifier().fit(X, y).tree_)


@pytest.fixture(scope="module")
def played(tmp_path_factory, pytestconfig):
    """The folder that two processes have played `process` in, and their exit codes."""
    folder = tmp_path_factory.mktemp("processes")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(pytestconfig.rootpath)
        patch.setenv("JAX_COMPILATION_CACHE_DIR", jax.config.jax_compilation_cache_dir)
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        processes = launch(sys.executable, "-m", process.__name__, str(folder))
    try:
        return folder, [one.wait(timeout=900) for one in processes]
    finally:
        for one in processes:
            one.kill()


def test_two_processes_of_two_devices_each_grow_the_tree_of_one(played):
    folder, _ = played
    for name, (model, table) in process.cases().items():
        expected = model.fit(*table)
        for number in range(2):
            shared, predicted = pickle.loads((folder / f"{name}-{number}").read_bytes())
            assert_identical(shared.tree_, expected.tree_)
            np.testing.assert_array_equal(predicted, expected.predict(table[0]))


def test_bad_input_in_one_process_is_an_error_in_both(played):
    folder, _ = played
    first, second = ((folder / f"errors-{number}").read_text().splitlines() for number in (0, 1))
    assert first[:3] == second[:3]
    assert "differ in max_depth" in first[0]
    assert "differ in y" in first[1]
    assert "NaN or another missing value, first in row 2099" in first[2]
    assert "Process 1 cannot take part" in first[3] and "n_jobs" in first[3]
    assert "n_jobs" in second[3]


def test_a_lost_process_ends_the_other_with_an_error_that_tells_of_it(played):
    folder, (survivor, lost) = played
    assert lost == process.LOST and survivor != 0
    assert (folder / "growing-0").exists() and not (folder / "fitted-0").exists()
    # Whichever notices first: the collective, or the coordinator.
    causes = "Connection (closed|reset) by peer|stopped sending heartbeats"
    assert re.search(causes, (folder / "stderr-0").read_text())
