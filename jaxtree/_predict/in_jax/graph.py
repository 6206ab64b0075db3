"""A tree rewritten so that one kind of step walks it: compare a number, and take one of two slots.

The nodes take the first slots, level by level. A categorical split becomes a balanced search over
the runs of codes that share a branch, so its size follows the categories that it saw. A row has
stopped when a step leaves it where it was.

Say that a split sends the codes 0 and 1 left and 2 right, and stops any other. Its runs begin at
-inf (stop), 0 (left), 2 (right) and 3 (stop), and its slots are:

    slot  threshold  left   which is
    0     1          3      the split
    1, 2                    its children
    3     -1         5      a test: below the code 0?
    4     2          7      a test: up to the code 2?
    5, 8  inf        5, 8   stops, at the split's node
    6, 7                    copies of the slots 1 and 2
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int, UInt32

from jaxtree._predict.in_jax.words import threshold_keys
from jaxtree._predict.memo import per_tree
from jaxtree._ragged import ranges, starts
from jaxtree._tree import Tree

# The columns of a record. The words of the threshold's key come last.
FEATURE, LEFT, MISSING, KEY = range(4)


class Graph(NamedTuple):
    feature: Int[np.ndarray, "slots"]
    threshold: Float64[np.ndarray, "slots"]
    # Where `x <= threshold` goes; a larger x takes the slot after it.
    left: Int[np.ndarray, "slots"]
    missing: Int[np.ndarray, "slots"]
    # The node of a row that stops here.
    node: Int[np.ndarray, "slots"]
    # No row takes more steps than this.
    depth: int


class CodeRuns(NamedTuple):
    """Each categorical split's codes, cut where the branch changes; sorted by (node, first)."""

    node: Int[np.ndarray, "runs"]
    first: Float64[np.ndarray, "runs"]
    branch: Int[np.ndarray, "runs"]


@per_tree
def graph(tree: Tree) -> Graph:
    node, slot = np.concatenate(tree._levels), node_slots(tree)
    own, is_leaf, branch = np.arange(len(node)), tree._is_leaf[node], tree._missing_branch[node]
    left = own.copy()
    left[~is_leaf] = slot[tree._children[tree._child_start[node[~is_leaf]]]]
    nodes = Graph(
        feature=np.maximum(tree.feature[node], 0),
        threshold=np.where(is_leaf, np.inf, tree.threshold[node]),
        left=left,
        missing=np.where(branch < 0, own, left + branch),
        node=node,
        depth=tree.max_depth,
    )
    if not np.isnan(tree.threshold).any():
        return nodes
    return _with_searches(nodes, slot, _runs(tree))


def node_slots(tree: Tree) -> Int[np.ndarray, "nodes"]:
    slot = np.empty(tree.node_count, np.intp)
    slot[np.concatenate(tree._levels)] = np.arange(tree.node_count)
    return slot


def records(graph: Graph, words: int, capacity: int) -> UInt32[np.ndarray, "capacity fields"]:
    """What a step reads, side by side, for numbers of so many words."""
    fields = [graph.feature, graph.left, graph.missing, *threshold_keys(graph.threshold, words).T]
    return padded(np.stack(fields, axis=1, dtype=np.uint32, casting="unsafe"), capacity)


def padded(array: np.ndarray, capacity: int) -> np.ndarray:
    return np.pad(array, [(0, capacity - len(array))] + [(0, 0)] * (array.ndim - 1))


def capacity_for(count: int, least: int, factor: int) -> int:
    """The first of `least`, `least * factor`, ... that holds `count`."""
    while least < count:
        least *= factor
    return least


def _runs(tree: Tree) -> CodeRuns:
    splits = np.flatnonzero(np.isnan(tree.threshold))
    node, code = tree._category_node, tree._category_code
    # Unseen codes lie before the first listed one, and after each whose successor is not listed.
    gap = np.append((np.diff(node) != 0) | (np.diff(code) != 1), True)
    node = np.concatenate([splits, node, node[gap]])
    first = np.concatenate([np.full(len(splits), -np.inf), code, code[gap] + 1])
    branch = tree._unseen_branch[node].astype(np.intp)
    branch[len(splits) :][: len(code)] = tree._category_branch

    order = np.lexsort((first, node))
    node, first, branch = node[order], first[order], branch[order]
    # A search needs two runs, even where the split sets only the missing values apart.
    is_lowest = first == -np.inf
    changes = is_lowest | np.append(True, is_lowest[:-1] | (np.diff(branch) != 0))
    return CodeRuns(node[changes], first[changes], branch[changes])


def _with_searches(nodes: Graph, slot: Int[np.ndarray, "nodes"], runs: CodeRuns) -> Graph:
    """Lay out each split's search over its n runs as a heap.

    Position 1 is the split's own slot, position p leads to 2p and 2p + 1, and the positions from
    n on are the runs. A run's slot is a copy of its child's, or else stops the row.
    """
    splits, counts = np.unique(runs.node, return_counts=True)
    sizes = 2 * counts - 1
    position = ranges(np.ones_like(sizes), sizes)
    n, first_run = counts.repeat(sizes), starts(counts).repeat(sizes)
    split = slot[splits].repeat(sizes)
    base = (len(slot) + starts(sizes - 1) - 2).repeat(sizes)
    own = np.where(position == 1, split, base + position)

    is_test = position < n
    run = first_run + _lowest_run(np.where(is_test, 2 * position + 1, position), n)
    feature, threshold, left, missing, node = fields = [
        padded(field, len(slot) + (sizes - 1).sum()) for field in nodes[:-1]
    ]
    feature[own], node[own] = nodes.feature[split], nodes.node[split]
    threshold[own] = np.where(is_test, runs.first[run] - 1, np.inf)
    left[own] = np.where(is_test, base + 2 * position, own)
    missing[own] = np.where(position == 1, nodes.missing[split], own)

    goes_on = ~is_test & (runs.branch[run] >= 0)
    copy, child = own[goes_on], (nodes.left[split] + runs.branch[run])[goes_on]
    for field in fields:
        field[copy] = field[child]
    return Graph(feature, threshold, left, missing, node, nodes.depth * _bits(counts).max())


def _lowest_run(position: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The rank of the leftmost run at or below each position of a heap of n runs."""
    position = position << np.maximum(_bits(n) - _bits(position), 0)
    position <<= position < n
    # The heap's last, partial row holds the lowest runs.
    return (position - (1 << _bits(n - 1))) % n


def _bits(counts: np.ndarray) -> np.ndarray:
    return np.frexp(counts)[1].astype(np.intp)
