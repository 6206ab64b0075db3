"""The estimators' own surface: parameters, fitted attributes, errors and warnings."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import jaxtree
from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._estimators.fitting import plan
from tests.forests.helpers import FORESTS

CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier]
ESTIMATORS = [*CLASSIFIERS, DecisionTreeRegressor]

CELLS = {"size": np.arange(24.0) % 4, "colour": ["red", "green", "blue"] * 8}
TABLE = pd.DataFrame(CELLS)
Y = ((TABLE["size"] > 1) | (TABLE["colour"] == "red")).to_numpy(int)
NUMBERS = np.random.default_rng(0).normal(size=(24, 2))


def test_the_public_names_are_the_estimators_and_four_functions():
    public = {name for name in vars(jaxtree) if not name.startswith("_")}
    functions = {"export_text", "feature_scores", "load", "plot_tree"}
    assert public == {kind.__name__ for kind in (*ESTIMATORS, *FORESTS)} | functions


@pytest.mark.slow
def test_importing_starts_no_device_and_needs_no_table_library():
    script = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None)\n"
        "import jaxtree, jax\n"
        # JAX refuses this once it has started a device.
        "jax.config.update('jax_num_cpu_devices', 3)\n"
        "model = jaxtree.ID3Classifier().fit([['a'], ['b']], ['x', 'y'])\n"
        "print(len(jax.devices('cpu')), *model.predict([['b']]))"
    )
    root = Path(__file__).parents[2]
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, text=True
    )
    assert result.stdout == "3 y\n", result.stderr


@pytest.mark.parametrize("x64", [False, True])
def test_fitting_and_predicting_leave_jax_and_the_environment_alone(x64):
    jax.devices()
    with jax.enable_x64(x64):
        before = dict(jax.config.values), dict(os.environ)
        DecisionTreeClassifier().fit(NUMBERS, Y).predict(NUMBERS)
        assert (dict(jax.config.values), dict(os.environ)) == before


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_model_predicts_the_same_from_any_table_library_and_column_order(kind):
    model = kind().fit(TABLE, Y)
    shuffled = TABLE[["colour", "size"]].assign(extra="ignored")
    recoded = TABLE.astype({"colour": pd.CategoricalDtype(["red", "pink", "green", "blue"])})
    for table in (shuffled, recoded, pl.DataFrame(CELLS), pa.table(CELLS), TABLE.values.tolist()):
        assert_array_equal(model.predict(table), Y)
    with pytest.raises(ValueError, match="'colour'"):
        model.predict(TABLE[["size"]])


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_text_labels_come_back_as_text_and_can_be_scored(wrap):
    words = np.array(["no", "yes"])[Y].tolist()
    model = DecisionTreeClassifier().fit(TABLE, wrap(words))
    assert model.predict(TABLE).tolist() == words
    assert model.score(TABLE, wrap(words)) == 1


def test_jax_input_gives_the_tree_of_numpy_input_and_numpy_results():
    X, weight = NUMBERS.astype(np.float32), np.arange(24, dtype=np.float32)
    expected = DecisionTreeClassifier(class_weight="balanced").fit(X, Y, weight)
    model = DecisionTreeClassifier(class_weight="balanced").fit(*map(jnp.asarray, (X, Y, weight)))
    assert_array_equal(model.tree_.threshold, expected.tree_.threshold)
    for method in (model.predict, model.predict_proba, model.apply):
        assert type(method(jnp.asarray(X))) is np.ndarray


def test_fitted_attributes_describe_the_table():
    model = DecisionTreeClassifier(max_features=0.5).fit(TABLE, Y)
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    assert model.is_categorical_.tolist() == [False, True]
    assert (model.n_features_in_, model.n_outputs_, model.n_classes_) == (2, 1, 2)
    assert model.max_features_ == 1
    model.fit(NUMBERS, Y)
    assert not hasattr(model, "feature_names_in_")
    assert model.is_categorical_ is None


def test_importances_of_a_multiway_tree_are_shares_of_the_information_gained():
    X = [["a", "p"], ["a", "p"], ["b", "p"], ["b", "p"], ["c", "p"], ["c", "q"]]
    model = ID3Classifier().fit(X, [0, 0, 1, 1, 1, 0])
    assert_allclose(model.feature_importances_, [2 / 3, 1 / 3])
    assert ID3Classifier().fit(X, [0] * 6).feature_importances_.tolist() == [0, 0]


def test_outputs_with_labels_of_different_types_keep_them():
    y = pd.DataFrame({"word": np.array(["no", "yes"])[Y], "number": Y + 5})
    predicted = DecisionTreeClassifier().fit(NUMBERS, y).predict(NUMBERS)
    assert predicted.tolist() == y.values.tolist()


def test_changing_a_prediction_does_not_change_the_model():
    model = DecisionTreeClassifier().fit(NUMBERS, Y)
    model.predict_proba(NUMBERS[:1])[:] = -1
    assert model.predict_proba(NUMBERS[:1])[0, Y[0]] == 1


@pytest.mark.parametrize("method", ["predict", "apply", "decision_path", "encode"])
def test_an_unfitted_model_says_so(method):
    model = ID3Classifier()
    with pytest.raises(NotFittedError):
        getattr(model, method)(NUMBERS)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DecisionTreeRegressor, "criterion", "huber"),
        (DecisionTreeRegressor, "criterion", "gain_ratio"),
        (DecisionTreeRegressor, "pruning", "pessimistic"),
        (DecisionTreeRegressor, "ccp_cost", "gini"),
        (DecisionTreeClassifier, "splitter", "worst"),
        (DecisionTreeClassifier, "criterion", "c45"),
        (DecisionTreeClassifier, "max_depth", 0),
        (DecisionTreeClassifier, "min_samples_category", 0),
        (DecisionTreeClassifier, "multiway", "yes"),
        (DecisionTreeClassifier, "validation_fraction", 1),
        (DecisionTreeClassifier, "device", "abacus"),
        (DecisionTreeClassifier, "n_jobs", 0),
        (ID3Classifier, "min_gain", -1),
        (ID3Classifier, "pruning", "post"),
        (ID3Classifier, "cv", 1),
        (C45Classifier, "confidence", 0.6),
        (C45Classifier, "categorical_features", "auto"),
    ],
)
def test_an_unsupported_value_is_refused_by_name(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        kind(**{name: value}).fit(TABLE, Y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeClassifier(pruning="cv", ccp_alpha=0.1), Y, "cannot go with ccp_alpha"),
        (DecisionTreeClassifier(monotonic_cst=[1]), Y, "each of the 2 columns"),
        (DecisionTreeClassifier(monotonic_cst=[2, 0]), Y, "-1, 0 or 1"),
        (DecisionTreeClassifier(monotonic_cst=[1, 0]), np.arange(24) % 3, "needs two classes"),
        (DecisionTreeRegressor(monotonic_cst=[1, 0]), np.c_[Y, Y], "several outputs"),
        (DecisionTreeRegressor(monotonic_cst=[0, 1]), Y, "0 for column 'colour'"),
        (DecisionTreeRegressor(monotonic_cst=[1, 0], multiway=True), Y, "multiway"),
        (DecisionTreeRegressor(criterion="poisson"), Y - 1, "negative values of y"),
        (DecisionTreeRegressor(criterion="poisson"), Y * 0, "positive sum"),
        (ID3Classifier(), np.c_[Y, Y], "ID3Classifier takes one output"),
        (C45Classifier(), np.c_[Y, Y], "C45Classifier takes one output"),
    ],
)
def test_options_that_cannot_go_together_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(TABLE, y)


@pytest.mark.parametrize(
    ("pruning", "held_out", "message"),
    [
        (None, {"X_val": TABLE, "y_val": Y}, "cannot go with pruning=None"),
        ("pre", {"X_val": TABLE}, "both X_val and y_val"),
        ("pre", {"sample_weight_val": Y}, "both X_val and y_val"),
        ("pre", {"X_val": TABLE[:0], "y_val": Y[:0]}, "X_val has no rows"),
        ("pre", {"X_val": TABLE[["size"]], "y_val": Y}, "X_val lacks.*'colour'"),
        ("pre", {"X_val": np.ones((24, 3)), "y_val": Y}, "X_val has 3 features"),
        ("pre", {"X_val": TABLE, "y_val": Y[1:]}, "24 rows, but y_val"),
        ("pre", {"X_val": TABLE, "y_val": np.c_[Y, Y]}, "y_val has 2 output"),
        ("pre", {"X_val": TABLE, "y_val": Y, "sample_weight_val": -Y}, "in sample_weight_val"),
    ],
)
def test_a_validation_set_that_cannot_be_used_is_refused(pruning, held_out, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning=pruning).fit(TABLE, Y, **held_out)


@pytest.mark.parametrize(
    "arguments",
    [
        (NUMBERS[:, 0], Y),
        (NUMBERS[:0], Y[:0]),
        (NUMBERS, Y[1:]),
        (NUMBERS, None),
        (NUMBERS, Y + 0.5),
        (NUMBERS, Y, -Y),
    ],
)
def test_bad_input_leaves_a_fitted_model_as_it_was(arguments):
    model = DecisionTreeClassifier().fit(TABLE, Y)
    before = dict(vars(model))
    with pytest.raises(ValueError):
        model.fit(*arguments)
    assert vars(model) == before


def test_an_interrupted_fit_leaves_a_fitted_model_as_it_was(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    model = DecisionTreeClassifier(pruning="cv", cv=2).fit(TABLE, Y)
    before = dict(vars(model))
    monkeypatch.setattr(plan, "grow_together", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(NUMBERS, Y + 5)
    assert vars(model) == before


def test_a_refit_forgets_the_earlier_cross_validation():
    model = DecisionTreeClassifier(pruning="cv", cv=2).fit(TABLE, Y)
    assert {"ccp_alpha_", "cv_path_"} <= vars(model).keys()
    model.set_params(pruning=None).fit(TABLE, Y)
    assert not {"ccp_alpha_", "cv_path_"} & vars(model).keys()


def test_a_model_predicts_on_the_cpu_where_its_device_is_absent():
    model = DecisionTreeClassifier().fit(NUMBERS, Y).set_params(device="tpu")
    assert_array_equal(model.predict(np.tile(NUMBERS, (1000, 1))), np.tile(Y, 1000))


def test_fits_from_two_threads_equal_those_in_series():
    def thresholds(column):
        return DecisionTreeRegressor().fit(NUMBERS, NUMBERS[:, column]).tree_.threshold.tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(thresholds, [0, 1] * 2)) == list(map(thresholds, [0, 1] * 2))


def test_c45_takes_weights_as_rows_unless_they_are_shares():
    def root_weight(each):
        return C45Classifier().fit(TABLE, Y, np.full(24, each)).tree_.weighted_n_node_samples[0]

    assert [root_weight(each) for each in (2, 0.5, 1 / 24)] == pytest.approx([48, 12, 24])


def test_feature_scores_name_the_columns_and_refuse_what_a_classifier_would():
    scores = pd.DataFrame(jaxtree.feature_scores(TABLE, Y))
    assert scores["feature"].tolist() == ["size", "colour"]
    assert_array_equal(scores["threshold"], [1.5, np.nan])
    with pytest.raises(ValueError, match="continuous"):
        jaxtree.feature_scores(TABLE, Y + 0.5)
    with pytest.raises(ValueError, match="one output"):
        jaxtree.feature_scores(TABLE, np.c_[Y, Y])
