"""The explorer, used in a real browser, and as a notebook's output."""

import json
import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline

from jaxtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestRegressor,
)
from tests.cli.running import run
from tests.support.browser import emulate, start_chromium
from tests.support.export_tables import (
    AWKWARD,
    chain_model,
    mixed_model,
    mixed_table,
    new_rows,
    root_model,
    stump,
)

# WebDriver's codes for keys.
ENTER, END, HOME, LEFT, UP, RIGHT, DOWN = "\ue007\ue010\ue011\ue012\ue013\ue014\ue015"
MARKUP = ("</script><b>bold</b>", "<!--<script>", "</pre></title><i>", "{data} &lt; \ud800 語")


class Explorer:
    """One explorer on the browser's page."""

    def __init__(self, host):
        self.browser, self.host, self.root = host.parent, host, host.shadow_root

    def find(self, selector):
        return self.root.find_element("css selector", selector)

    def each(self, selector, expression="each.textContent"):
        script = (
            f"return [...arguments[0].querySelectorAll(arguments[1])].map(each => {expression})"
        )
        return self.browser.execute_script(script, self.root, selector)

    def rows(self, selector):
        return self.each(selector, "[...each.children].map(cell => cell.textContent)")

    def shown(self):
        return self.each("[data-node]", "+each.dataset.node")

    def chosen(self):
        [node] = self.each("[aria-selected=true]", "+each.dataset.node")
        return node

    def figures(self):
        return {title: cells for title, *cells in self.rows(".details tbody tr")}

    def go(self, node):
        self.find("input").clear()
        self.find("input").send_keys(f"{node}{ENTER}")

    def press(self, keys):
        self.find(":focus").send_keys(keys)

    def click(self, title):
        index = self.each("button").index(title)
        self.root.find_elements("css selector", "button")[index].click()


@pytest.fixture(scope="module")
def browser():
    with start_chromium() as chromium:
        yield chromium


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and gives its explorers. No script may fail, nor anything be fetched."""
    emulate(browser)

    def visit(page):
        (tmp_path / "page.html").write_text(page, "utf-8")
        browser.get((tmp_path / "page.html").as_uri())
        return list(map(Explorer, browser.find_elements("css selector", ".jaxtree-explorer")))

    yield visit
    assert browser.get_log("browser") == []


@cache
def large_model():
    rng = np.random.default_rng(0)
    return DecisionTreeRegressor().fit(rng.random((10_000, 5)), np.arange(10_000))


def test_nodes_open_and_close_by_mouse_and_keyboard(visit):
    model = mixed_model("cart")
    [page], (left, right) = visit(model.to_html()), model.tree_.children(0)
    top = page.shown()
    assert {0, left, right} < set(top) and len(top) < 20
    page.find("[data-node='0'] .twist").click()
    assert page.shown() == [0]
    page.press(RIGHT)
    assert page.shown() == top
    page.press(RIGHT)
    page.press(LEFT)
    assert page.chosen() == left and page.shown()[:3] == [0, left, right]
    for key, node in [(DOWN, right), (UP, left), (LEFT, 0), (END, top[-1]), (HOME, 0)]:
        page.press(key)
        assert page.chosen() == node
    page.press(ENTER)
    assert page.shown() == [0]
    page.press(" ")
    page.find(f"[data-node='{left}'] .prediction").click()
    assert page.chosen() == left and page.shown() == top


@pytest.mark.parametrize("name", ["cart", "id3", "c45", "regression"])
@pytest.mark.parametrize("fallbacks", [False, True])
def test_every_leaf_has_the_rule_prediction_and_rows_of_rules(visit, name, fallbacks):
    model = mixed_model(name)
    [page] = visit(model.to_html(fallbacks=fallbacks))
    while page.each(".more", "each.hidden") == [False]:
        page.each(".more", "each.click()")
    listed = {int(node): cells for node, *cells in page.rows(".leaves tbody tr")}
    rules = [rule for rule in model.rules(fallbacks=fallbacks) if rule.n_rows]
    assert len(listed) == len(rules) == model.get_n_leaves()
    for rule in rules:
        premise, prediction, rows = listed[rule.node]
        assert str(rule).startswith(f"if {premise} then {prediction} [node {rule.node}, {rows} row")


def test_a_chosen_node_shows_its_training_and_held_out_figures(visit):
    model, X = mixed_model("cart"), mixed_table(300, seed=1)
    y = np.random.default_rng(0).choice(["early", "late", "lost", "never seen"], len(X))
    [page], tree = visit(model.to_html(X=X, y=y, gains=True)), model.tree_
    for node in np.argsort(-tree.n_node_samples)[1:5]:
        page.go(node)
        figures, held = page.figures(), y[model.decision_path(X).toarray()[:, node] > 0]
        trained = model.decision_path(mixed_table(400, seed=0))[:, [node]].sum()
        assert figures["Rows"] == [str(trained), str(len(held))]
        for label, share in zip(model.classes_, tree.value[node, 0], strict=True):
            training, held_out = (float(re.search(r"([\d.]+)%", x)[1]) for x in figures[label])
            assert training == pytest.approx(100 * share, abs=0.051)
            assert held_out == pytest.approx(100 * np.mean(held == label), abs=0.051)
        line = model.to_text(0, node=node, gains=True).splitlines()[0]
        assert f"gini {figures['Impurity (gini)'][0]}, gain {figures['Gain'][0]}]" in line
        assert figures["Gain"][0] in page.each("[aria-selected=true] .figure")
        assert all(condition in line for condition in page.each(".rule span"))


def test_a_regression_names_its_target_and_compares_means(visit):
    model = DecisionTreeRegressor().fit([[0], [1]], pd.Series([1000, 3000], name="price"))
    [page] = visit(model.to_html(X=[[0], [0]], y=[900, 1500]))
    page.go(1)
    assert page.figures()["mean of price"] == ["1,000", "1,200"]
    assert page.figures()["Mean absolute error"] == ["", "300"]
    page.go(2)
    assert (page.figures()["Rows"], page.figures()["mean of price"]) == (["1", "0"], ["3,000", ""])


def test_a_weighted_share_comes_with_the_plain_one(visit):
    [page] = visit(stump([0] * 4, "abbb", class_weight="balanced").to_html())
    assert page.figures()["a"] == ["(1, or 25.0% of rows) 50.0%"]


def test_the_script_rounds_a_share_as_python_does(visit):
    model = stump([0] * 16, "a" + "b" * 15)
    [page] = visit(model.to_html(class_label="a"))
    assert page.each(".rule b") == ["6.2% a"] and page.figures()["a"] == ["(1) 6.2%"]


def test_one_steps_through_a_columns_splits_from_the_largest(visit):
    model = mixed_model("cart")
    [page], tree = visit(model.to_html()), model.tree_
    splits = np.flatnonzero(tree.feature == 2)
    splits = splits[np.argsort(-tree.n_node_samples[splits], kind="stable")]
    page.find("select").send_keys("carrier")
    assert page.chosen() == splits[0]
    assert page.each("[role=status]")[0].startswith(f"Split 1 of {len(splits)}")
    for button, at in [("Next", 1), ("Previous", 0), ("Previous", -1)]:
        page.click(button)
        assert page.chosen() == splits[at]
    assert set(page.each(".found", "+each.dataset.node")) == set(splits) & set(page.shown())


def test_the_leaves_sort_and_lead_to_their_node(visit):
    model = mixed_model("regression")
    [page], tree = visit(model.to_html()), model.tree_
    leaves = np.flatnonzero(tree._is_leaf)
    by_mean = leaves[np.argsort(tree.value[leaves, 0, 0])].tolist()
    for expected in (by_mean[::-1], by_mean):
        page.click("mean")
        assert [int(row[0]) for row in page.rows(".leaves tbody tr")] == expected[:12]
    page.click(str(by_mean[3]))
    assert page.chosen() == by_mean[3]
    assert page.each(":focus", "+each.dataset.node") == [by_mean[3]]


def test_a_subtree_keeps_its_rule_and_shows_one_class(visit):
    model = mixed_model("cart")
    rules, top = model.rules(class_label="lost"), model.tree_._levels[2][-1]
    [page] = visit(model.to_html(node=top, class_label="lost"))
    expected = {rule.node: str(rule) for rule in rules if rule.node >= top}
    listed = page.rows(".leaves tbody tr")
    assert page.shown()[0] == top and listed[0][2] in next(iter(expected.values()))
    for node, premise, share, _ in listed:
        assert expected[int(node)].startswith(f"if {premise} then {share} [")
    for wrong in (0, "ten"):
        page.go(wrong)
        assert page.each("[role=status]") == [
            f"The nodes here are {top} to {len(model.tree_.value) - 1}."
        ]


def test_users_text_stays_text(visit, browser):
    odd = [*MARKUP, *AWKWARD[4:7]]
    model = ID3Classifier().fit(np.array(odd, object)[:, None], np.array(odd, object))
    model.set_params(class_weight={MARKUP[0]: 1})
    html = model.to_html(feature_names=[MARKUP[2]])
    assert html.isascii()
    [page] = visit(html)
    assert browser.find_elements("css selector", "b, i") == [] == page.each("script, .line b")
    assert browser.title == page.each("h2")[0] == repr(model)
    listed = [f"if {row[1]} then {row[2]}" for row in page.rows(".leaves tbody tr")]
    rules = model.rules(feature_names=[MARKUP[2]])
    assert listed == [str(rule).partition(" [node")[0] for rule in rules if rule.n_rows]


def test_explorers_share_a_page_with_each_other_and_with_its_styles(visit):
    output = mixed_model("cart")._repr_html_()
    style = "<style>.line, table { display: none } body { color: rgb(1, 2, 3) }</style>"
    first, second, other = visit(f"<!DOCTYPE html>{style}{output}{output}{stump([0, 1]).to_html()}")
    top = first.shown()
    second.go(50)
    assert (first.chosen(), second.chosen(), other.chosen()) == (0, 50, 0)
    assert first.shown() == top != second.shown() and other.shown() == [0, 1, 2]
    assert first.find(".line[data-node]").is_displayed()
    assert first.each("h2", "getComputedStyle(each).color") == ["rgb(1, 2, 3)"]


@pytest.mark.parametrize(
    ("setting", "is_dark"),
    [({}, False), ({"scheme": "dark"}, True), ({"scheme": "dark", "media": "print"}, False)],
)
def test_the_text_suits_the_theme(visit, browser, setting, is_dark):
    [page] = visit(stump([0, 1]).to_html())
    emulate(browser, **setting)
    ink = "rgb(255, 255, 255)" if is_dark else "rgb(0, 0, 0)"
    assert page.each("h2, input", "getComputedStyle(each).color") == [ink, ink]


@pytest.mark.parametrize("setting", [{"width": 340}, {"width": 700, "media": "print"}])
def test_nothing_sticks_out_on_a_phone_or_on_paper(visit, browser, setting):
    model, X = mixed_model("cart"), new_rows(1)
    [page] = visit(model.to_html(X=X, y=model.predict(X), gains=True))
    page.go(model.tree_._levels[-1][0])
    emulate(browser, **setting)
    boxes = ".explorer, .outline, .lines, .details"
    assert page.each(boxes, "each.scrollWidth - each.clientWidth") == [0] * 4
    is_whole = page.each(".lines", "each.scrollHeight <= each.clientHeight + 1")
    assert is_whole == ["media" in setting]


def test_a_large_tree_draws_only_what_is_open(visit):
    model = large_model()
    [page], last = visit(model.to_html()), model.tree_.node_count - 1
    assert model.get_n_leaves() == 10_000
    assert len(page.each("*", "0")) < 1000 and page.each(".cut") == []
    page.go(f"{last:,}")
    assert page.chosen() == last


def test_a_notebook_says_where_a_large_tree_was_cut(visit):
    model = large_model()
    [page], tree = visit(model._repr_html_()), model.tree_
    assert "of 19,999 nodes" in page.each("header .cut")[0]
    page.go(deepest := tree._levels[-1][0])
    above = page.chosen()
    assert page.each("[role=status]") == [f"Node {deepest} was cut; it lies below node {above}."]
    assert f"to_html(node={above})" in "".join(page.each(".line.cut"))
    assert f"[node {deepest}," in model.to_text(node=above)


def test_a_split_of_many_branches_shows_them_in_parts(visit):
    X = pd.DataFrame({"x": [f"town{i:03}" for i in range(150)]})
    [page] = visit(ID3Classifier().fit(X, np.arange(150)).to_html())
    assert page.each(".rest") == ["Show more: 138 branches to go"]
    assert page.figures()["Rows of other classes"] == ["140"]
    page.go(150)
    assert page.shown() == [*range(13), 150]
    page.press(DOWN)
    page.press(ENTER)
    assert page.shown() == list(range(113))


def test_odd_trees_open(visit):
    huge = DecisionTreeRegressor().fit([[0], [1]], [-1.7e308, 1.7e308])
    outputs = DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "y"]])
    pages = [root_model()[0].to_html(), huge.to_html(X=[[0]], y=[1], gains=True), outputs.to_html()]
    lone, extreme, several, deep = visit("".join([*pages, chain_model()[0].to_html()]))
    assert lone.each(".rule span") == ["all rows", "yes (66.7%)"]
    assert extreme.each("[data-node] .prediction") == ["0", "-1.7e+308", "1.7e+308"]
    assert several.each("[data-node='2'] .prediction") == ["b (100%); y (100%)"]
    deep.go(2998)
    assert deep.each(".rule span") == ["x > 1498.5", "1 (100%)"]


def wordy_model():
    """Escapes make each of these characters 14 bytes of a notebook."""
    long = [f"{i}{'🌳' * 2000}" for i in range(60)]
    return ID3Classifier().fit(pd.DataFrame({'"' * 100_000: long}), long)


@pytest.mark.parametrize("make", [large_model, wordy_model])
def test_a_notebooks_output_stays_under_a_megabyte(make):
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()
    for shown in (model := make(), model.to_html(gains=True)):
        output, _ = formatter.format(shown)
        assert "jaxtree-explorer" in output["text/html"]
        assert len(json.dumps(output)) < 1_000_000


def test_scikit_learns_output_stays_before_fit_in_a_pipeline_and_on_request():
    pipeline = make_pipeline(DecisionTreeClassifier()).fit([[0], [1]], [0, 1])
    for model in (DecisionTreeClassifier(), pipeline):
        html = model._repr_mimebundle_()["text/html"]
        assert "sk-container" in html and "jaxtree-explorer" not in html
    with sklearn.config_context(display="text"):
        assert pipeline[-1]._repr_mimebundle_() == {"text/plain": "DecisionTreeClassifier()"}
        assert not hasattr(pipeline[-1], "_repr_html_")


def test_without_scripts_the_top_shows_as_text():
    model = stump([0, 1])
    still = re.search("<pre>(.*)</pre>", model._repr_html_(), re.S)[1]
    assert "|-- x &gt; 0.5: 1 (100%) [node 2, 1 row]" in still


@pytest.mark.parametrize("given", [{"X": [[0]]}, {"y": [0]}])
def test_held_out_rows_need_their_targets(given):
    with pytest.raises(ValueError, match="both X and y"):
        stump([0, 1]).to_html(**given)


def test_the_command_line_writes_the_page(capsys, tmp_path):
    (model := stump([0, 1])).save(tmp_path / "model")
    assert run(capsys, "show", tmp_path / "model", "--output", tmp_path / "tree.html").status == 0
    assert (tmp_path / "tree.html").read_text() == model.to_html()


def test_a_forest_has_no_explorer():
    forest = RandomForestRegressor(n_estimators=2).fit([[0], [1]], [0, 1])
    assert "jaxtree-explorer" not in forest._repr_mimebundle_()["text/html"]


@pytest.mark.slow
def test_a_notebook_that_nbconvert_runs_has_working_explorers(visit, browser, monkeypatch):
    nbconvert, v4 = pytest.importorskip("nbconvert"), pytest.importorskip("nbformat.v4")
    pytest.importorskip("ipykernel")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    cells = [
        "from jaxtree import DecisionTreeClassifier\nfrom sklearn.pipeline import make_pipeline",
        "model = DecisionTreeClassifier()\nmodel.fit([[0], [1], [2]], ['$a$', '<b>', '$a$'])",
        "model.to_html(X=[[1]], y=['<b>'])",
        "make_pipeline(model)",
    ]
    notebook = v4.new_notebook(cells=list(map(v4.new_code_cell, cells)))
    nbconvert.preprocessors.ExecutePreprocessor(timeout=300).preprocess(notebook)
    exporter = nbconvert.HTMLExporter(mathjax_url="", require_js_url="")
    plain, held_out = visit(exporter.from_notebook_node(notebook)[0])
    held_out.go(3)
    assert held_out.figures()["<b>"] == ["(1) 100%", "100%"]
    assert plain.shown() == [0, 1, 2, 3, 4] and plain.chosen() == 0
    assert browser.find_elements("css selector", ".sk-top-container")
