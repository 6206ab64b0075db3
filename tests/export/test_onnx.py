"""The ONNX model, run by ONNX Runtime."""

import sys
from datetime import date, timedelta

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from pandas.api.types import infer_dtype

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._export.onnx_model.model import to_onnx
from jaxtree._export.view import View
from jaxtree._schema import Column, Schema
from tests.support import random_trees
from tests.support.export_tables import (
    ESTIMATORS,
    HARD_PAIRS,
    around,
    awkward_model,
    blends,
    chain_model,
    days_model,
    mixed_model,
    new_rows,
    ordered_model,
    root_model,
    stump,
)


def session_of(model):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def as_input(column, kind):
    if kind == "tensor(string)":
        return column.to_numpy(object)
    if infer_dtype(column) in ("date", "datetime64"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(microseconds=1)
    return column.to_numpy(float, na_value=np.nan)


def run(model, X):
    session = session_of(model.to_onnx())
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    return session.run(None, {i.name: as_input(X[i.name], i.type) for i in session.get_inputs()})


def assert_onnx_is_the_model(model, X):
    prediction, *probabilities = run(model, X)
    assert prediction.tolist() == model.predict(X).tolist()
    if hasattr(model, "classes_"):
        expected, whole = model.predict_proba(X), ~blends(model, pd.DataFrame(X))
        np.testing.assert_array_equal(probabilities[0][whole], expected[whole], strict=True)
        np.testing.assert_allclose(*probabilities, expected, rtol=1e-12)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_onnx_agrees_on_missing_values_unseen_categories_dates_and_thresholds(name):
    assert_onnx_is_the_model(mixed_model(name), new_rows(10))


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_onnx_agrees_on_ordered_levels(name):
    assert_onnx_is_the_model(*ordered_model(name))


@pytest.mark.parametrize("kind", ["binary", "multiway", "c45"])
def test_onnx_follows_random_trees(kind):
    schema = random_trees.schema_of(2, range(5), range(9))
    for seed in range(5):
        tree = random_trees.random_tree(seed, schema, kind)
        rows = random_trees.random_rows(seed, schema, 200)
        label, shares = session_of(to_onnx(View.of(tree), named=False)).run(None, {"X": rows})
        expected = random_trees.expected_values(tree, rows)[:, 0]
        assert label.tolist() == expected.argmax(1).tolist()
        np.testing.assert_allclose(shares, expected, rtol=1e-12 if kind == "c45" else 0)


def test_a_blend_takes_any_number_of_rows_and_gives_a_tie_to_the_first_class():
    x = np.repeat([0.0, 1, 2], [3, 7, 7])
    model = C45Classifier().fit(x[:, None], x)
    for n_rows in range(3):
        label, shares = run(model, np.full((n_rows, 1), np.nan))
        assert label.tolist() == [1] * n_rows
        np.testing.assert_allclose(shares, np.tile([3, 7, 7], (n_rows, 1)) / 17)


@pytest.mark.parametrize("as_timestamps", [False, True])
def test_a_time_on_a_column_of_days_counts_as_its_day(as_timestamps):
    model, X = days_model(as_timestamps)
    assert run(model, X)[0].tolist() == (X["x"] >= "2024-05-03").tolist()


def test_fractions_are_the_same_categories_in_float32():
    X = np.array([[0.1], [0.2], [0.5]])
    model = ID3Classifier(categorical_features="all").fit(X, [0, 1, 2])
    assert run(model, X.astype(np.float32).astype(float))[0].tolist() == [0, 1, 2]


def test_a_numeric_table_is_one_float64_input():
    X = np.random.default_rng(0).normal(size=(50, 3))
    classifier = session_of(DecisionTreeClassifier().fit(X, X[:, 2] > 0).to_onnx())
    (only,) = classifier.get_inputs()
    assert (only.name, only.type, only.shape) == ("X", "tensor(double)", ["rows", 3])
    assert [output.name for output in classifier.get_outputs()] == ["prediction", "probabilities"]
    assert [out.shape for out in classifier.run(None, {"X": X[:0]})] == [(0,), (0, 2)]
    assert_onnx_is_the_model(DecisionTreeRegressor().fit(X, X[:, 1] * X[:, 2]), X)


def test_feature_names_or_text_make_an_input_of_each_column():
    numbers = DecisionTreeClassifier().fit([[0, 1], [0, 2]], [0, 1])
    text = DecisionTreeClassifier().fit(np.array([[0, "a"], [0, "b"]], object), [0, 1])
    assert [i.name for i in numbers.to_onnx(feature_names=["a", "b"]).graph.input] == ["a", "b"]
    assert [i.name for i in text.to_onnx().graph.input] == ["x0", "x1"]


@pytest.mark.parametrize("pair", HARD_PAIRS)
def test_rows_at_and_beside_an_extreme_threshold_agree(pair):
    model = stump(pair)
    assert_onnx_is_the_model(model, around(model, pair))


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        [0.0, np.inf, np.nan, -0.0, 7.5],
        [2**60, 2**60 + 1, 5],
        [True, False, True],
        [date(2024, 1, day) for day in (1, 2, 3)],
        ["", "None", "007", "7"],
    ],
)
def test_categories_of_any_type_agree(values):
    X = pd.DataFrame({"x": values})
    model = ID3Classifier(categorical_features="all").fit(X[:-1], np.arange(len(X) - 1) % 3)
    assert_onnx_is_the_model(model, X)


def test_empty_text_is_missing():
    model = stump(["a", "a", "a", "b", None], y=[0, 0, 0, 1, 1])
    assert run(model, pd.DataFrame({"x": ["", "new"]}))[0].tolist() == [1, 0]


def test_durations_are_microseconds():
    X = pd.DataFrame({"x": [timedelta(microseconds=n) for n in (-1, 0, 1)]})
    assert_onnx_is_the_model(stump(X["x"], y=[0, 1, 0]), X)


@pytest.mark.parametrize("labels", [[False, True], np.int8([-1, 3]), [1.0, 2.0], ["no", "sí"]])
def test_labels_keep_their_kind(labels):
    X = pd.DataFrame({"x": [0.0, 1.0]})
    model = DecisionTreeClassifier().fit(X, labels)
    assert repr(run(model, X)[0].tolist()) == repr(model.classes_.tolist())


def test_awkward_text_stays_text():
    assert_onnx_is_the_model(*awkward_model())


def test_no_column_name_collides_with_the_graphs_own():
    X = pd.DataFrame(np.eye(4), columns=["_0", "__1", "_step_node", "X"])
    assert_onnx_is_the_model(DecisionTreeClassifier().fit(X, range(4)), X)


def test_a_lone_root_answers_every_row():
    assert_onnx_is_the_model(*root_model())


@pytest.mark.slow
def test_a_tree_of_depth_1499_runs():
    assert_onnx_is_the_model(*chain_model())


@pytest.mark.parametrize("names", [["a", ""], ["prediction", "a"], ["a", "a"]])
def test_a_name_that_onnx_cannot_take_is_refused(names):
    with pytest.raises(ValueError, match=r"cannot be named .* feature_names"):
        DecisionTreeClassifier().fit(np.eye(2), [0, 1]).to_onnx(feature_names=names)


def test_categories_alike_as_text_are_refused():
    schema = Schema((Column("x", "category", (1, "1")),))
    tree = random_trees.build(schema, [random_trees.leaf(-1)])
    with pytest.raises(ValueError, match="column 'x' are alike as text"):
        to_onnx(View.of(tree), named=True)


def test_without_onnx_the_error_names_the_extra(monkeypatch):
    for name in ("onnx_model", "onnx_model.model"):
        monkeypatch.delitem(sys.modules, f"jaxtree._export.{name}")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="extra `onnx`"):
        root_model()[0].to_onnx()
