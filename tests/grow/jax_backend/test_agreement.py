"""The JAX back end grows the native core's trees, and its programs are fit for a GPU.

`tests/released` holds the native core to the release, so these hold the JAX back end to it too.
"""

from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import subjaxprs
from scipy import sparse
from sklearn.base import clone

from benchmarks.recording import recorded
from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow.jax_backend import capacities, programs, shard, tallies
from tests.grow.jax_backend.released import C45, KINDS, MIXED, PLAIN, on_jax, on_native
from tests.released import cases
from tests.support.forms import assert_identical
from tests.support.tables import NUMBERS, make_table

pytestmark = pytest.mark.slow

# These need few programs beyond those of KINDS.
PLAIN_OPTIONS = ("unlimited", "split", "leaves", "drawn", "monotonic", "pre", "reduced_error")
QUICK = [*KINDS, *(f"plain-gini-{option}" for option in PLAIN_OPTIONS)]
# So small that a node spans tiles, a level spans pages and steps, and a run is scored in chunks.
TINY = capacities.Tuning(1 << 10, 1 << 10, 1 << 9, 1, 1 << 13, 2, 2, 1 << 14, 2)


def pytest_generate_tests(metafunc):
    if "released" in metafunc.fixturenames:
        thorough = metafunc.config.getoption("thorough")
        metafunc.parametrize("released", cases.CASES if thorough else QUICK)


def on_both(model, table):
    """The JAX back end's tree, and the native core's."""
    choices = {"backend": "jax", "device": jax.devices()[0]}, {"backend": "native", "device": "cpu"}
    return [clone(model).set_params(**choice).fit(*table).tree_ for choice in choices]


def test_both_back_ends_grow_the_identical_tree(released):
    assert_identical(on_jax(released), on_native(released))


@pytest.mark.parametrize(
    "parameters",
    [
        {"splitter": "random", "random_state": 0},
        {"multiway": True, "max_depth": 3},
        {"min_samples_category": 30},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_other_kinds_of_split_are_identical_too(parameters):
    assert_identical(on_jax(MIXED, **parameters), on_native(MIXED, **parameters))


def primitives(jaxpr):
    inner = (primitives(each) for each in subjaxprs(jaxpr))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*inner)


def unfit_for_a_gpu(traced):
    """`scan` has a fixed length; `while` waits for the host on every turn."""
    with jax.enable_x64(True):
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    return "callback" in text or "while" in primitives(traced.jaxpr.jaxpr)


def test_every_kernel_lowers_for_cuda_with_no_callback_and_no_open_ended_loop():
    with recorded() as recording:
        for name in KINDS:
            on_jax(name, max_depth=3)
        on_jax(MIXED, splitter="random", max_depth=1)
    programs = {program.name: program for program in recording.calls}
    assert {"bound", "scan", "move", "tally", "copy", "try_cuts"} <= programs.keys()
    for name, program in programs.items():
        assert not unfit_for_a_gpu(program.trace(None)), name


def test_that_check_finds_a_loop():
    loop = jax.jit(lambda n: jax.jit(jax.lax.fori_loop, static_argnums=2)(0, n, jnp.add, n))
    assert unfit_for_a_gpu(loop.trace(3))


@pytest.mark.parametrize(("name", "overflow"), [(MIXED, "collect"), (C45, "lengthen")])
def test_the_size_of_tiles_changes_nothing(name, overflow):
    with (
        patch.multiple(capacities, CPU=TINY, GPU=TINY, MIN_ROWS=1, MIN_BLENDING_ENTRIES=1),
        patch.object(capacities, "BLENDING_ROOM", 1),
        patch.object(shard, "PIECE_BYTES", 1 << 14),
        patch.object(tallies, "TALLIES", 1),
        recorded() as recording,
    ):
        assert_identical(on_jax(name, max_depth=5), on_native(name, max_depth=5))
    names = [program.name for program in recording.calls]
    assert names.count("store_rows") > 1 and names.count("move") > 2 * 5 and overflow in names


def test_the_impurity_of_three_poisson_outputs_is_identical_under_xlas_optimiser(monkeypatch):
    # The tests' own flags may turn it off.
    options = {"xla_backend_optimization_level": 3}
    monkeypatch.setitem(programs.COMPILER_OPTIONS, "cpu", options)
    X, y, weights = make_table(0, 300, NUMBERS, "real", outputs=3, weights="whole")
    model = DecisionTreeRegressor(criterion="poisson", max_depth=7)
    assert_identical(*on_both(model, (X, np.exp(y), weights)))


@pytest.mark.slow
@pytest.mark.parametrize("n_devices", [1, 2])
def test_large_nodes_that_count_only_their_drawn_columns_split_as_on_the_core(n_devices):
    X, y, _ = make_table(0, 2500, (4, *NUMBERS), "real", missing=0.1)
    signs = [0, 1, -1] + [0] * (len(NUMBERS) - 2)
    model = DecisionTreeRegressor(max_depth=5, max_features=2, monotonic_cst=signs, random_state=0)
    expected = model.fit(X, y).tree_
    model.set_params(backend="jax", device=jax.devices("cpu")[:n_devices])
    assert_identical(model.fit(X, y).tree_, expected)


def test_folds_with_repeated_rows_grow_together_as_on_the_cpu():
    rows = np.random.default_rng(0).integers(0, cases.BINNED, (2, cases.BINNED // 2))
    splits = [(train, np.setdiff1d(np.arange(cases.BINNED), train)) for train in rows]
    pruned = {"pruning": "cv", "cv": splits, "max_depth": 6}
    assert_identical(on_jax(PLAIN, **pruned), on_native(PLAIN, **pruned))


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(sparse.csr_array, id="sparse"),
        pytest.param(np.asfortranarray, id="by columns"),
        pytest.param(jnp.asarray, id="on the device"),
    ],
)
def test_a_table_in_another_form_gives_the_same_tree(form):
    X, y, _ = cases.table("plain")
    model = clone(cases.CASES[PLAIN].estimator).set_params(backend="jax", device=jax.devices()[0])
    assert_identical(model.fit(form(X), y).tree_, on_native(PLAIN))


def test_a_gap_that_the_sample_misses_is_found(monkeypatch):
    monkeypatch.setattr("jaxtree._grow.jax_backend.opening._sampled_gaps", lambda X: X[0] > np.inf)
    name = "small_mixed-C45Classifier-unlimited"
    assert_identical(on_jax(name), on_native(name))


def test_a_mesh_and_strict_settings_of_the_caller_change_nothing():
    expected = on_native(PLAIN)
    mesh = jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[:2])
    with jax.set_mesh(mesh), jax.numpy_rank_promotion("raise"):
        assert_identical(on_jax(PLAIN), expected)
        assert_identical(on_native(PLAIN), expected)


def test_extreme_values_are_parted_as_on_the_cpu():
    after_one = np.nextafter(np.float32(1), 2)
    values = [-np.inf, -3e38, -1e-45, -0.0, 0.0, 1e-45, 2e-45, 1, after_one, np.inf]
    rng, shape = np.random.default_rng(0), cases.table("plain").X.shape
    table = rng.choice(np.array(values, np.float32), shape), rng.integers(0, 2, shape[0])
    assert_identical(*on_both(DecisionTreeClassifier(max_depth=12), table))


@pytest.mark.parametrize("backend", ["native", "jax"])
def test_poisson_splits_off_a_light_row_with_a_large_count(backend):
    model = DecisionTreeRegressor(criterion="poisson", max_depth=1, backend=backend)
    model.fit([[0], [1], [2]], [1e-9, 1e-20, 1e4], [1e-12, 1e14, 1e-10])
    assert model.tree_.threshold[0] == 1.5
