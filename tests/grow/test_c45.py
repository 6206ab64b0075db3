"""C45Classifier against Weka's J48, and against a plain J48 on random tables."""

import pickle
import tracemalloc
from dataclasses import replace

import jax
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from jaxtree import C45Classifier
from jaxtree._data.reading import read_training
from jaxtree._data.sparse import SparseMatrix
from jaxtree._prune.pessimistic import prune_pessimistic
from jaxtree._prune.raising import prune_with_raising
from tests.support.nested import assert_j48_tree, nested
from tests.support.plain_j48 import PlainJ48
from tests.support.reference import CLASSIFICATION, load_reference
from tests.support.tables import make_table

VARIANTS = {
    "j48": {},
    "j48_no_raising": {"subtree_raising": False},
    "j48_unpruned": {"pruning": None},
}
COLUMNS = (3, "rounded", 7, "coarse", 20, 2)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", CLASSIFICATION)
def test_tree_predictions_and_probabilities_are_wekas(name, variant):
    X, y, facts = load_reference(name)
    weka = facts["expected"][variant]
    model = C45Classifier(**VARIANTS[variant]).fit(X, y)

    # Of 0.833335 and 0.833336 in `segment`, J48 takes the earlier row's and we take the larger.
    assert_j48_tree(model, weka["tree"], apart=1e-6 if name == "segment" else 0)
    assert_array_equal(model.predict(X), model.classes_[weka["predictions"]])
    on_host, jitted = model.predict_proba(X), None
    for row, expected in weka.get("missing_row_probabilities", {}).items():
        if jitted is None:
            predict = jax.jit(lambda tree, x: tree.predict_proba(x))
            jitted = np.asarray(predict(model.to_jax(), model.encode(X)))
        assert_allclose(on_host[int(row)], expected, atol=1e-9)
        assert_allclose(jitted[int(row)], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["vote", "credit_g", "labor", "penguins", "pima_diabetes"])
def test_cross_validated_accuracy_is_wekas(name):
    X, y, facts = load_reference(name)
    predicted = cross_val_predict(C45Classifier(), X, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    assert np.mean(predicted == y) == pytest.approx(facts["expected"]["j48_cv5_accuracy"])


@pytest.mark.parametrize("name", ["glass", "labor", "vote", "watermelon3"])
def test_the_plain_j48_of_these_tests_grows_wekas_trees(name):
    X, y, facts = load_reference(name)
    assert _flat(PlainJ48(X, y).fit().nested()) == pytest.approx(
        _flat(facts["expected"]["j48"]["tree"]), abs=1e-9
    )


def _flat(tree, at=""):
    if not isinstance(tree, dict):
        return {at: tree}
    return {path: v for key in tree for path, v in _flat(tree[key], f"{at}/{key}").items()}


def _on_device(X):
    with jax.enable_x64(True):
        return jax.device_put(X)


def _random_table(seed):
    missing, weights = (0, 0.01, 0.1, 0.4)[seed % 4], (None, None, "fractional")[seed % 3]
    return make_table(seed, 100, COLUMNS, 3, missing=missing, weights=weights)


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_give_the_plain_j48s_tree_and_probabilities(seed):
    X, y, weights = _random_table(seed)
    plain = PlainJ48(X, y, weights).fit()
    model = C45Classifier().fit(X, y, weights)
    assert_j48_tree(model, plain.nested())
    assert_allclose(
        model.predict_proba(X), [plain.proportions(i) for i in range(len(y))], atol=1e-6
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_give_the_plain_j48s_tree_without_raising(seed):
    X, y, weights = _random_table(seed)
    model = C45Classifier(pruning=None).fit(X, y, weights)
    plain = PlainJ48(X, y, weights).fit(prune=False)
    assert_j48_tree(model, plain.nested())
    plain.prune(plain.root, raising=False)
    assert_j48_tree(model.prune("pessimistic"), plain.nested())


@pytest.mark.parametrize("form", ["columns", "sparse", "devices"])
def test_raising_reads_a_table_in_any_form(form):
    X, y, _ = make_table(0, 600, ("constant", "zeros", "coarse", "rounded"), 3, missing=0.02)
    X = X.astype(np.float32)
    tree, data = C45Classifier(pruning=None).fit(X, y).tree_, read_training(X, y, classify=True)
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], "rows")
    matrix = {
        "columns": np.asfortranarray(X),
        "sparse": SparseMatrix.from_scipy(sparse.csr_array(X)),
        "devices": jax.device_put(X, jax.NamedSharding(mesh, jax.P("rows"))),
    }[form]
    pruned = prune_with_raising(tree, replace(data, matrix=matrix), 0.25)
    expected = prune_with_raising(tree, data, 0.25)
    assert expected.n_leaves != prune_pessimistic(tree, 0.25).n_leaves
    assert_array_equal(pruned._raw, expected._raw)


def test_every_statistic_of_a_raised_tree_is_that_of_the_rows_that_reach_it():
    X, y, weights = make_table(3, 600, COLUMNS, 3, weights="whole")
    model = C45Classifier().fit(X, y, weights)
    tree, reaches = model.tree_, model.decision_path(X).toarray().T
    assert tree.n_leaves != C45Classifier(subtree_raising=False).fit(X, y, weights).get_n_leaves()

    by_class = reaches @ (np.eye(3)[y] * weights[:, None])
    shares = by_class / by_class.sum(1, keepdims=True)
    assert_array_equal(tree.n_node_samples, reaches @ (weights > 0).astype(int))
    assert_array_equal(tree._counts[:, 0], reaches @ (np.eye(3)[y] * (weights > 0)[:, None]))
    assert_allclose(tree.weighted_n_node_samples, by_class.sum(1))
    assert_allclose(tree.value[:, 0], shares)
    assert_allclose(tree.impurity, -(shares * np.log2(shares + (shares == 0))).sum(1), atol=1e-12)
    assert (tree.feature[model.apply(X[weights > 0])] < 0).all()


def _table(text):
    """Lines of `count values... class`, with a letter for each value."""
    lines = [line.split() for line in text.strip().splitlines()]
    rows = [cells for count, *cells in lines for _ in range(int(count))]
    X = pd.DataFrame([row[:-1] for row in rows]).add_prefix("x")
    return X, np.array([row[-1] for row in rows])


def test_a_many_valued_column_is_left_out_of_the_average_gain():
    # x0 has the larger gain and x1 the larger ratio; x1 passes the filter only if x0 is not in it.
    X, y = _table("2 a p yes \n 2 b p yes \n 2 c p yes \n 2 d p no \n 2 e q no \n 2 f q no")
    assert nested(C45Classifier(pruning=None).fit(X, y))["feature"] == "x1"
    twice = pd.concat([X, X]), np.tile(y, 2)
    assert nested(C45Classifier(pruning=None).fit(*twice))["feature"] == "x0"


def test_a_table_of_only_many_valued_columns_is_still_split():
    X, y = _table("2 a yes \n 2 b yes \n 2 c no \n 2 d no")
    assert C45Classifier(pruning=None).fit(X, y).get_n_leaves() == 4
    assert C45Classifier(pruning=None).fit(X.assign(constant=1.0), y).get_n_leaves() == 1


def test_a_split_without_gain_counts_in_the_average_gain():
    # x1, which has the best ratio, passes the filter only once two useless columns lower it.
    X, y = _table("4 a p yes \n 4 b p yes \n 4 c p yes \n 4 d p no \n 4 e q no \n 4 f q no")
    assert nested(C45Classifier(pruning=None).fit(X, y))["feature"] == "x0"
    X["x2"] = X["x3"] = ["u", "v"] * 12
    assert nested(C45Classifier(pruning=None).fit(X, y))["feature"] == "x1"


def test_a_value_within_the_tolerance_of_the_threshold_goes_left():
    model = C45Classifier().fit([[1.0]] * 5 + [[2.0]] * 5, ["left"] * 5 + ["right"] * 5)
    assert list(model.predict([[1.0], [1 + 9e-7], [1 + 11e-7]])) == ["left", "left", "right"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "printed", ["0.6", "75", "0", "-3", "1235.56", "1234567.86", "0.123456789012345", "1e+300"]
)
def test_a_threshold_prints_as_the_tables_own_value(printed):
    model = C45Classifier().fit([[float(printed)]] * 5 + [[1e308]] * 5, [0] * 5 + [1] * 5)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert f"x0 <= {printed}:" in each.to_text()
        assert f"x0 > {printed} " in each.to_dot(feature_names=["x0"]).replace(",", "")
        assert each.rules().to_dict()["conditions"][0] == f"x0 <= {printed}"


@pytest.mark.parametrize("fitted_as", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0.1, 0.7, 75.3, 75.7, 1235.56, 1235.57, -1235.57, 1e-7, 3e-7])
def test_the_printed_value_goes_left_in_either_float_and_every_export(value, fitted_as):
    X = np.repeat([value, value + abs(value)], 5)[:, None]
    y = np.repeat([0, 1], 5)
    model = C45Classifier().fit(X.astype(fitted_as), y)
    assert f"x0 <= {value}:" in model.to_text()
    onnx = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    for rows in (X, X.astype(np.float32)):
        assert_array_equal(model.predict(rows), y)
        assert_array_equal(model.to_jax().apply(rows), y + 1)
        assert_array_equal(model.to_sklearn().predict(rows), y)
        assert_array_equal(onnx.run(None, {"X": rows.astype(float)})[0], y)
        assert_array_equal(model.rules()[0].matches(rows), y == 0)


def test_no_value_of_the_table_changes_sides_for_the_sake_of_float32():
    # In float32 both 2^24 + 3 and 2^24 + 4 are the latter.
    X = 2.0**24 + np.repeat([3, 4, 100], 5)[:, None]
    y = np.repeat([0, 1, 1], 5)
    assert_array_equal(C45Classifier().fit(X, y).predict(X), y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("form", "backend"),
    [(np.asarray, "auto"), (sparse.csr_array, "auto"), (np.asarray, "jax"), (_on_device, "auto")],
)
def test_sizes_in_metres_give_the_tree_of_nanometres(form, backend):
    rng = np.random.default_rng(0)
    # The second column keeps its tolerance, which hides the small step that marks the noise.
    sizes, noise = rng.integers(60, size=300), rng.random(300) < 0.1
    other = rng.integers(200, size=300) + 1e-7 * noise
    y = (sizes // 15 + (other > 150)) % 2 ^ noise
    sizes = np.where(rng.random(300) < 0.05, np.nan, sizes)
    expected = C45Classifier().fit(np.c_[sizes, other], y).tree_
    model = C45Classifier(backend=backend).fit(form(np.c_[sizes / 1e9, other]), y)
    assert expected.n_leaves > 5
    assert_array_equal(model.tree_.feature, expected.feature)
    assert_array_equal(model.tree_._raw, expected._raw)
    on_sizes = expected.feature == 0
    assert_allclose(model.tree_.threshold[on_sizes], expected.threshold[on_sizes] / 1e9, 1e-6)
    on_other = expected.feature == 1
    assert_array_equal(model.tree_.threshold[on_other], expected.threshold[on_other])


@pytest.mark.parametrize("subtree_under", ["a", "z"])
def test_of_equally_heavy_children_the_last_is_the_one_raised(subtree_under):
    X, y = _table("3 subtree p no \n 5 subtree p yes \n 4 subtree q no \n 12 leaf p yes")
    X["x0"] = X["x0"].replace({"subtree": subtree_under, "leaf": "m"})
    assert nested(C45Classifier(pruning=None).fit(X, y))["feature"] == "x0"
    model = C45Classifier().fit(X, y)
    assert (nested(model).get("feature") == "x1") == (subtree_under == "z")
    assert_j48_tree(model, PlainJ48(X, y).fit().nested())


def test_raising_gives_a_leaf_to_a_category_that_the_subtree_had_not_seen():
    X, y = _table("2 a p no \n 5 a q no \n 7 a q yes \n 5 b q yes \n 1 b r yes")
    grown = nested(C45Classifier(pruning=None).fit(X, y))
    assert list(grown["children"]["a"]["children"]) == ["p", "q"]
    model = C45Classifier().fit(X, y)
    assert list(nested(model)["children"]) == ["p", "q", "r"]
    assert_j48_tree(model, PlainJ48(X, y).fit().nested())


def test_raising_takes_bounded_memory_when_rows_multiply_over_many_categories():
    rng = np.random.default_rng(0)
    rows, categories = 40_000, 10_000
    code = rng.permutation(np.arange(rows) % categories)
    side = rng.integers(2, size=rows)
    y = (code % 2) ^ (rng.random(rows) < 0.02)
    X = np.column_stack([code, side]).astype(float)
    X[np.argsort(code, kind="stable")[np.arange(rows) % 4 < 2], 0] = np.nan
    tree = C45Classifier(pruning=None, max_depth=1, categorical_features=[0]).fit(X, y).tree_
    data = read_training(X, y, classify=True, categorical_features=[0])
    assert tree.n_leaves == categories

    # Compiling takes memory too.
    prune_with_raising(tree, data, 0.25)
    tracemalloc.start()
    pruned = prune_with_raising(tree, data, 0.25)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The 20,000 rows without a category are in 200 million parts.
    assert peak < 50e6
    assert pruned.weighted_n_node_samples[pruned.feature < 0].sum() == pytest.approx(rows)
