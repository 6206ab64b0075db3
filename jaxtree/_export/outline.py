"""The part of a tree that is shown, in reading order: what text, DOT and the plot all walk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtree._export.conditions import Condition
from jaxtree._export.paths import Paths
from jaxtree._export.view import View
from jaxtree._tree import Tree


class Entry(NamedTuple):
    node: int
    depth: int
    # What leads here from the entry above; None at the root.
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
    paths, leaves = Paths(view), _leaf_counts(tree)
    pending = [Entry(0, 0, None)]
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


def _leaf_counts(tree: Tree) -> Int[np.ndarray, "nodes"]:
    leaves = tree._is_leaf.astype(np.intp)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(leaves, tree._parent[nodes], leaves[nodes])
    return leaves
