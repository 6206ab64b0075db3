"""The matplotlib plot and the Graphviz picture."""

import inspect
import io
import itertools
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle

from jaxtree import DecisionTreeRegressor, ID3Classifier, plot_tree
from jaxtree._prune.path import PruningPath
from tests.support.export_tables import (
    AWKWARD,
    ESTIMATORS,
    chain_model,
    mixed_model,
    root_model,
    stump,
)

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def patches(ax, kind):
    return [patch for patch in ax.patches if type(patch) is kind]


def assert_nothing_overlaps(ax):
    ax.figure.draw_without_rendering()
    words = [text.get_window_extent() for text in ax.texts]
    boxes = [box.get_window_extent() for box in patches(ax, FancyBboxPatch)]
    for a, b in (*itertools.combinations(words, 2), *itertools.combinations(boxes, 2)):
        assert not a.overlaps(b)
    for word in words:
        for frame in (ax.figure.bbox, *(box for box in boxes if box.overlaps(word))):
            assert frame.contains(*word.min) and frame.contains(*word.max)


def rendered_lines(model, **names):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    source = model.to_dot(**names).encode()
    done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True)
    assert done.returncode == 0, done.stderr
    nodes = ElementTree.fromstring(done.stdout).iterfind(".//{*}text")
    return [node.text.replace("\xa0", " ").strip() for node in nodes]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_nothing_in_a_plot_overlaps(name):
    assert_nothing_overlaps(mixed_model(name).plot())


def test_a_plot_shrinks_to_fit_the_given_axes():
    _, (_, ax) = plt.subplots(1, 2, figsize=(8, 3), dpi=300)
    assert mixed_model("cart").plot(ax, max_depth=2) is ax
    assert_nothing_overlaps(ax)


def test_edges_carry_conditions_and_bars_show_class_shares():
    model = stump([0, 0, 0, 1], y="aaab")
    assert "≤ 0.5\nor missing" in texts(model.plot(fallbacks=True))
    ax = model.plot()
    assert {"x", "≤ 0.5", "> 0.5", "a (100%)", "3 rows\nnode 1", "b (100%)"} <= set(texts(ax))
    whole, a, b = patches(ax, Rectangle)[:3]
    shares = [part.get_width() / whole.get_width() for part in (a, b)]
    assert shares == pytest.approx([0.75, 0.25])
    colour_blind_safe = [to_hex(colour) for colour in matplotlib.color_sequences["petroff10"]]
    assert [to_hex(part.get_facecolor()) for part in (a, b)] == colour_blind_safe[:2]


def test_edge_width_grows_in_step_with_rows():
    X = pd.DataFrame({"x": list("abbccc")})
    edges = patches(ID3Classifier().fit(X, X["x"]).plot(), PathPatch)
    one, two, three = (edge.get_linewidth() for edge in edges)
    assert three - two == pytest.approx(two - one) and two > one


def test_a_regression_bar_places_the_mean_between_the_extremes():
    ax = DecisionTreeRegressor().fit([[0], [0], [0], [1]], [10, 10, 10, 50]).plot()
    whole, filled = patches(ax, Rectangle)[:2]
    assert filled.get_width() / whole.get_width() == pytest.approx(0.25)
    assert "mean, from 10 (empty) to 50 (full)" in texts(ax)


def test_a_large_tree_is_cut_and_says_so():
    model = mixed_model("cart")
    ax, tree = model.plot(), model.tree_
    assert len(patches(ax, FancyBboxPatch)) < 32
    assert texts(ax)[-1].endswith(f"of {tree.max_depth}; {tree.n_leaves} leaves in all.")
    assert texts(model.plot(max_depth=1))[-1].startswith("Cut at depth 1 ")


@pytest.mark.parametrize(
    ("name", "stops", "blends"), [("cart", False, False), ("id3", True, False), ("c45", True, True)]
)
def test_a_plot_says_where_values_without_an_edge_go(name, stops, blends):
    shown = texts(mixed_model(name).plot(max_depth=2, fallbacks=True))
    assert ("A value on no edge stops at its split." in shown) == stops
    assert ("A missing value follows every edge." in shown) == blends


@pytest.mark.parametrize("name", ESTIMATORS)
def test_both_pictures_say_the_fallback_once(name):
    model = mixed_model(name)
    closing = model.to_text().splitlines()[-1]
    assert " ".join(texts(model.plot(max_depth=1))).count(closing) == 1
    assert model.to_dot(1).replace("\\n", " ").count(closing) == 1
    assert "unseen" not in model.to_dot()


@pytest.mark.parametrize("values", [range(16), list("abcdefghijklmnop")], ids=["chain", "fan"])
def test_a_tree_of_16_leaves_is_drawn_whole(values):
    model = ID3Classifier(categorical_features="from_dtype")
    model.fit(pd.DataFrame({"x": values}), np.arange(16) % 2)
    ax = model.plot()
    assert model.get_n_leaves() == 16
    numbers = [text.rpartition("node ")[2] for text in texts(ax) if "node " in text]
    assert numbers == [str(node) for node in range(model.tree_.node_count)]
    assert_nothing_overlaps(ax)


def test_a_shortened_list_keeps_its_most_frequent_categories():
    towns = [f"town{i:03}" for i in range(100)] + ["town098"] * 5 + ["town050"] * 3
    model = stump(towns, [int(town[4:]) % 2 for town in towns], min_samples_category=1)
    assert "{town098, town050, town000, town002, +46 more}" in model.to_dot()
    assert "{town098, town050,\ntown000, town002,\n+46 more}" in texts(model.plot())


@pytest.mark.parametrize("odd", ["\n", "\x1b", "\u202e", "\ufffe", "\ud800"], ids=ascii)
def test_a_character_that_is_no_text_leaves_both_pictures_valid_svg(odd):
    model = ID3Classifier().fit(np.array([[f"a{odd}b"], ["z"]], object), [0, 1])
    names = {"feature_names": [f"c{odd}d"], "class_names": [f"e{odd}f", "z"]}
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        model.plot(**names).figure.savefig(svg := io.BytesIO(), format="svg")
    drawn = [node.text for node in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]
    for lines in (drawn, rendered_lines(model, **names)):
        for start, end in ("ab", "cd", "ef"):
            assert any(f"{start}{ascii(odd)[1:-1]}{end}" in line for line in lines)


def test_the_plot_of_a_path_names_its_score_and_marks_the_choice():
    leaves, score, error = np.array([[9, 4, 2, 1], [0.7, 0.8, 0.78, 0.5], [0.1, 0.03, 0.1, 0.1]])
    path = PruningPath(np.arange(4.0), leaves.astype(int), leaves, score, error, "roc_auc", 2)
    ax = path.plot()
    lines = {line.get_label(): line for line in ax.lines}
    assert ax.get_ylabel() == "cross-validated roc_auc"
    assert lines["chosen: 2 leaves"].get_xdata() == [2, 2]
    assert lines["the best mean"].get_ydata() == pytest.approx([0.8] * 2)


def test_plot_tree_takes_scikit_learns_arguments_and_draws_on_the_open_figure():
    model = stump([0, 1])
    ours, theirs = (inspect.signature(f).parameters for f in (plot_tree, sklearn.tree.plot_tree))
    assert ours.keys() >= theirs.keys()
    figure = plt.figure()
    drawn = plot_tree(model, feature_names=["age"], class_names=["no", "yes"], filled=True)
    assert drawn == list(figure.gca().texts)
    assert {"age", "yes (100%)"} <= set(texts(figure.gca()))


def test_long_category_lists_are_shortened():
    model = stump([f"town{i:03}" for i in range(100)], np.arange(100) % 2, min_samples_category=1)
    assert "+46 more}" in model.to_dot()
    ax = model.plot()
    assert sum("+46 more}" in text for text in texts(ax)) == 2
    assert_nothing_overlaps(ax)


def test_many_branches_and_many_classes_are_folded():
    X = pd.DataFrame({"x": [f"town{i:02}" for i in range(40)] * 2})
    ax = ID3Classifier().fit(X, np.arange(80) % 20).plot()
    assert {"25 more branches", "50 rows", "10 other classes"} <= set(texts(ax))
    assert_nothing_overlaps(ax)


@pytest.mark.slow
def test_a_very_deep_tree_plots_its_top_and_refuses_to_plot_in_full():
    model, _ = chain_model()
    assert "Cut at depth 6 of 1499; 1,500 leaves in all." in texts(model.plot())
    with pytest.raises(ValueError, match="at most 1,000 nodes"):
        model.plot(max_depth=1499)


@pytest.mark.parametrize("text", [*(text for text in AWKWARD if "\n" not in text), r"$\frac$"])
def test_awkward_text_stays_intact_in_both_pictures(text):
    model = ID3Classifier().fit(pd.DataFrame({f"col {text}": [text, "z"]}), [f"is {text}", "z"])
    ax = model.plot()
    assert {f"col {text}", f"is {text}"} <= set(texts(ax))
    assert text in texts(ax) or f'"{text}"' in texts(ax)
    assert_nothing_overlaps(ax)
    rendered = "\n".join(rendered_lines(model))
    assert f"is {text} (100%)" in rendered
    assert f"col {text} = {text}" in rendered or f'col {text} = "{text}"' in rendered


@pytest.mark.parametrize("character", "W\x00語")
def test_graphviz_renders_very_long_text_cut_short(character):
    long = character * 20_000
    X = pd.DataFrame({long: [f"a{long}", f"b{long}", "c", "c"], f"x{long}": [0, 0, 0, 1]})
    rendered = rendered_lines(ID3Classifier().fit(X, [long, "b", "c", "d"]))
    assert any(line.endswith("… (100%)") for line in rendered)
    assert any(line.endswith("… <= 0.5") for line in rendered)
    assert any(line.endswith("… = c") for line in rendered)


def test_a_lone_root_is_one_box():
    model, _ = root_model()
    assert texts(model.plot()) == ["yes (66.7%)", "3 rows\nnode 0", "no", "yes"]
    assert rendered_lines(model) == ["yes (66.7%)", "node 0, 3 rows"]


@pytest.mark.parametrize("name", ["id3", "regression"])
def test_graphviz_renders_every_node(name):
    model = mixed_model(name)
    shown = {line.split(",")[0] for line in rendered_lines(model) if line.startswith("node ")}
    assert shown == {f"node {node}" for node in range(model.tree_.node_count)}


def test_dot_stops_at_the_depth_limit():
    dot = mixed_model("cart").to_dot(max_depth=1)
    assert dot.count(" -> ") == dot.count("leaves below") == 2


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "jaxtree._export.pictures.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="extra `plot`"):
        root_model()[0].plot()
