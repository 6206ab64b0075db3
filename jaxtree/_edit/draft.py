"""A tree whose nodes keep their numbers while its shape changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtree._edit.isotonic import with_isotonic_leaves
from jaxtree._edit.rows import Summary
from jaxtree._edit.splits import Split
from jaxtree._prune.scale import shift_tree
from jaxtree._tree import UNDEFINED, Tree

NO_SPLIT = Split(feature=UNDEFINED, threshold=UNDEFINED)


class Node(NamedTuple):
    split: Split = NO_SPLIT
    # Their numbers, in branch order.
    children: tuple[int, ...] = ()
    # None until rows have been sent through it.
    summary: Summary | None = None


@dataclass
class Draft:
    """The root is node 0. A number that has left the tree is never used again."""

    # For all that is no node: the columns, the classes, the impurity and the costs.
    template: Tree
    # Also some that are no longer below the root.
    nodes: dict[int, Node]
    next_number: int

    @classmethod
    def of(cls, tree: Tree) -> "Draft":
        draft = cls(tree, {}, next_number=1)
        draft.graft(0, tree)
        return draft

    def copy(self) -> "Draft":
        return replace(self, nodes={number: self.nodes[number] for number in self.depth_first()})

    def new_leaves(self, count: int) -> tuple[int, ...]:
        numbers = tuple(range(self.next_number, self.next_number + count))
        self.nodes.update(dict.fromkeys(numbers, Node()))
        self.next_number += count
        return numbers

    def graft(self, top: int, tree: Tree) -> None:
        """Put this tree's splits in the place of a node and all below it."""
        numbers = np.array([top, *self.new_leaves(tree.node_count - 1)])
        self.nodes[top] = Node()
        for node in np.flatnonzero(~tree._is_leaf).tolist():
            children = tuple(numbers[tree.children(node)].tolist())
            self.nodes[numbers.item(node)] = Node(Split.of(tree, node), children)

    def depth_first(self, top: int = 0) -> list[int]:
        order, pending = [], [top]
        while pending:
            order.append(pending.pop())
            pending.extend(reversed(self.nodes[order[-1]].children))
        return order

    def parents(self) -> dict[int, int]:
        """Of every node in the tree but the root."""
        return {child: node for node in self.depth_first() for child in self.nodes[node].children}

    def path(self, number: int) -> list[int]:
        """From the root to the node."""
        path, parents = [number], self.parents()
        while path[-1]:
            path.append(parents[path[-1]])
        return path[::-1]

    def n_leaves(self, top: int = 0) -> int:
        return sum(not self.nodes[number].children for number in self.depth_first(top))

    def summary(self, number: int) -> Summary:
        summary = self.nodes[number].summary
        assert summary is not None
        return summary

    def tree(self, shift: int, signs: Sequence[int] | None) -> Tree:
        """Numbered as in `depth_first`. `shift` is that of the summaries' rows."""
        order, parents, template = self.depth_first(), self.parents(), self.template
        place = {number: index for index, number in enumerate(order)}
        splits = [self.nodes[number].split for number in order]
        summaries = zip(*map(self.summary, order), strict=True)
        n_rows, weight, impurity, raw, counts = map(np.array, summaries)
        node, code, branch = _listed_categories(splits).T.copy()
        saw_missing = np.array([split.saw_missing for split in splits])
        tree = Tree(
            _schema=template._schema,
            _classes=template._classes,
            _impurity_name=template._impurity_name,
            _multiway=template._multiway,
            _c45=False,
            _parent=np.array([-1, *(place[parents[number]] for number in order[1:])]),
            feature=np.array([split.feature for split in splits]),
            threshold=np.array([split.threshold for split in splits], np.float64),
            _missing_branch=np.array([split.missing for split in splits]),
            _unseen_branch=np.array([split.unseen for split in splits]),
            _category_node=node,
            _category_code=code,
            _category_branch=branch,
            n_node_samples=n_rows,
            weighted_n_node_samples=weight.astype(np.float64),
            impurity=impurity,
            value=raw.copy() if template._classes is None else raw / weight[:, None, None],
            _raw=raw,
            _counts=counts,
            _saw_missing=None if template._saw_missing is None else saw_missing,
            _costs=template._costs,
            _isotonic_signs=None if signs is None else np.array(signs, np.int64),
        )
        return shift_tree(with_isotonic_leaves(tree), -shift)


def _listed_categories(splits: Sequence[Split]) -> Int[np.ndarray, "listed 3"]:
    """Node, code and branch, in that order of sorting."""
    triples = [
        (node, *pair) for node, split in enumerate(splits) for pair in sorted(split.listed.items())
    ]
    return np.array(triples, np.int64).reshape(-1, 3)
