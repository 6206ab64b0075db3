"""Every form that a fitted tree is read or shipped in gives what `predict` gives."""

import re
from functools import cache, partial

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from jaxtree import C45Classifier, load
from tests.support.databases import connect

# One capacity for all trees, so that they share compilations.
MAX_NODES = 2048
# So many training rows follow the text.
SEEN_ROWS = 300
NUMBER = r"-?(?:\d[\d.]*(?:e[-+]\d+)?|inf)"
VALUE = rf"(?:{NUMBER}|c\d+)"
CONDITION = re.compile(
    rf"(?:(?P<lower>{VALUE}) < )?(?P<column>x\d+) "
    rf"(?:(?P<order><=|>) (?P<bound>{VALUE})"
    rf"|(?P<subset>=|!=|in|not in) (?P<listed>c\d+|\{{c\d+(?:, c\d+)+\}})"
    r"|is (?P<state>missing|not missing|unseen))"
    r"(?P<also>(?: or unseen)?(?: or missing)?)"
)
LINE = re.compile(r"(?P<indent>(?:\|   )*)\|-- (?P<condition>.*?): .*\[node (?P<node>\d+),.*")


def check_readings(case, folder):
    model, rows = case.model, _as_written(case.model, case.probes)
    _check_saved_copy(model, rows, folder)
    known = {name: column.dropna().unique() for name, column in case.X.items()}
    assert_array_equal(_follow_text(model.to_text(fallbacks=True), rows, known), model.apply(rows))
    # The short form holds for what training saw.
    seen = case.X if case.weights is None else case.X[case.weights > 0]
    seen = _as_written(model, seen[_unblended(model, seen)][:SEEN_ROWS])
    if len(seen):
        assert_array_equal(_follow_text(model.to_text(), seen, known), model.apply(seen))
    if model.n_outputs_ == 1:
        _check_rules(model, rows, known)
        _check_sql(model, rows)


def check_to_jax(case):
    model, rows = case.model, case.probes
    tree = model.to_jax(max(MAX_NODES, model.tree_.node_count))
    nodes, answers = _apply_and_answer(tree, model.encode(rows), is_classifier(model))
    assert_array_equal(nodes, model.apply(rows))
    expected = model.predict_proba(rows) if is_classifier(model) else model.predict(rows)
    for actual, wanted in zip(*map(jax.tree.leaves, (answers, expected)), strict=True):
        assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)


@jax.jit(static_argnums=2)
def _apply_and_answer(tree, rows, classifies):
    return tree.apply(rows), tree.predict_proba(rows) if classifies else tree.predict(rows)


def _as_written(model, rows):
    """C4.5 prints a table's own values: 0.1 for that float32, and not 0.10000000149011612."""
    narrow = list(rows.select_dtypes("float32")) if isinstance(model, C45Classifier) else []
    return rows.assign(**{name: rows[name].to_numpy().astype(str).astype(float) for name in narrow})


def _unblended(model, rows):
    if not isinstance(model, C45Classifier):
        return np.ones(len(rows), bool)
    feature = model.tree_.feature[model.apply(rows)]
    return (feature < 0) | rows.notna().to_numpy()[np.arange(len(rows)), feature.clip(0)]


def _check_saved_copy(model, rows, folder):
    model.save(folder / "model")
    copy = load(folder / "model")
    assert_array_equal(copy.predict(rows), model.predict(rows))
    assert (copy.to_text(), copy.get_params()) == (model.to_text(), model.get_params())


def _check_rules(model, rows, known):
    whole, nodes, predicted = _unblended(model, rows), model.apply(rows), model.predict(rows)
    matched, holds = np.zeros(len(rows), int), cache(partial(_holds, rows=rows, known=known))
    for rule in model.rules(fallbacks=True):
        printed = np.ones(len(rows), bool)
        for condition in rule.conditions:
            printed &= holds(str(condition))
        assert_array_equal(printed, whole & (nodes == rule.node), str(rule))
        assert (predicted[printed] == rule.prediction).all(), rule
        matched += printed
    assert_array_equal(matched, whole)
    for rule in model.rules():
        assert all(CONDITION.fullmatch(str(condition)) for condition in rule.conditions), rule
    # `matches` reads the table again for each rule.
    assert_array_equal(rule.matches(rows), whole & (nodes == rule.node))


def _check_sql(model, rows):
    with connect("sqlite") as database:
        database.load(rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str")))
        assert_array_equal(database.evaluate(model), model.predict(rows))


def _follow_text(text, rows, known):
    """The node of the last line that each row gets to."""
    nodes, arrived = np.zeros(len(rows), int), [np.ones(len(rows), bool)]
    for line in filter(None, map(LINE.fullmatch, text.splitlines())):
        depth = line["indent"].count("|") + 1
        arrived[depth:] = [arrived[depth - 1] & _holds(line["condition"], rows, known)]
        nodes[arrived[depth]] = int(line["node"])
    return nodes


def _holds(text, rows, known):
    """Read a printed condition as docs/reading.md says. An empty one does not parse."""
    parts = CONDITION.fullmatch(text)
    assert parts, f"unreadable condition {text!r}"
    column = rows[parts["column"]]
    missing = column.isna().to_numpy()
    unseen = np.zeros(len(rows), bool)
    if "unseen" in text:
        unseen = ~missing & ~column.isin(known[column.name]).to_numpy()
    if parts["order"]:
        is_number = column.dtype.kind == "f"
        place = float if is_number else column.cat.categories.get_loc
        x = column.to_numpy(float) if is_number else column.cat.codes.to_numpy()
        holds = (x <= place(parts["bound"])) == (parts["order"] == "<=")
        if parts["lower"]:
            holds &= x > place(parts["lower"])
    elif parts["subset"]:
        listed = column.isin(re.findall(r"c\d+", parts["listed"])).to_numpy()
        holds = listed == (parts["subset"] in ("=", "in"))
    else:
        holds = (
            unseen if parts["state"] == "unseen" else np.full(len(rows), "not" in parts["state"])
        )
    holds = holds | (unseen & ("unseen" in parts["also"]))
    return np.where(missing, "missing" in (parts["state"], *parts["also"].split()), holds)
