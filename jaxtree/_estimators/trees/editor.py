"""What `edit` returns."""

from __future__ import annotations

import warnings
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

from jaxtree._edit.checks import Refusal, checked_split
from jaxtree._edit.draft import Draft, Node
from jaxtree._edit.estimate import Changes, estimate, rows_at
from jaxtree._edit.reading import read_rows
from jaxtree._edit.requests import read_feature, read_split, written
from jaxtree._edit.rows import Indices, Rows
from jaxtree._edit.search import Search
from jaxtree._edit.splits import Split
from jaxtree._edit.text import numbered_text
from jaxtree._estimators.fitted_tree import with_tree
from jaxtree._estimators.fitting.subtrees import for_share, grow_subtree, with_limits
from jaxtree._prune.scale import cost_shift, shifted
from jaxtree._tree import Tree

Model = TypeVar("Model")

# A warning names this many nodes.
NAMED_NODES = 12


class TreeShapeWarning(UserWarning):
    """The rows made the editor merge or add a branch."""


class Editor(Generic[Model]):
    """A fitted model's tree, with the rows that it is estimated from. It prints as the tree.

    A node keeps its number, and new nodes get new ones. The edits return the editor, so they can
    be chained. One that is refused raises a ValueError, and changes nothing.
    """

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self._model = copy(model)
        # A draw would move a RandomState on.
        self._model.random_state = deepcopy(model.random_state)
        tree = self._model._tree()
        if tree._blends:
            raise ValueError(
                "edit() does not support C45Classifier, which sends parts of a row down several "
                "branches. Use DecisionTreeClassifier(criterion='gain_ratio', multiway=True)."
            )
        self._model._check_parameters(*self._model._parameters)
        tree, data = read_rows(tree, X, y, sample_weight, getattr(model, "class_weight", None))
        self._options = replace(self._model._options(data), multiway=tree._multiway)
        self._rows, self._draft = Rows.of(tree, data), Draft.of(tree)
        self._settle(self._draft, 0, self._rows.present, stacklevel=4)

    def candidates(self, node: int) -> dict[str, list[Any]]:
        """Each column's best split of the node, best first, as columns ready for a data frame.

        They are `feature`; `at`, as `split` takes it; `gain`, the node's impurity less that of
        its branches; and `n_rows`, of each branch. The model's limits on a leaf and its
        `monotonic_cst` hold, and a column that has no such split is left out.
        """
        node, rows = self._known(node), self._rows
        found = self._search(node, self._rows_at(node)).ranked(self._model.n_jobs)
        columns = rows.data.schema.columns
        splits, multiway = [each.split for each in found], self._options.multiway
        shift = cost_shift(rows.impurity_name, rows.shift)
        return {
            "feature": [columns[split.feature].name for split in splits],
            "at": [written(split, columns[split.feature], multiway) for split in splits],
            "gain": [float(shifted(each.gain, -shift)) for each in found],
            "n_rows": [each.rows_by_branch for each in found],
        }

    def children(self, node: int) -> list[int]:
        """The numbers of the node's children, in branch order; none for a leaf."""
        return list(self._draft.nodes[self._known(node)].children)

    def split(self, node: int, feature: str | int, at: Any = None) -> Self:
        """Split the node by a column, which is given by its name or position.

        `at` is a threshold, up to which rows take the first branch; or the list of categories
        that do, with None for missing; or None, for the column's best split. If the node has a
        threshold on this column already, that moves, and the subtrees stay. Otherwise the node
        gets new leaves in place of all that lay below it.
        """
        node, schema = self._known(node), self._rows.data.schema
        index, own, draft = read_feature(feature, schema), self._rows_at(node), self._draft.copy()
        old, children, _ = draft.nodes[node]
        moved = old if old.feature == index and old.is_numeric else None
        try:
            split = self._best(node, own, index) if at is None else self._at(own, index, at, moved)
        except Refusal as reason:
            where = "" if at is None else f" at {at!r}"
            name = schema.columns[index].name
            raise ValueError(f"Node {node} cannot be split by {name!r}{where}: {reason}.") from None
        draft.nodes[node] = Node(split, children if moved else draft.new_leaves(split.n_branches))
        return self._settle(draft, node, own)

    def collapse(self, node: int) -> Self:
        """Make the node a leaf."""
        node, draft = self._known(node), self._draft.copy()
        draft.nodes[node] = Node(summary=draft.summary(node))
        return self._accept(draft)

    def grow(self, node: int, **limits: Any) -> Self:
        """Grow the subtree below the node anew, as `fit` would from the node's rows.

        `limits` replace the model's parameters of growth, such as `min_samples_leaf`. Here
        `max_depth` counts from the node, and `max_leaf_nodes` the leaves below it. Given none of
        those two and `ccp_alpha`, the whole tree keeps within the model's own.
        """
        node, draft = self._known(node), self._draft.copy()
        depth, other_leaves = len(draft.path(node)) - 1, draft.n_leaves() - draft.n_leaves(node)
        model, own = with_limits(self._model, limits, depth, other_leaves), self._rows_at(node)
        summaries = draft.summary(node), draft.summary(0)
        draft.graft(node, grow_subtree(model, draft.template, self._rows, own, *summaries))
        return self._settle(draft, node, own)

    def model(self) -> Model:
        """A new fitted estimator with this tree, whose nodes are numbered depth-first again.

        Its parameters are the first model's, so `fit` and `clone` on it start afresh, without
        the edits. The editor can go on, with its own numbers.
        """
        return with_tree(self._model, self._tree)

    def __repr__(self) -> str:
        return numbered_text(self._tree, self._draft.depth_first())

    @cached_property
    def _tree(self) -> Tree:
        return self._draft.tree(self._rows.shift, self._options.monotonic)

    def _known(self, node: Any) -> int:
        is_number = isinstance(node, Integral) and not isinstance(node, bool)
        if not (is_number and node in self._draft.depth_first()):
            raise ValueError(f"The tree has no node {node!r}. Print the editor to see its numbers.")
        return int(node)

    def _rows_at(self, node: int) -> Indices:
        return rows_at(self._draft, self._rows, node)

    def _search(self, node: int, own: Indices) -> Search:
        part, whole = (self._rows.split_weight(self._draft.summary(each)) for each in (node, 0))
        return Search(self._rows, own, for_share(self._options, part / whole))

    def _best(self, node: int, own: Indices, feature: int) -> Split:
        if found := self._search(node, own).best(feature):
            return found.split
        if self._draft.summary(node).impurity == 0:
            raise Refusal("all its rows have the same target. Give `at` to split it anyway")
        least = self._options.min_samples_leaf
        needs = f"has at least {least:,} {'row' if least == 1 else 'rows'} in each branch"
        if self._options.min_weight_fraction_leaf:
            needs += " and meets min_weight_fraction_leaf"
        if self._sign(feature):
            needs += " and keeps to monotonic_cst"
        if self._rows.impurity_name == "poisson":
            needs += " and a positive sum of y in each"
        raise Refusal(f"the column has no split there that {needs}")

    def _at(self, own: Indices, feature: int, at: Any, moved: Split | None) -> Split:
        column = self._rows.data.schema.columns[feature]
        split = read_split(feature, column, at, self._options.multiway)
        place_missing = split.is_numeric
        if moved and moved.saw_missing and float("inf") not in (moved.threshold, split.threshold):
            # The subtrees were made for the missing values on that side.
            split, place_missing = replace(moved, threshold=split.threshold), False
        return checked_split(
            self._rows, own, split, self._sign(feature), place_missing=place_missing
        )

    def _sign(self, feature: int) -> int:
        return self._options.monotonic[feature] if self._options.monotonic else 0

    def _settle(self, draft: Draft, node: int, own: Indices, stacklevel: int = 3) -> Self:
        """Estimate a changed draft below the node, and take it."""
        if message := _message(estimate(draft, self._rows, node, own)):
            warnings.warn(message, TreeShapeWarning, stacklevel=stacklevel)
        return self._accept(draft)

    def _accept(self, draft: Draft) -> Self:
        vars(self).pop("_tree", None)
        self._draft = draft
        return self


def _message(changes: Changes) -> str:
    sentences = []
    if changes.merged:
        verb = "it is" if len(changes.merged) == 1 else "they are"
        sentences.append(f"No row reaches {_named(changes.merged)}, so {verb} merged away.")
    if changes.added:
        sentences.append(f"Values that had no branch now have their own: {_named(changes.added)}.")
    return " ".join(sentences)


def _named(nodes: list[int]) -> str:
    names = [str(node) for node in sorted(nodes)[:NAMED_NODES]]
    if len(nodes) > NAMED_NODES:
        names.append(f"{len(nodes) - NAMED_NODES:,} more")
    *others, last = names
    return f"nodes {', '.join(others)} and {last}" if others else f"node {last}"
