"""A forest's batches on a device: their programs, their waits and their memory."""

from unittest.mock import patch

import jax
import pytest
from sklearn.base import clone

from benchmarks.recording import as_on_a_gpu, recorded
from jaxtree import RandomForestClassifier
from jaxtree._grow import estimates, forest, placement
from jaxtree._grow.jax_backend import capacities, opening, programs
from tests.forests.helpers import assert_same_forest
from tests.grow.jax_backend.test_memory import peak_bytes
from tests.support.tables import make_table

pytestmark = pytest.mark.slow

DEPTH = 7
X, y, _ = make_table(0, 4000, ("normal",) * 4, dtype="float32")
# A batch holds twelve of these samples, and a usual step the large nodes of only one.
SMALL_GPU = capacities.GPU._replace(batch_entries=1 << 15, step_bytes=100_000)


def model(n_trees, **parameters):
    place = {"backend": "jax", "device": jax.devices()[0]} | parameters
    return RandomForestClassifier(n_trees, max_depth=DEPTH, random_state=0, **place)


def on_the_core(fitted):
    return clone(fitted).set_params(backend="native", device="cpu").fit(X, y)


@pytest.fixture
def batches():
    """The size of each batch that has grown."""
    sizes, grow = [], forest.grow_unassembled

    def growing(table, roots):
        sizes.append(len(roots))
        return grow(table, roots)

    with (
        patch.object(capacities, "GPU", SMALL_GPU),
        as_on_a_gpu(),
        patch.object(forest, "grow_unassembled", growing),
    ):
        yield sizes


def test_batches_of_any_size_share_their_programs_and_wait_as_one_tree_does(batches):
    with recorded() as recording:
        fitted = model(25).fit(X, y)
    assert len(batches) == 3 and batches[0] > 10 > batches[-1]
    kernels = [program.name for program in recording.programs]
    assert len(kernels) <= 20 and kernels.count("count") == kernels.count("start_entries") == 1
    assert recording.steps == 3 * DEPTH and recording.most_waits_in_a_step == 3
    assert_same_forest(fitted, on_the_core(fitted))


def test_a_batch_takes_no_more_than_was_checked_and_shrinks_to_the_free_memory(batches):
    with patch.object(opening, "check_free") as check:
        peak = peak_bytes(lambda: model(12).fit(X, y))[jax.devices()[0]]
    needed = check.call_args.args[1]
    assert 0 < peak <= needed
    full, batches[:] = batches[0], []
    stats = {"bytes_limit": needed - 1}
    with patch.object(type(jax.devices()[0]), "memory_stats", lambda _: stats):
        fitted = model(12).fit(X, y)
    assert 1 < batches[0] < full
    assert_same_forest(fitted, on_the_core(fitted))


def test_where_an_unnamed_gpu_fails_in_a_later_batch_the_cpu_grows_the_rest(batches, monkeypatch):
    run = programs.Programs.run

    def running(own, planned):
        if len(batches) > 1:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED")
        return run(own, planned)

    monkeypatch.setattr(programs.Programs, "run", running)
    monkeypatch.setattr(placement, "default_gpu", lambda: jax.devices()[0])
    monkeypatch.setattr(estimates, "CORE_CELL_SECONDS", 1.0)
    fitted = model(25, backend="auto", device=None).fit(X, y)
    assert sum(batches) - batches[1] == 25
    assert_same_forest(fitted, on_the_core(fitted))
