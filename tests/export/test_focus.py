"""`node`, `class_label` and `gains` in text and pictures, and scikit-learn's arguments."""

import pickle
import re

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch, Rectangle
from sklearn.datasets import load_iris

from jaxtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    export_text,
    feature_scores,
    load,
    plot_tree,
)
from tests.export.test_pictures import assert_nothing_overlaps, patches, rendered_lines, texts
from tests.support.export_tables import ESTIMATORS, mixed_model, mixed_table, stump

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def iris():
    return DecisionTreeClassifier(max_depth=2).fit(*load_iris(return_X_y=True))


def numbers(text):
    return [int(number) for number in re.findall(r"node (\d+)", text)]


def prices(y=None):
    y = pd.Series([180_921.4, 2_500_000], name="price") if y is None else y
    return DecisionTreeRegressor().fit(pd.DataFrame({"area": [12_500, 12_501]}), y)


@pytest.mark.parametrize("name", ["cart", "id3"])
def test_a_subtree_has_the_nodes_that_rows_reach_through_its_top(name):
    model = mixed_model(name)
    passes = model.decision_path(mixed_table(400, seed=0)).toarray().astype(bool)
    top = max(model.tree_.children(0), key=lambda node: passes[:, node].sum())
    below = [node for node in np.flatnonzero(passes[passes[:, top]].any(0)) if node >= top]
    assert numbers(model.to_text(node=top)) == numbers(model.to_dot(node=top)) == below
    shallow = [top, *model.tree_.children(top)]
    assert numbers(model.to_text(1, node=top)) == shallow
    assert numbers(" ".join(texts(model.plot(max_depth=1, node=top)))) == shallow


def test_a_subtree_states_the_rule_that_leads_to_it():
    model = mixed_model("cart")
    for rule in model.rules()[::9]:
        premise = str(rule).removeprefix("if ").partition(" then ")[0]
        assert model.to_text(node=rule.node).startswith(f"{premise}: ")
    assert "Node 2 has the rows with x > 0.5" in texts(stump([0, 1]).plot(node=2))
    assert "Node 2 has the rows with x > 0.5." in rendered_lines(stump([0, 1]), node=2)


def test_class_label_gives_one_class_at_every_node():
    model, expected = stump([0, 0, 0, 0, 1], y="aaabb"), ["40.0% b", "25.0% b", "100% b"]
    ax = model.plot(class_label="b")
    for shown in (model.to_text(class_label="b"), model.to_dot(class_label="b"), str(texts(ax))):
        assert re.findall(r"[\d.]+% \w", shown) == expected
    whole, part = patches(ax, Rectangle)[:2]
    assert part.get_width() / whole.get_width() == pytest.approx(0.4)
    assert "50.0% 0" in stump([0, 1]).to_text(class_label=0)


def test_the_gain_is_the_textbooks():
    outlook = ["sun"] * 5 + ["overcast"] * 4 + ["rain"] * 5
    X, y = pd.DataFrame({"outlook": outlook}), list("nnnyy" + "yyyy" + "yyynn")
    model = ID3Classifier().fit(X, y)
    assert feature_scores(X, y)["gain"][0] == pytest.approx(0.2467, abs=1e-4)
    assert "[node 0, 14 rows, entropy 0.9403, gain 0.2467]" in model.to_text(gains=True)
    assert "[node 1, 4 rows, entropy 0]" in model.to_text(gains=True)
    assert "entropy 0.9403, gain 0.2467" in rendered_lines(model, gains=True)
    ax = model.plot(gains=True)
    assert any("entropy 0.9403\ngain 0.2467" in text for text in texts(ax))
    assert_nothing_overlaps(ax)


def test_each_gain_is_the_fall_in_the_weighted_variance_of_the_nodes_rows():
    rng = np.random.default_rng(0)
    X, y, weight = rng.random((60, 2)), rng.random(60), rng.random(60)
    model = DecisionTreeRegressor(max_depth=3).fit(X, y, weight)
    passes = model.decision_path(X).toarray().T * weight
    squares = np.array([each @ (y - np.average(y, weights=each)) ** 2 for each in passes])
    found = re.findall(r"node (\d+),.*gain ([^\]]+)", model.to_text(gains=True))
    assert len(found) == model.get_n_leaves() - 1
    for node, gain in ((int(node), float(gain)) for node, gain in found):
        fall = squares[node] - squares[model.tree_.children(node)].sum()
        assert gain == pytest.approx(fall / passes[node].sum(), rel=1e-3)


@pytest.mark.parametrize("method", ["to_text", "to_dot", "plot", "to_html"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"node": node}, "from 0 to 2") for node in (3, -1, 1.0, True, None)),
        ({"class_label": "x"}, "class_label among 0, 1"),
    ],
)
def test_a_wrong_node_or_class_is_refused(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(stump([0, 1]), method)(**arguments)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_three_arguments_go_together_in_the_full_form(name):
    model, label = mixed_model(name), None if name == "regression" else "late"
    arguments = {"node": 1, "class_label": label, "gains": True, "fallbacks": True}
    assert numbers(model.to_text(**arguments)) == numbers(model.to_dot(**arguments))
    assert_nothing_overlaps(model.plot(max_depth=1, **arguments))


def test_regression_pictures_name_the_target_and_mark_thousands():
    model = prices()
    drawn = texts(model.plot())
    assert {"price 180,921", "≤ 12,500.5"} <= set(drawn)
    assert "mean of price, from 180,921 (empty) to 2,500,000 (full)" in drawn
    assert {"price 2,500,000", "Each box gives the mean of price."} <= set(rendered_lines(model))
    assert "area > 12500.5: 2,500,000 [" in model.to_text()
    assert "≤ 2015.5" in texts(stump([2015, 2016]).plot())


@pytest.mark.parametrize(
    ("y", "name"),
    [
        (pl.Series("price", [1, 2]), "price"),
        (pd.DataFrame({"price": [1, 2]}), "price"),
        *((y, None) for y in (pd.Series([1, 2]), pl.Series([1, 2]), pd.DataFrame([1, 2]), [1, 2])),
        (pd.DataFrame({"a": [1, 2], "b": [1, 2]}), None),
    ],
)
def test_the_targets_name_is_saved_with_the_model(y, name, tmp_path):
    model = prices(y)
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.tree_._schema.target == name


def test_export_text_has_scikit_learns_decimals_weights_and_spacing(iris):
    options = {"decimals": 1, "show_weights": True, "spacing": 5, "feature_names": list("abcd")}
    ours, theirs = (
        export_text(iris, **options),
        sklearn.tree.export_text(iris.to_sklearn(), **options),
    )
    for pattern in (r"\w <= [\d.]+", r"weights:? (\[.*?\])"):
        assert re.findall(pattern, ours) == re.findall(pattern, theirs) != []
    assert "\n|     |---- d <= " in ours
    assert "d <= 1.75" in export_text(iris, feature_names=list("abcd"))


def test_plot_tree_shows_the_figures_that_it_is_asked_for(iris):
    def root(**options):
        return plot_tree(iris, **options)[1].get_text().splitlines()[1:]

    assert root() == ["150 rows", "gini 0.6667"]
    assert root(impurity=False, node_ids=True) == ["150 rows", "node 0"]
    assert root(proportion=True, precision=1) == ["100% of rows", "gini 0.7"]
    assert root(label="none", node_ids=True) == ["150", "0.6667", "#0"]
    assert str(plot_tree(iris, label="root")).count("gini") == 1
    assert "≤ 1.8" in [text.get_text() for text in plot_tree(iris, precision=1)]


def test_plot_tree_fills_a_box_by_how_clear_its_majority_is(iris):
    def boxes(**options):
        return patches(plot_tree(iris, **options)[0].axes, FancyBboxPatch)

    filled = boxes(filled=True, fill_colors=["red", "lime", "blue"])
    tie, pure, _, mostly_1, mostly_2 = (box.get_facecolor()[:3] for box in filled)
    assert to_hex(tie) == "#ffffff"
    assert [np.argmax(colour) for colour in (pure, mostly_1, mostly_2)] == [0, 1, 2]
    assert min(pure) < min(mostly_2) < min(mostly_1)
    assert all(np.ptp(box.get_facecolor()[:3]) < 0.02 for box in boxes())
    corners = [len(boxes(rounded=rounded)[0].get_path().vertices) for rounded in (False, True)]
    assert corners[0] == 5 < corners[1]


@pytest.mark.parametrize("figure", [None, (12, 9)])
def test_plot_tree_sets_the_font_size(iris, figure):
    ax = figure and plt.subplots(figsize=figure)[1]
    drawn = plot_tree(iris, fontsize=12, ax=ax)
    assert [text.get_fontsize() for text in drawn] == pytest.approx([12] * len(drawn))
    assert_nothing_overlaps(drawn[0].axes)


def test_plot_tree_draws_the_whole_tree():
    model = stump(range(18), np.arange(18) % 2)
    assert len(patches(plot_tree(model)[0].axes, FancyBboxPatch)) == model.tree_.node_count


@pytest.mark.parametrize(
    "wrong", [{"label": "some"}, {"precision": -1}, {"fontsize": 0}, {"fill_colors": ["red"]}]
)
def test_plot_tree_names_a_wrong_argument(iris, wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        plot_tree(iris, **wrong)
