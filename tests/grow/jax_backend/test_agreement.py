"""The JAX back end grows the Numba back end's trees, and its programs are fit for a GPU."""

from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import subjaxprs
from scipy import sparse
from sklearn.base import clone

from benchmarks.recording import recorded
from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._grow.jax_backend import capacities, shard, tallies
from tests.forms import assert_identical
from tests.tables import MIXED, NUMBERS, make_table

pytestmark = pytest.mark.slow

# Enough rows for histograms, and enough levels for small nodes.
ROWS, DEPTH = 2100, 7
CASES = {
    "cart": (DecisionTreeClassifier(min_samples_leaf=3), {"target": 3, "weights": "whole"}),
    "regressor": (DecisionTreeRegressor(), {"target": "real", "weights": "fractional"}),
    "many classes": (DecisionTreeClassifier(), {"target": 60, "dtype": np.float32}),
    "random": (DecisionTreeClassifier(splitter="random"), {"target": 3, "weights": "whole"}),
    "id3": (ID3Classifier(), {"weights": "fractional", "dtype": np.float32}),
    "c45": (C45Classifier(), {"target": 3, "weights": "whole"}),
}
# So small that a node spans tiles, a level spans pages and steps, and a long run is scored in chunks.
TINY = capacities.Tuning(1 << 9, 1 << 9, 1 << 8, 1, 1 << 13, 2, 2)


def on_both(model, table):
    """The JAX back end's tree, and the Numba back end's."""
    expected = clone(model).set_params(backend="numba", device="cpu").fit(*table).tree_
    return clone(model).set_params(backend="jax", device=jax.devices()[0]).fit(*table).tree_, expected


def case(name):
    model, options = CASES[name]
    table = make_table(0, ROWS, MIXED, missing=0.1, **options)
    return clone(model).set_params(max_depth=DEPTH), table


@pytest.fixture(scope="module", params=CASES)
def fits(request):
    with recorded() as recording:
        return *on_both(*case(request.param)), recording


def test_both_back_ends_grow_the_identical_tree(fits):
    assert_identical(*fits[:2])


def primitives(jaxpr):
    inner = (primitives(each) for each in subjaxprs(jaxpr))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*inner)


def unfit_for_a_gpu(traced):
    """`scan` has a fixed length; `while` waits for the host on every turn."""
    with jax.enable_x64(True):
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    return "callback" in text or "while" in primitives(traced.jaxpr.jaxpr)


def test_every_kernel_lowers_for_cuda_with_no_callback_and_no_open_ended_loop(fits):
    programs = {program.name: program for program in fits[2].calls}
    assert {"route_and_measure", "move", "tally"} <= programs.keys()
    assert {"scan", "try_cuts"} & programs.keys()
    for name, program in programs.items():
        assert not unfit_for_a_gpu(program.trace(None)), name


def test_that_check_finds_a_loop():
    loop = jax.jit(lambda n: jax.jit(jax.lax.fori_loop, static_argnums=2)(0, n, jnp.add, n))
    assert unfit_for_a_gpu(loop.trace(3))


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_the_size_of_tiles_changes_nothing(name):
    with (
        patch.multiple(capacities, CPU=TINY, GPU=TINY, MIN_ROWS=1, MIN_BLENDING_ENTRIES=1),
        patch.object(capacities, "BLENDING_ROOM", 1),
        patch.object(shard, "PIECE_BYTES", 1 << 14),
        patch.object(tallies, "TALLIES", 1),
        recorded() as recording,
    ):
        assert_identical(*on_both(*case(name)))
    names = [program.name for program in recording.calls]
    assert names.count("store_rows") > 1 and names.count("move") > 4 * DEPTH
    assert ("lengthen" if name == "c45" else "collect") in names


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_the_impurity_of_three_outputs_is_identical_too(criterion):
    X, y, weights = make_table(0, 300, NUMBERS, "real", outputs=3, weights="whole")
    model = DecisionTreeRegressor(criterion=criterion, max_depth=DEPTH)
    assert_identical(*on_both(model, (X, np.exp(y), weights)))


def test_folds_with_repeated_rows_grow_together_as_on_the_cpu():
    model, table = case("cart")
    rows = np.random.default_rng(0).integers(0, ROWS, (2, ROWS // 2))
    splits = [(train, np.setdiff1d(np.arange(ROWS), train)) for train in rows]
    assert_identical(*on_both(model.set_params(pruning="cv", cv=splits), table))


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(sparse.csr_array, id="sparse"),
        pytest.param(np.asfortranarray, id="by columns"),
        pytest.param(jnp.asarray, id="on the device"),
    ],
)
def test_a_table_in_another_form_gives_the_same_tree(form):
    X, y, _ = make_table(0, ROWS, NUMBERS, dtype=np.float32)
    model = DecisionTreeClassifier(max_depth=DEPTH)
    assert_identical(on_both(model, (form(X), y))[0], model.fit(X, y).tree_)


def test_a_gap_that_the_sample_misses_is_found(monkeypatch):
    monkeypatch.setattr("jaxtree._grow.jax_backend.table._sampled_gaps", lambda X: X[0] > np.inf)
    assert_identical(*on_both(*case("c45")))


def test_a_mesh_and_strict_settings_of_the_caller_change_nothing():
    table = make_table(0, ROWS, NUMBERS, dtype=np.float32)
    model = DecisionTreeClassifier(max_depth=DEPTH, backend="jax")
    expected = model.fit(*table).tree_
    mesh = jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[:2])
    with jax.set_mesh(mesh), jax.numpy_rank_promotion("raise"):
        assert_identical(model.fit(*table).tree_, expected)
        assert_identical(model.set_params(backend="auto").fit(*table).tree_, expected)


def test_extreme_values_are_parted_as_on_the_cpu():
    values = [-np.inf, -3e38, -1e-45, -0.0, 0.0, 1e-45, 2e-45, 1, np.nextafter(np.float32(1), 2), np.inf]
    rng = np.random.default_rng(0)
    X = rng.choice(np.array(values, np.float32), (ROWS, len(NUMBERS)))
    assert_identical(*on_both(DecisionTreeClassifier(), (X, rng.integers(0, 2, ROWS))))
