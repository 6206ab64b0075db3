"""Moving rows down the nodes, a level at a time."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float64, Int
from onnx import TensorProto

from jaxtree._data.limits import MAX_CATEGORIES
from jaxtree._export.onnx_model.graph import Graph, loop
from jaxtree._predict.route import shares
from jaxtree._schema import UNSEEN
from jaxtree._tree import Tree


class Steps(NamedTuple):
    """Each node's test and its next nodes. A leaf, or a value with no single branch, stays."""

    # Of its column among the tested ones.
    position: Int[np.ndarray, "nodes"]
    threshold: Float64[np.ndarray, "nodes"]
    above: Int[np.ndarray, "nodes"]
    # At a categorical split, for the categories that are not listed.
    below: Int[np.ndarray, "nodes"]
    missing: Int[np.ndarray, "nodes"]
    listed_node: Int[np.ndarray, "listed"]
    listed_code: Int[np.ndarray, "listed"]
    listed_child: Int[np.ndarray, "listed"]


class Parts(NamedTuple):
    """Vectors with an item for each part of a row."""

    node: str
    row: str
    weight: str


def steps_of(tree: Tree, tested: Int[np.ndarray, "tested"], first: int = 0) -> Steps:
    """With the nodes numbered from `first`."""
    nodes, listed = np.arange(tree.node_count), tree._category_node

    def child(branch: Any) -> Int[np.ndarray, "nodes"]:
        branch = np.broadcast_to(branch, nodes.shape)
        moves, ends = ~tree._is_leaf & (branch >= 0), nodes.copy()
        ends[moves] = tree._children[tree._child_start[moves] + branch[moves]]
        return ends + first

    return Steps(
        position=tested.searchsorted(tree.feature),
        threshold=tree.threshold,
        above=child(1),
        below=child(np.where(np.isnan(tree.threshold), tree._unseen_branch, 0)),
        missing=child(tree._missing_branch),
        listed_node=listed + first,
        listed_code=tree._category_code,
        listed_child=tree._children[tree._child_start[listed] + tree._category_branch] + first,
    )


def walk(graph: Graph, steps: Steps, depth: int, matrix: str, root: str | int = 0) -> str:
    """The node where each row stops."""
    roots = graph("Expand", root, graph("Shape", matrix, end=1))

    def level(step: Graph, node: str) -> list[str]:
        position = step("Unsqueeze", step("Gather", graph.constant(steps.position), node), [1])
        x = step("Squeeze", step("GatherElements", matrix, position, axis=1), [1])
        return [_step(step, graph, steps, x, node)]

    return _descend(graph, depth, level, {roots: TensorProto.INT64})[0]


def walk_in_parts(graph: Graph, tree: Tree, steps: Steps, matrix: str) -> Parts:
    """Where the parts of each row stop."""
    n_rows = graph("Shape", matrix, end=1)
    rows = graph("Range", 0, graph("Squeeze", n_rows), 1)
    cells, width = graph("Reshape", matrix, [-1]), graph("Shape", matrix, start=1)

    def level(step: Graph, node: str, row: str, weight: str) -> list[str]:
        def look_up(table: np.ndarray, index: str) -> str:
            return step("Gather", graph.constant(table), index)

        cell = step("Add", step("Mul", row, width), look_up(steps.position, node))
        x = step("Gather", cells, cell)
        blends = step("And", step("IsNaN", x), look_up(~tree._is_leaf, node))
        part, branch = _repeat(step, step("Where", blends, look_up(tree._n_children, node), 1))
        next_node = _step(step, graph, steps, x, node)
        blends, node, next_node, row, weight = (
            step("Gather", vector, part) for vector in (blends, node, next_node, row, weight)
        )
        # A leaf's children may begin past the end.
        children = np.append(tree._children, 0)
        child = look_up(children, step("Add", look_up(tree._child_start, node), branch))
        share = step("Where", blends, look_up(shares(tree), child), 1.0)
        return [step("Where", blends, child, next_node), row, step("Mul", weight, share)]

    whole = {
        graph("Expand", 0, n_rows): TensorProto.INT64,
        rows: TensorProto.INT64,
        graph("Expand", 1.0, n_rows): TensorProto.DOUBLE,
    }
    return Parts(*_descend(graph, tree.max_depth, level, whole))


def _repeat(step: Graph, counts: str) -> tuple[str, str]:
    """With item i repeated `counts[i]` > 0 times: the item at each place, and which copy it is."""
    starts = step("CumSum", counts, 0, exclusive=1)
    total = step("ReduceSum", counts)
    ones = step("Expand", 1, step("Shape", counts))
    is_start = step("ScatterElements", step("Expand", 0, total), starts, ones)
    item = step("Sub", step("CumSum", is_start, 0), 1)
    places = step("Range", 0, step("Squeeze", total), 1)
    return item, step("Sub", places, step("Gather", starts, item))


def _descend(
    graph: Graph, depth: int, level: Callable[..., list[str]], start: Mapping[str, int]
) -> list[str]:
    """Call `level` on vectors, given with their types, until the first stays: the nodes."""
    step = Graph(f"{graph.prefix}step_")

    def turn(_: str, *before: str) -> tuple[str, list[str]]:
        after = level(step, *before)
        # A row only ever moves to a higher number, and a new part is at no root.
        sums = [step("ReduceSum", nodes[0], keepdims=0) for nodes in (after, before)]
        return step("Greater", *sums), after

    return loop(graph, step, turn, depth, {name: (kind, 1) for name, kind in start.items()})


def _step(step: Graph, outer: Graph, steps: Steps, x: str, node: str) -> str:
    """Each row's next node."""

    def at_node(table: np.ndarray) -> str:
        return step("Gather", outer.constant(table), node)

    is_missing, threshold = step("IsNaN", x), at_node(steps.threshold)
    # Nothing is above a categorical split's threshold of NaN.
    is_above = step("Greater", x, threshold)
    next_node = step("Where", is_above, at_node(steps.above), at_node(steps.below))
    if len(steps.listed_node):
        # One key for each (node, code), with room for UNSEEN between two nodes' codes.
        width = MAX_CATEGORIES + 1
        has_code = step("And", step("IsNaN", threshold), step("Not", is_missing))
        code = step("Cast", step("Where", has_code, x, float(UNSEEN)), to=TensorProto.INT64)
        key = step("Add", step("Mul", node, width), code)
        keys = steps.listed_node * width + steps.listed_code
        found = step.look_up(key, keys, steps.listed_child, -1)
        next_node = step("Where", step("Less", found, 0), next_node, found)
    return step("Where", is_missing, at_node(steps.missing), next_node)
