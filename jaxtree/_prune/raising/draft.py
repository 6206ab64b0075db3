"""A C4.5 tree that can be changed in place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int32, Int64

from jaxtree._ragged import ranges, starts
from jaxtree._tree import BLEND, STOP, UNDEFINED, Tree, collapse_nodes

NO_NODE = -1


class Draft(NamedTuple):
    """Node 0 is the root. There is room for nodes beyond those in use.

    A row is *complete* if it has a value in every column that the tree tests.
    """

    feature: Int32[np.ndarray, "nodes"]
    # NaN at a categorical split.
    threshold: Float64[np.ndarray, "nodes"]
    saw_missing: Bool[np.ndarray, "nodes"]
    # NO_NODE at the root, and at the top of a subtree that was dropped.
    parent: Int32[np.ndarray, "nodes"]
    # The children are a linked list, in no order. A leaf has NO_NODE first.
    first_child: Int32[np.ndarray, "nodes"]
    next_sibling: Int32[np.ndarray, "nodes"]
    # The category that leads to the node, or its side of a threshold.
    code: Int32[np.ndarray, "nodes"]

    # Below the root these start at zero, and are filled in as the rows come down.
    weights: Float64[np.ndarray, "nodes classes"]
    complete_weights: Float64[np.ndarray, "nodes classes"]
    counts: Int32[np.ndarray, "nodes classes"]
    # The errors that the subtree is charged, and would be for its complete rows alone.
    charge: Float64[np.ndarray, "nodes"]
    complete_charge: Float64[np.ndarray, "nodes"]
    # Where the node's own parts of rows lie among those of its parent.
    own_start: Int64[np.ndarray, "nodes"]
    own_end: Int64[np.ndarray, "nodes"]


def draft_of(tree: Tree, capacity: int) -> Draft:
    children, n_nodes, n_classes = tree._children, tree.node_count, tree.value.shape[-1]
    first_child, next_sibling = np.full((2, n_nodes), NO_NODE, np.int32)
    splits = np.flatnonzero(~tree._is_leaf)
    first_child[splits] = children[tree._child_start[splits]]
    are_siblings = np.diff(tree._parent[children]) == 0
    next_sibling[children[:-1]] = np.where(are_siblings, children[1:], NO_NODE)
    code = np.zeros(n_nodes, np.int32)
    code[children] = ranges(np.zeros_like(splits), tree._n_children[splits])
    code[children[tree._child_start[tree._category_node] + tree._category_branch]] = (
        tree._category_code
    )

    def zeros(dtype: type, *shape: int) -> np.ndarray:
        return np.zeros((capacity, *shape), dtype)

    return Draft(
        feature=widened(tree.feature.astype(np.int32), capacity),
        threshold=widened(tree.threshold, capacity),
        saw_missing=zeros(bool),
        parent=widened(tree._parent.astype(np.int32), capacity),
        first_child=widened(first_child, capacity),
        next_sibling=widened(next_sibling, capacity),
        code=widened(code, capacity),
        weights=widened(tree._raw[:1, 0], capacity),
        complete_weights=zeros(np.float64, n_classes),
        counts=widened(tree._counts[:1, 0].astype(np.int32), capacity),
        charge=zeros(np.float64),
        complete_charge=zeros(np.float64),
        own_start=zeros(np.int64),
        own_end=zeros(np.int64),
    )


def widened(array: np.ndarray, length: int) -> np.ndarray:
    """A copy with zeros after it."""
    wider = np.zeros((length, *array.shape[1:]), array.dtype)
    wider[: len(array)] = array
    return wider


def finish(draft: Draft, n_nodes: int, grown: Tree) -> Tree:
    """The tree as it now stands, without the branches that no row reaches."""
    order, parent = _by_level(draft, n_nodes)
    fan = np.bincount(parent[1:], minlength=len(order))
    weights, counts = draft.weights[order], draft.counts[order].astype(grown._counts.dtype)
    weight = weights.sum(-1)
    value = weights / weight[:, None]
    branch = ranges(np.zeros_like(fan), fan)
    listed = np.isnan(draft.threshold[order])[parent[1:]]
    tree = replace(
        grown,
        _parent=parent,
        feature=np.where(fan > 0, draft.feature[order], UNDEFINED).astype(np.intp),
        threshold=draft.threshold[order],
        _missing_branch=np.full(len(order), BLEND, grown._missing_branch.dtype),
        _unseen_branch=np.full(len(order), STOP, grown._unseen_branch.dtype),
        _category_node=parent[1:][listed],
        _category_code=draft.code[order[1:]][listed].astype(np.intp),
        _category_branch=branch[listed],
        n_node_samples=counts.sum(-1),
        weighted_n_node_samples=weight,
        impurity=(value * np.log2(1 / np.where(value > 0, value, 1))).sum(-1),
        value=value[:, None],
        _raw=weights[:, None],
        _counts=counts[:, None],
        _saw_missing=draft.saw_missing[order],
    )
    return collapse_nodes(tree, fan < 2)


def _by_level(draft: Draft, n_nodes: int) -> tuple[Int64[np.ndarray, "kept"], ...]:
    """The nodes that hold rows, siblings in order of their codes, and each one's parent's place."""
    children = np.flatnonzero(draft.parent[:n_nodes] != NO_NODE)
    children = children[draft.counts[children].any(-1)]
    children = children[np.lexsort((draft.code[children], draft.parent[children]))]
    fan = np.bincount(draft.parent[children], minlength=n_nodes)
    first = starts(fan)
    levels, parents, done = [np.zeros(1, np.intp)], [np.full(1, NO_NODE)], 0
    while len(nodes := levels[-1]):
        levels.append(children[ranges(first[nodes], fan[nodes])])
        parents.append((done + np.arange(len(nodes))).repeat(fan[nodes]))
        done += len(nodes)
    return np.concatenate(levels), np.concatenate(parents)
