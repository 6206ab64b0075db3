"""ID3 against Weka's, and the gains, trees and pruning example of the textbooks."""

import numpy as np
import pytest

from jaxtree import DecisionTreeClassifier, ID3Classifier, feature_scores
from tests.support.nested import assert_same_tree, nested
from tests.support.reference import ID3, TEXTBOOK, load_reference


def assert_book_tree(model, tree):
    """The books draw a leaf for each category that the node did not see."""
    assert_same_tree(nested(model), tree, is_empty=lambda leaf: "class" in leaf)


def scores_by_name(X, y, **options):
    scores = feature_scores(X, y, **options)
    return {key: dict(zip(scores["feature"], scores[key], strict=True)) for key in scores}


@pytest.mark.parametrize("name", ID3)
def test_tree_is_wekas(name):
    X, y, facts = load_reference(name)
    weka = facts["expected"]["id3"]
    model = ID3Classifier().fit(X, y)
    assert_same_tree(nested(model), weka["tree"], is_empty=lambda leaf: leaf == {"class": None})
    assert model.get_n_leaves() == weka["leaves"] - weka["empty_leaves"]


@pytest.mark.parametrize("name", TEXTBOOK)
def test_entropies_gains_and_thresholds_are_the_books(name):
    X, y, facts = load_reference(name)
    book, scores = facts["textbook"], scores_by_name(X, y)
    assert scores["entropy"] == pytest.approx(dict.fromkeys(X, book["entropy"]["computed"]))
    for key in ("gain", "threshold"):
        for column, figure in book.get(key, {}).items():
            assert scores[key][column] == pytest.approx(figure["computed"], abs=1e-9)


def test_the_entropy_after_the_books_temperature_cut():
    X, y, facts = load_reference("weather_numeric")
    scores = feature_scores(X[["temperature"]] > 71.5, y)
    expected = facts["textbook"]["entropy_after_temperature_cut_at_71.5"]["computed"]
    assert scores["conditional_entropy"] == pytest.approx([expected])


def test_the_gini_index_of_one_level_against_the_rest_is_the_books():
    X, y, facts = load_reference("loan")
    book = facts["textbook"]["gini_after_one_level_against_the_rest"]
    tests = np.column_stack([X[test.split("=")[0]] == test.split("=")[1] for test in book])
    assert feature_scores(tests, y)["gini"] == pytest.approx([g["computed"] for g in book.values()])


def test_gain_ratios_of_the_weather_table_are_quinlans():
    X, y, _ = load_reference("weather_nominal")
    expected = {"outlook": 0.156, "temperature": 0.019, "humidity": 0.152, "windy": 0.049}
    assert scores_by_name(X, y)["gain_ratio"] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("name", ["loan", "watermelon2", "watermelon3"])
def test_tree_is_the_books(name):
    X, y, facts = load_reference(name)
    model = ID3Classifier().fit(X, y)
    assert_book_tree(model, facts["textbook"]["tree"])
    assert model.score(X, y) == 1


def test_gain_ratio_with_multiway_splits_grows_the_books_loan_tree():
    X, y, facts = load_reference("loan")
    model = DecisionTreeClassifier(criterion="gain_ratio", multiway=True).fit(X, y)
    assert_book_tree(model, facts["textbook"]["tree"])


@pytest.mark.parametrize(
    ("min_gain", "leaves"), [(0.41, 3), (0.43, 1)], ids=["under the root's", "over the root's"]
)
def test_a_node_splits_only_if_its_gain_exceeds_min_gain(min_gain, leaves):
    X, y, _ = load_reference("loan")
    assert ID3Classifier(min_gain=min_gain).fit(X, y).get_n_leaves() == leaves


@pytest.mark.parametrize(
    ("kind", "correct"), [("unpruned", 3), ("pre_pruned", 5), ("post_pruned", 5)]
)
def test_the_watermelon_example_gives_the_books_trees_and_accuracies(kind, correct):
    X, y, facts = load_reference("watermelon2")
    book = facts["textbook"]["holdout"]
    held = np.isin(np.arange(1, 18), book["validation_rows_from_1"])
    # The book gives ties to "yes", and here the first class wins them.
    X, y = X[book["column_order_for_book_tree"]], np.where(y == "yes", "0 yes", "1 no")
    validation = {"X_val": X[held], "y_val": y[held]}

    if kind == "pre_pruned":
        model = ID3Classifier(pruning="pre").fit(X[~held], y[~held], **validation)
    else:
        model = ID3Classifier().fit(X[~held], y[~held])
    if kind == "post_pruned":
        model = model.prune("reduced_error", ties="keep", **validation)

    assert model.score(X[held], y[held]) == pytest.approx(correct / 7)
    assert_book_tree(model, _renamed(book[kind]["tree"]))


def _renamed(tree):
    if "class" in tree:
        return {"class": {"yes": "0 yes", "no": "1 no"}[tree["class"]]}
    return tree | {"children": {level: _renamed(node) for level, node in tree["children"].items()}}
