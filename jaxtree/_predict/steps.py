"""A graph laid out for the CPU's loops, and the step that they take.

A search among 100,000 categories takes 17 steps, so most categorical splits get a table instead,
with the branch of every code. Only a split that saw few of its column's categories keeps its
search, and so memory still follows what each split saw.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from jaxtree._kernels.loops import inner
from jaxtree._predict.graph import Graph, graph_searching
from jaxtree._predict.memo import per_tree
from jaxtree._predict.words import floor_to_float32
from jaxtree._ragged import starts
from jaxtree._schema import UNSEEN
from jaxtree._tree import Tree

# A binary split's table of this many codes for each that it saw is no larger than its search.
CODES_PER_LISTED = 64

LINKS = [("feature", np.uint32), ("left", np.uint32), ("missing", np.uint32)]
# Where a slot's table begins, with UNSEEN, and its last code.
SPAN = np.dtype([("start", np.uint64), ("last_code", np.float64)])


class Steps(NamedTuple):
    # `Graph`'s threshold and LINKS, side by side so that a step reads one line of the cache.
    records: Shaped[np.ndarray, "slots"]
    # A SPAN for each slot; empty if no split has a table.
    spans: Shaped[np.ndarray, "slots"]
    # The tables, of branches or STOP. The slots without one share the first entry, a 0.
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
        branch += branches[span["start"] + np.uint32(code - UNSEEN)]
    return slot if branch < 0 else np.uint32(record["left"] + branch)


@per_tree
def cpu_graph(tree: Tree) -> Graph:
    return graph_searching(tree, np.isnan(tree.threshold) & (_table_sizes(tree) == 0))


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

    sizes = _table_sizes(tree)
    start = np.where(sizes > 0, 1 + starts(sizes), 0)
    node = plan.node if sizes.any() else plan.node[:0]
    spans = np.empty(len(node), SPAN)
    spans["start"], spans["last_code"] = start[node], UNSEEN + np.maximum(sizes[node] - 1, 0)

    branch_type = np.int8 if tree._n_children.max() <= np.iinfo(np.int8).max else np.int32
    branches = np.insert(tree._unseen_branch.astype(branch_type).repeat(sizes), 0, 0)
    listed = sizes[tree._category_node] > 0
    at = start[tree._category_node[listed]] + tree._category_code[listed] - UNSEEN
    branches[at] = tree._category_branch[listed]
    return Steps(records, spans, branches)


def _table_sizes(tree: Tree) -> Int[np.ndarray, "nodes"]:
    """The entries of each node's table: UNSEEN and its column's codes; 0 if it has none."""
    listed = np.bincount(tree._category_node, minlength=tree.node_count)
    size = 1 + tree._schema.n_categories[np.maximum(tree.feature, 0)]
    return np.where(size <= CODES_PER_LISTED * listed, size, 0)
