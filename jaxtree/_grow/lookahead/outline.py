"""A tree's splits in the table's own columns and values, from a search or from a grown tree."""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int

from jaxtree._grow.lookahead.sample import Sample, Split
from jaxtree._grow.lookahead.search import ROOT, Sketch
from jaxtree._schema import Schema
from jaxtree._tree import Tree
from jaxtree._typing import Host

NO_CODES = np.zeros(0, np.int64)


class Test(NamedTuple):
    column: int
    # Numbers up to this one go left; NaN for categories.
    low: float = np.nan
    missing_left: bool = False
    # The codes that go left, among those that it has a side for. Missing follows the last code.
    left: Int[Host, "some"] = NO_CODES
    known: Int[Host, "listed"] = NO_CODES


# Numbered as a sketch.
Outline: TypeAlias = dict[int, Test]


def outline_of_sketch(sketch: Sketch, sample: Sample, schema: Schema) -> Outline:
    outline, pending = {}, [(ROOT, np.arange(sample.n_rows))]
    while pending:
        node, rows = pending.pop()
        if node in sketch:
            left, right = sample.sides(sketch[node], rows)
            outline[node] = _test_of(sketch[node], sample, schema, right)
            pending += [(2 * node, left), (2 * node + 1, right)]
    return outline


def outline_of_tree(tree: Tree) -> Outline:
    outline, pending = {}, [(ROOT, 0)]
    while pending:
        number, node = pending.pop()
        if tree._is_leaf[node]:
            continue
        column, missing_left = int(tree.feature[node]), bool(tree._missing_branch[node] == 0)
        outline[number] = Test(column, float(tree.threshold[node]), missing_left)
        if tree._schema.categorical[column]:
            own = tree._category_node == node
            known = np.append(tree._category_code[own], tree._schema.n_categories[column])
            left = known[np.append(tree._category_branch[own] == 0, missing_left)]
            outline[number] = Test(column, left=left, known=known)
        pending += [(2 * number + side, child) for side, child in enumerate(tree.children(node))]
    return outline


def _test_of(split: Split, sample: Sample, schema: Schema, right: Int[Host, "some"]) -> Test:
    """`right` are the sample's rows that it sends right."""
    column, values = int(sample.columns[split.column]), sample.values[split.column]
    if split.left is not None:
        codes = np.append(values, schema.n_categories[column]).astype(np.int64)
        return Test(column, left=codes[split.left], known=codes)
    # The table may have values above the sample's, and they are no reason for a threshold.
    if (sample.ranks[split.column, right] == len(values)).all():
        return Test(column, np.inf)
    return Test(column, float(values[split.low]), split.missing_left)
