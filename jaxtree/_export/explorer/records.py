"""What the page knows of a tree. All its conditions and predictions are worded here."""

import heapq
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxtree._export import formatting, style
from jaxtree._export.conditions import Condition, Interval
from jaxtree._export.explorer.held_out import HeldOut
from jaxtree._export.gains import Gains
from jaxtree._export.outcomes import centre_name, centre_of_target, closing_sentences, outcome
from jaxtree._export.outline import leaf_counts
from jaxtree._export.paths import Paths
from jaxtree._export.view import View

# Classes that a node lists, the heaviest first: as many as have colours.
LISTED_CLASSES = len(style.PALETTE)
# Characters of a category list in a branch's label; the node's rule has all of it.
BRANCH_LIST_LIMIT = 60
# Where texts are clipped, the rule of a subtree's top is too: to about a screen.
CONDITIONS_ABOVE = 40


class Share(NamedTuple):
    """A class at a node."""

    code: int
    label: str
    n_rows: int
    share: float
    held_share: float | None


class Record(NamedTuple):
    """A node. The script reads the fields by these names."""

    node: int
    # The top's is not among the records.
    parent: int
    branch: str
    # The rule's whole condition on the parent's column; empty if `branch` says the same.
    merged: str
    # The column that it splits on; negative and empty at a leaf.
    feature: int
    column: str
    n_branches: int
    n_leaves: int
    # The greatest number in its subtree.
    last: int
    n_rows: int
    prediction: str
    # The mean, or the share of the first of `classes`: the class that `prediction` names.
    value: float
    classes: list[Share]
    impurity: str
    gain: str
    # In the full form, the condition on the rows that go no further.
    stop: str
    held_rows: int | None
    # For regression, the held-out mean and mean absolute error.
    held_means: list[str]


class Records:
    """With `longest`, no text has more characters, so that no one record is large."""

    def __init__(self, view: View, held: HeldOut | None, longest: int | None = None) -> None:
        self.view, self.tree, self.held, self.longest = view, view.tree, held, longest
        self.paths, self.gains, self.leaves = Paths(view), Gains(view), leaf_counts(view.tree)
        self.best = self.tree._best_class(self.tree.value[:, 0])
        self.label = cache(self._label)
        self.last = np.arange(self.tree.node_count)
        for nodes in reversed(self.tree._levels[1:]):
            np.maximum.at(self.last, self.tree._parent[nodes], self.last[nodes])

    def header(self, title: str) -> dict[str, Any]:
        """What holds for all nodes."""
        view, tree = self.view, self.tree
        task = "regression" if view.labels is None else "classes"
        colours = style.class_colours(view)
        return {
            "title": self._clip(title),
            "task": task if tree.n_outputs == 1 else "outputs",
            "fields": Record._fields,
            "share_fields": Share._fields,
            "above": self._above(),
            "colours": colours,
            "legend": [[k, self._label(k)] for k in colours] if view.labels else [],
            "class_label": None if view.of_class is None else self._label(view.of_class),
            "centre": centre_name(tree),
            "target": self._clip(centre_of_target(tree)),
            "impurity": self.gains.impurity_name,
            "gains": view.gains,
            "remarks": " ".join(closing_sentences(view)),
        }

    def __iter__(self) -> Iterator[Record]:
        """Parents first and large nodes early, so that any start is the top of the tree."""
        rows, top = self.tree.n_node_samples, self.view.root
        yield self._record(top, None)
        splits = [] if self.tree._is_leaf[top] else [(0, top)]
        while splits:
            _, split = heapq.heappop(splits)
            branches = [way for way in self.paths.exits(split) if way.node != split]
            for node, condition in sorted(branches, key=lambda way: -rows.item(way.node)):
                yield self._record(node, condition)
                if not self.tree._is_leaf[node]:
                    heapq.heappush(splits, (-rows.item(node), node))

    def _above(self) -> list[tuple[int, str]]:
        """The conditions that lead to the top, each with its column."""
        path = self.paths.reaching(self.view.root)
        kept = path if self.longest is None else path[:CONDITIONS_ABOVE]
        above = [(each.feature, self._words(each, self.longest)) for each in kept]
        if others := len(path) - len(kept):
            above.append((-1, f"{others:,} more, cut here"))
        return above

    def _record(self, node: int, condition: Condition | None) -> Record:
        view, tree, held = self.view, self.tree, self.held
        branch = merged = stop = ""
        if condition is not None:
            path = self.paths.reaching(node)
            whole = next(each for each in path if each.feature == condition.feature)
            branch = self._words(condition, BRANCH_LIST_LIMIT)
            is_same = whole is condition and isinstance(whole, Interval)
            merged = branch if is_same else self._words(whole, self.longest)
        if view.full and tree._may_stop[node] and (way := self.paths.exits(node)[-1]).node == node:
            stop = self._words(way.condition, self.longest)
        feature, classes = tree.feature.item(node), self._classes(node)
        has_means = held is not None and view.labels is None and held.n_rows[node]
        return Record(
            node=node,
            parent=tree._parent.item(node),
            branch=branch,
            merged="" if merged == branch else merged,
            feature=feature,
            column="" if feature < 0 else self._clip(formatting.name(view.columns[feature].name)),
            n_branches=tree._n_children.item(node),
            n_leaves=self.leaves.item(node),
            last=self.last.item(node),
            n_rows=tree.n_node_samples.item(node),
            prediction=self._clip(outcome(view, node, of_class=view.of_class).prediction),
            value=classes[0].share if classes else tree.value.item(node, 0, 0),
            classes=classes,
            impurity=self.gains.impurity(node),
            gain=self.gains.gain(node),
            stop=stop,
            held_rows=None if held is None else held.n_rows.item(node),
            held_means=list(map(view.amount, held.means[node])) if held and has_means else [],
        )

    def _classes(self, node: int) -> list[Share]:
        tree, held, first = self.tree, self.held, self.view.of_class
        if self.view.labels is None or tree.n_outputs > 1:
            return []
        shares = tree.value[node, 0]
        if first is None:
            first = self.best.item(node)
        present = (shares if held is None else shares + held.means[node]).nonzero()[0]
        heaviest = present[(-shares[present]).argsort(kind="stable")[:LISTED_CLASSES]].tolist()
        return [
            Share(
                k,
                self.label(k),
                tree._counts.item(node, 0, k),
                _short(shares.item(k)),
                _short(held.means.item(node, k)) if held and held.n_rows[node] else None,
            )
            for k in [first, *(k for k in heaviest if k != first)][:LISTED_CLASSES]
        ]

    def _label(self, k: int) -> str:
        assert self.view.labels is not None
        return self._clip(formatting.name(self.view.labels[0][k]))

    def _words(self, condition: Condition, limit: int | None) -> str:
        # Half of the room, so that a list's own "+7 more" is not what gets clipped.
        limit = limit and min(limit, (self.longest or 2 * limit) // 2)
        phrase = condition.phrase(limit=limit, write=self.view.drawn_threshold)
        return self._clip(phrase.about(condition.column))

    def _clip(self, text: str) -> str:
        return text if self.longest is None else style.clip_line(text, self.longest)


def _short(share: float) -> float:
    """Digits enough that one row of a hundred million still tells from none."""
    return float(f"{share:.8g}")
