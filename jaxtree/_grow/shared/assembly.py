"""From the records of a growth to a `Tree`."""

import numpy as np
from jaxtyping import Float64

from jaxtree._grow.shared.grown import Grown
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import select
from jaxtree._tree import BLEND, STOP, UNDEFINED, Tree
from jaxtree._typing import Host


def assemble(problem: Problem, grown: Grown, thresholds: Float64[Host, "splits"]) -> Tree:
    """The nodes keep their numbers. The threshold of a categorical split is ignored."""
    nodes, splits, groupings = grown
    is_numeric = ~np.isnan(splits.low)

    def by_node(of_splits: Host, at_leaves: float) -> Host:
        field = np.full(len(nodes.parent), at_leaves, of_splits.dtype)
        field[splits.node] = of_splits
        return field

    # A value of a kind that the split never saw takes the heavier of two branches.
    unseen = np.where(is_numeric | problem.options.multiway, STOP, splits.heavier)
    for_numbers = np.where(splits.saw_missing, splits.missing_part, splits.heavier)
    missing_branch = by_node(np.where(is_numeric, for_numbers, unseen), STOP)
    saw_missing = by_node(is_numeric & splits.saw_missing, False)
    feature = by_node(splits.column, UNDEFINED)
    if len(groupings.code):
        is_missing = groupings.code == problem.data.schema.n_categories[feature[groupings.split]]
        missing, groupings = select(groupings, is_missing), select(groupings, ~is_missing)
        missing_branch[missing.split], saw_missing[missing.split] = missing.branch, True
    if problem.rules.missing_apart:
        missing_branch[splits.node] = BLEND

    raw = np.moveaxis(nodes.raw, -1, 0)
    value = raw / nodes.weight[:, None, None] if problem.layout.n_classes else raw.copy()
    if nodes.bounds is not None:
        value[:, 0, -1] = np.clip(value[:, 0, -1], *nodes.bounds)
        if problem.layout.n_classes == 2:
            value[:, 0, 0] = 1 - value[:, 0, 1]
    return Tree(
        _schema=problem.data.schema,
        _classes=problem.data.classes,
        _impurity_name=problem.criterion.impurity_name,
        _multiway=problem.options.multiway,
        _c45=problem.rules.missing_apart,
        _parent=nodes.parent,
        feature=feature,
        threshold=by_node(np.where(is_numeric, thresholds, np.nan), UNDEFINED),
        _missing_branch=missing_branch,
        _unseen_branch=by_node(unseen, STOP),
        _saw_missing=saw_missing,
        _category_node=groupings.split,
        _category_code=groupings.code.astype(np.int64, copy=False),
        _category_branch=groupings.branch,
        n_node_samples=nodes.n_rows,
        weighted_n_node_samples=nodes.weight,
        impurity=nodes.impurity,
        value=value,
        _raw=raw,
        _counts=np.moveaxis(nodes.counts, -1, 0),
    )
