"""The part of a tree that is shown, in reading order: what text, DOT and the plot all walk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtree._export.conditions import Condition, Writer
from jaxtree._export.paths import Paths
from jaxtree._export.view import View
from jaxtree._ragged import ranges
from jaxtree._tree import Tree


class Entry(NamedTuple):
    node: int
    # Below the top of the view.
    depth: int
    # What leads here from the entry above; None at the top.
    condition: Condition | None
    # This entry stands for the rows that stop at the split `node`.
    stop: bool = False
    # The leaves below this node, where the depth limit hides them.
    hidden_leaves: int = 0

    @property
    def note(self) -> str:
        return f"+ {self.hidden_leaves:,} leaves below" if self.hidden_leaves else ""


def outline(view: View, max_depth: int | None) -> Iterator[Entry]:
    """Depth-first, and in the full form each split's stop after its branches."""
    tree = view.tree
    paths, leaves = Paths(view), leaf_counts(tree)
    pending = [Entry(view.root, 0, None)]
    while pending:
        entry = pending.pop()
        node, depth = entry.node, entry.depth
        if not entry.stop and not tree._is_leaf[node]:
            if depth == max_depth:
                entry = entry._replace(hidden_leaves=leaves.item(node))
            else:
                for end, condition in reversed(paths.exits(node)):
                    if end != node or view.full:
                        pending.append(Entry(end, depth + 1, condition, stop=end == node))
        yield entry


def premises(view: View, write: Writer, limit: int | None = None) -> list[str]:
    """The conditions that lead to the top of the view, ready to be joined by `and`."""
    conditions, texts = Paths(view).reaching(view.root), []
    for condition in conditions:
        phrase = condition.phrase(limit=limit, write=write)
        text = phrase.about(condition.column)
        texts.append(f"({text})" if phrase.alternatives and len(conditions) > 1 else text)
    return texts


def levels(view: View) -> list[Int[np.ndarray, "level"]]:
    """The nodes at each depth below the top of the view."""
    tree, found = view.tree, []
    nodes = np.array([view.root])
    while len(nodes):
        found.append(nodes)
        nodes = tree._children[ranges(tree._child_start[nodes], tree._n_children[nodes])]
    return found


def leaf_counts(tree: Tree) -> Int[np.ndarray, "nodes"]:
    leaves = tree._is_leaf.astype(np.intp)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(leaves, tree._parent[nodes], leaves[nodes])
    return leaves
