"""A graph laid out for the CPU's loops, and the step that they take.

A search among 100,000 categories takes 17 steps, so most categorical splits get a table instead,
with the branch of every code. Only a split that saw few of its column's categories keeps its
search, and so memory still follows what each split saw.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Shaped

from jaxtree._kernels.loops import inner
from jaxtree._predict.graph import Graph, graph_searching
from jaxtree._predict.memo import per_tree
from jaxtree._predict.words import floor_to_float32
from jaxtree._schema import UNSEEN
from jaxtree._tree import Tree

# A binary split's table of this many codes for each that it saw is no larger than its search.
CODES_PER_LISTED = 64

LINKS = [("feature", np.uint32), ("left", np.uint32), ("missing", np.uint32)]
# Where a slot's table begins, with UNSEEN; how far apart its entries lie; and its last code.
SPAN = np.dtype([("start", np.uint64), ("stride", np.uint32), ("last_code", np.float32)])


class Steps(NamedTuple):
    # `Graph`'s threshold and LINKS, side by side so that a step reads one line of the cache.
    records: Shaped[np.ndarray, "slots"]
    # A SPAN for each slot; empty if no split has a table.
    spans: Shaped[np.ndarray, "slots"]
    # The tables, of branches or STOP. Those of one column are interleaved, so that a row finds its
    # entries of several splits in one line of the cache. Slots without one share the first, a 0.
    branches: Int[np.ndarray, "codes"]


@inner
def next_slot(
    records: Shaped[np.ndarray, "slots"],
    spans: Shaped[np.ndarray, "slots"],
    branches: Int[np.ndarray, "codes"],
    slot: np.uint32,
    x: float,
) -> np.uint32:
    """Where a row goes from `slot`, if `x` is its value of that slot's feature."""
    record = records[slot]
    if np.isnan(x):
        return record["missing"]
    branch = np.int64(x > record["threshold"])
    if len(spans):
        # Every slot reads a table, since the processor could not guess which ones have their own.
        span = spans[slot]
        code = min(max(x, UNSEEN), span["last_code"])
        branch += branches[span["start"] + np.uint64(code - UNSEEN) * span["stride"]]
    return slot if branch < 0 else np.uint32(record["left"] + branch)


@per_tree
def cpu_graph(tree: Tree) -> Graph:
    return graph_searching(tree, np.isnan(tree.threshold) & ~_has_table(tree))


@per_tree
def steps(tree: Tree, dtype: np.dtype) -> Steps:
    """The steps for a table of float32 or float64."""
    plan = cpu_graph(tree)
    # No code exceeds NaN, the threshold of a split with a table.
    threshold = floor_to_float32(plan.threshold) if dtype == np.float32 else plan.threshold
    records = np.empty(len(plan.node), np.dtype([("threshold", dtype), *LINKS], align=True))
    records["threshold"] = threshold
    for name, _ in LINKS:
        records[name] = getattr(plan, name)

    spans, branches = _tables(tree)
    return Steps(records, spans[plan.node] if len(branches) > 1 else spans[:0], branches)


def _tables(tree: Tree) -> tuple[Shaped[np.ndarray, "nodes"], Int[np.ndarray, "codes"]]:
    """Each node's SPAN, and the entries that they point into."""
    has_table = _has_table(tree)
    spans = np.zeros(tree.node_count, SPAN)
    spans["last_code"] = UNSEEN
    branch_type = np.int8 if tree._n_children.max() <= np.iinfo(np.int8).max else np.int32
    blocks, start = [np.zeros(1, branch_type)], 1
    for feature in np.unique(tree.feature[has_table]):
        splits = np.flatnonzero(has_table & (tree.feature == feature))
        n_categories = tree._schema.n_categories[feature]
        spans["start"][splits] = start + np.arange(len(splits))
        spans["stride"][splits], spans["last_code"][splits] = len(splits), n_categories - 1
        blocks.append(np.tile(tree._unseen_branch[splits].astype(branch_type), 1 + n_categories))
        start += len(blocks[-1])

    branches, listed = np.concatenate(blocks), has_table[tree._category_node]
    span = spans[tree._category_node[listed]]
    position = (tree._category_code[listed] - UNSEEN).astype(np.uint64)
    branches[span["start"] + position * span["stride"]] = tree._category_branch[listed]
    return spans, branches


def _has_table(tree: Tree) -> Bool[np.ndarray, "nodes"]:
    listed = np.bincount(tree._category_node, minlength=tree.node_count)
    return tree._schema.n_categories[np.maximum(tree.feature, 0)] < CODES_PER_LISTED * listed
