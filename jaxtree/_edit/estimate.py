"""Taking every count and value of a tree from given rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtree._data.dataset import Dataset
from jaxtree._data.jax_arrays import to_host
from jaxtree._edit.draft import Draft, Node
from jaxtree._edit.rows import Indices, Rows
from jaxtree._tree import Tree


class Changes(NamedTuple):
    """What the rows forced on a tree's shape, by the nodes' numbers."""

    # Branches that no row reached.
    merged: list[int]
    # Leaves for the values that had no branch at a multiway split.
    added: list[int]


def reestimate(
    tree: Tree,
    data: Dataset,
    monotonic: Sequence[int] | None = None,
    least_rows: int = 1,
    least_share: float = 0.0,
) -> Tree:
    """The tree's splits with the counts and values of these rows, less the branches that get none.

    `data` has the tree's schema and classes, and no category or class outside them. Under the
    `monotonic` signs, the leaves take the weighted isotonic fit. C4.5's trees are not supported.
    A leaf with under `least_rows`, or under `least_share` of the weight, is merged away too.
    """
    draft, rows = Draft.of(tree), Rows.of(tree, replace(data, matrix=to_host(data.matrix)))
    estimate(draft, rows, 0, rows.present)
    least_weight = least_share * rows.split_weight(draft.summary(0))
    while _drop_small_leaves(draft, rows, least_rows, least_weight):
        estimate(draft, rows, 0, rows.present)
    return draft.tree(rows.shift, monotonic)


def _drop_small_leaves(draft: Draft, rows: Rows, least_rows: int, least_weight: float) -> bool:
    """Whether there were any. Its sibling takes such a leaf's rows; a multiway split goes whole.

    A sibling that is a split passes them on, so those below it wait for the next estimate.
    """

    def is_small(number: int) -> bool:
        _, children, summary = draft.nodes[number]
        assert summary is not None
        is_light = rows.split_weight(summary) < least_weight
        return not children and (summary.n_rows < least_rows or is_light)

    pending, dropped = [0], False
    while pending:
        number = pending.pop()
        children = draft.nodes[number].children
        if small := list(filter(is_small, children)):
            others = [child for child in children if child != small[0]]
            draft.nodes[number], dropped = (
                draft.nodes[others[0]] if len(others) == 1 else Node(),
                True,
            )
        else:
            pending.extend(children)
    return dropped


def estimate(draft: Draft, rows: Rows, top: int, reaching: Indices) -> Changes:
    """Send the rows that reach a node through all below it, and change the draft to suit them."""
    changes, nodes = Changes([], []), draft.nodes
    splits, pending = [], [(top, reaching)]
    while pending:
        number, own = pending.pop()
        split, children, _ = nodes[number]
        if not children:
            nodes[number] = Node(summary=rows.summary(own))
            continue
        x = rows.cells(own, split.feature)
        split = split.having_seen(x)
        added = draft.new_leaves(split.n_branches - len(children))
        children, parts = children + added, divide(own, split.branches(x), split.n_branches)
        reached = [branch for branch, part in enumerate(parts) if len(part)]
        changes.merged.extend(c for c, part in zip(children, parts, strict=True) if not len(part))
        if len(reached) == 1:
            # The only branch takes the split's place, and its number.
            nodes[number] = nodes[children[reached[0]]]
            pending.append((number, own))
            continue
        changes.added.extend(added)
        summary = None if rows.adds_up else rows.summary(own)
        nodes[number] = Node(split.with_only(reached), tuple(children[b] for b in reached), summary)
        splits.append(number)
        pending.extend((children[branch], parts[branch]) for branch in reached)

    for number in reversed(splits):
        split, children, summary = nodes[number]
        below = [draft.summary(child) for child in children]
        if draft.template._saw_missing is not None:
            # As in a fit: the heavier branch, and the second of equals.
            split = split.falling_back_on(int(below[0].weight <= below[1].weight))
        nodes[number] = Node(split, children, summary or rows.joined(below))
    return changes


def rows_at(draft: Draft, rows: Rows, number: int) -> Indices:
    """The rows that reach a node of an estimated draft."""
    own, path = rows.present, draft.path(number)
    for above, below in pairwise(path):
        split, children, _ = draft.nodes[above]
        own = own.compress(split.branches(rows.cells(own, split.feature)) == children.index(below))
    return own


def divide(rows: Indices, branch: Int[np.ndarray, "rows"], n_branches: int) -> list[Indices]:
    """Each branch's rows, in their order."""
    if n_branches == 2:
        return [rows.compress(branch == 0), rows.compress(branch == 1)]
    # NumPy sorts integers of up to 16 bits by counting.
    order = branch.astype(np.min_scalar_type(n_branches)).argsort(kind="stable")
    return np.split(rows[order], np.bincount(branch, minlength=n_branches).cumsum()[:-1])
