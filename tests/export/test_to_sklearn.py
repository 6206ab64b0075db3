"""The conversion to a scikit-learn tree."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_wine

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.export_tables import root_model, stump


def wine(missing=0.0):
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X.mask(np.random.default_rng(0).random(X.shape) < missing), np.array(list("abc"))[y]


@pytest.mark.parametrize(
    ("estimator", "missing"),
    [(DecisionTreeClassifier, 0.2), (ID3Classifier, 0.2), (C45Classifier, 0.0)],
)
def test_the_converted_classifier_predicts_as_ours(estimator, missing):
    X, y = wine(missing)
    model = estimator(max_depth=5).fit(X[::2], y[::2])
    converted = pickle.loads(pickle.dumps(model.to_sklearn()))
    assert type(converted) is sklearn.tree.DecisionTreeClassifier
    assert converted.max_depth == 5 and converted.get_depth() == model.get_depth()
    np.testing.assert_array_equal(converted.apply(X), model.apply(X))
    np.testing.assert_array_equal(converted.predict(X), model.predict(X))
    np.testing.assert_allclose(converted.predict_proba(X), model.predict_proba(X))
    np.testing.assert_allclose(converted.feature_importances_, model.feature_importances_)


def test_several_outputs_convert():
    X, y = wine()
    model = DecisionTreeClassifier().fit(X, np.stack([y, np.where(y == "a", "p", "q")], 1))
    np.testing.assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.slow
def test_shap_values_add_up_to_our_predictions():
    import shap

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    regressor = DecisionTreeRegressor(max_depth=5).fit(X, y)
    classifier = DecisionTreeClassifier().fit(*wine(0.1))
    for model, rows, expected in (
        (regressor, X, regressor.predict(X)),
        (classifier, wine(0.1)[0], classifier.predict_proba(wine(0.1)[0])),
    ):
        explainer = shap.TreeExplainer(model.to_sklearn())
        total = explainer.shap_values(rows).sum(1) + explainer.expected_value
        np.testing.assert_allclose(total, expected, atol=1e-9)


def test_plot_tree_draws_the_converted_tree():
    converted = stump([0.0, 1.0]).to_sklearn()
    ax = FigureCanvasAgg(Figure()).figure.subplots()
    drawn = sklearn.tree.plot_tree(converted, feature_names=["x"], ax=ax)
    assert drawn[0].get_text().startswith("x <= 0.5\ngini = 0.5\nsamples = 2")


@pytest.mark.parametrize(
    "values",
    [
        [0.0, 1e-7],
        [1.0, np.nan],
        [20180101.0, 20181231.0],
        np.float32([3e38, 3.3e38]),
        np.float32([1 + 2**-23, 1 + 2**-22]),
        np.float32([2**24 + 2, 2**24 + 4]),
    ],
)
def test_values_that_float32_keeps_apart_convert(values):
    assert stump(values).to_sklearn().predict(pd.DataFrame({"x": values})).tolist() == [0, 1]


def test_a_row_at_a_threshold_that_float32_rounds_up_still_goes_left():
    assert float(np.float32(0.15)) > 0.15
    assert stump([0.1, 0.2]).to_sklearn().predict(pd.DataFrame({"x": [0.15]})).tolist() == [0]


@pytest.mark.parametrize(
    "values",
    [
        *([20180131, 20180132], [1.7e12, 1.7e12 + 1], [1.0, 1.00000001], [1.0, 1 + 1e-12]),
        *([1e6 + 0.01, 1e6 + 0.02], [1e300, 2e300], [1e-60, 2e-60]),
    ],
)
def test_values_that_float32_merges_are_refused_by_name(values):
    with pytest.raises(ValueError, match=r"float32.* column 'x'"):
        stump(values).to_sklearn()


@pytest.mark.parametrize(
    ("values", "held"),
    [(["a", "b"], "categories"), (pd.date_range("2024-01-01", periods=2), "datetimes")],
)
def test_splits_on_anything_but_numbers_are_refused_by_name(values, held):
    with pytest.raises(ValueError, match=f"column 'x' holds {held}"):
        stump(values).to_sklearn()


def test_a_value_that_c45_would_blend_goes_to_the_heavier_child():
    model = C45Classifier().fit(np.arange(10.0)[:, None], [0] * 7 + [1] * 3)
    assert model.to_sklearn().predict([[np.nan]]).tolist() == [0]


def test_a_lone_root_converts():
    model, X = root_model()
    assert model.to_sklearn().predict(X).tolist() == ["yes"] * 3
