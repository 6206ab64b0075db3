"""The matplotlib plot and the Graphviz picture."""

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
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle

from jaxtree import DecisionTreeRegressor, ID3Classifier
from tests.export_tables import AWKWARD, ESTIMATORS, chain_model, mixed_model, root_model, stump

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


def rendered_lines(model):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    done = subprocess.run(["dot", "-Tsvg"], input=model.to_dot().encode(), capture_output=True)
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
    ax = stump([0, 0, 0, 1], y="aaab").plot()
    assert {"x", "≤ 0.5\nor missing", "> 0.5", "a (100%)", "b (100%)"} <= set(texts(ax))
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
    assert len(patches(ax, FancyBboxPatch)) < 24
    assert texts(ax)[-1].endswith(f"of {tree.max_depth}; {tree.n_leaves} leaves in all.")
    assert texts(model.plot(max_depth=1))[-1].startswith("Cut at depth 1 ")


@pytest.mark.parametrize(
    ("name", "stops", "blends"), [("cart", False, False), ("id3", True, False), ("c45", True, True)]
)
def test_a_plot_says_where_values_without_an_edge_go(name, stops, blends):
    shown = texts(mixed_model(name).plot(max_depth=2))
    assert ("A value on no edge stops at its split." in shown) == stops
    assert ("A missing value follows every edge." in shown) == blends


def test_long_category_lists_are_shortened():
    model = stump([f"town{i:03}" for i in range(100)], y=np.arange(100) % 2)
    assert "+46 more}" in model.to_dot()
    ax = model.plot()
    assert sum("+46 more}" in text for text in texts(ax)) == 2
    assert_nothing_overlaps(ax)


def test_many_branches_and_many_classes_are_folded():
    X = pd.DataFrame({"x": [f"town{i:02}" for i in range(40)] * 2})
    ax = ID3Classifier().fit(X, np.arange(80) % 20).plot()
    assert {"29 more branches", "58 rows", "10 other classes"} <= set(texts(ax))
    assert_nothing_overlaps(ax)


@pytest.mark.slow
def test_a_very_deep_tree_plots_its_top_and_refuses_to_plot_in_full():
    model, _ = chain_model()
    assert "Cut at depth 6 of 1499; 1,500 leaves in all." in texts(model.plot())
    with pytest.raises(ValueError, match="at most 1,000 nodes"):
        model.plot(max_depth=1499)


@pytest.mark.parametrize("text", [*AWKWARD, r"$\frac$"])
def test_awkward_text_stays_intact_in_both_pictures(text):
    model = ID3Classifier().fit(pd.DataFrame({f"col {text}": [text, "z"]}), [f"is {text}", "z"])
    ax = model.plot()
    assert {f"col {text}", f"is {text}"} <= set(texts(ax))
    assert text in texts(ax) or f'"{text}"' in texts(ax)
    assert_nothing_overlaps(ax)
    rendered = "\n".join(rendered_lines(model))
    assert f"is {text} (100%)" in rendered
    assert f"col {text} = {text}" in rendered or f'col {text} = "{text}"' in rendered


def test_a_lone_root_is_one_box():
    model, _ = root_model()
    assert texts(model.plot()) == ["yes (66.7%)", "3 rows", "no", "yes"]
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
    monkeypatch.delitem(sys.modules, "jaxtree._export.plot", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="extra `plot`"):
        root_model()[0].plot()
