"""The part of a tree that is shown, in reading order: what text, DOT and the plot all walk."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._export import words
from jaxtree._export.conditions import Condition, Paths
from jaxtree._tree import Tree
from jaxtree._typing import Host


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


def outline(tree: Tree, max_depth: int | None) -> Iterator[Entry]:
    """Depth-first, each split's stop after its branches."""
    paths, leaves = Paths(tree), _leaf_counts(tree)
    pending = [Entry(0, 0, None)]
    while pending:
        entry = pending.pop()
        node, depth = entry.node, entry.depth
        if not entry.stop and not tree._is_leaf[node]:
            if depth == max_depth:
                entry = entry._replace(hidden_leaves=leaves.item(node))
            else:
                for end, condition in reversed(paths.exits(node)):
                    pending.append(Entry(end, depth + 1, condition, stop=end == node))
        yield entry


def training_rows(tree: Tree, entry: Entry) -> str:
    return words.rows(0 if entry.stop else tree.n_node_samples.item(entry.node))


def _leaf_counts(tree: Tree) -> Annotated[Host, "nodes"]:
    leaves = tree._is_leaf.astype(np.intp)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(leaves, tree._parent[nodes], leaves[nodes])
    return leaves
