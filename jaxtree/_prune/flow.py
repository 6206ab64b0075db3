"""Training rows on their way down a draft, sent as C4.5 sends them while it grows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer, Real

from jaxtree._data.dataset import Dataset
from jaxtree._prune.draft import EMPTY, Draft
from jaxtree._prune.host_table import incomplete_rows, on_host, row_weights
from jaxtree._ragged import ranges, starts
from jaxtree._tree import C45_EPSILON

# Parts of rows in a batch, beyond those of its last node: enough to hide the cost of a call.
BATCH_PARTS = 1 << 18
# Branches per part of a row up to which a table of all branches is cheaper than a sort.
DENSE_BRANCHES = 8


class Batch(NamedTuple):
    """Some splits, and the parts of rows in them."""

    nodes: Integer[np.ndarray, "nodes"]
    # A label that passes from each node to its children.
    owner: Integer[np.ndarray, "nodes"]
    row: Integer[np.ndarray, "parts"]
    # An index into `nodes`.
    slot: Integer[np.ndarray, "parts"]
    weight: Float[np.ndarray, "parts"]

    def only(
        self, nodes: Bool[np.ndarray, "nodes"], parts: Bool[np.ndarray, "parts"] | bool = True
    ) -> "Batch":
        """The marked parts of the marked nodes."""
        kept = np.flatnonzero(nodes[self.slot] & parts)
        slot = starts(nodes)[self.slot[kept]]
        return Batch(self.nodes[nodes], self.owner[nodes], self.row[kept], slot, self.weight[kept])


@dataclass
class Step:
    """A batch, divided among the children of its nodes."""

    batch: Batch
    # Where each node's children begin.
    first: Integer[np.ndarray, "nodes"]
    # An index into the batch's nodes.
    parent: Integer[np.ndarray, "children"]
    # A node of the draft, or EMPTY for a category that is new to the split.
    child: Integer[np.ndarray, "children"]
    code: Integer[np.ndarray, "children"]
    # The index of each part's child; for a missing value, the number of children + its slot.
    route: Integer[np.ndarray, "parts"]
    # What each child takes of a part whose value is missing.
    share: Float[np.ndarray, "children"]
    # The class weights that the batch brings.
    weights: Float[np.ndarray, "children classes"]


class Flow:
    """Moves batches down a draft, and writes their statistics into it."""

    def __init__(self, draft: Draft, data: Dataset) -> None:
        self.draft = draft
        self._matrix, self._y = on_host(data.matrix), np.asarray(data.y)[:, 0]
        self._weight = row_weights(data)
        self._width = np.where(data.schema.categorical, data.schema.n_categories, 2)
        self.incomplete = incomplete_rows(data.matrix, draft.feature[draft.fan > 0])

    def start(self) -> Batch:
        """All rows, at the root."""
        root, row = np.zeros(1, np.intp), np.flatnonzero(self._weight)
        return Batch(root, root, row, np.zeros_like(row), self._weight[row])

    def step(self, batch: Batch, on_top: bool = False) -> Step:
        """Divide a batch; `on_top` of the complete rows that the draft holds there already."""
        draft, nodes, slot = self.draft, batch.nodes, batch.slot
        feature, threshold = draft.feature[nodes], draft.threshold[nodes]
        x = self._matrix[batch.row, feature[slot]]
        missing = np.flatnonzero(np.isnan(x))
        if np.isnan(threshold).any():
            first, parent, child, code, route = self._by_category(batch, x)
        else:
            first = 2 * np.arange(len(nodes))
            parent, code = np.divmod(np.arange(2 * len(nodes)), 2)
            child, route = draft.first[nodes][parent] + code, 2 * slot + (x > threshold[slot])
        route[missing] = len(child) + slot[missing]

        sums = self._by_class(route, batch.row, batch.weight, len(child) + len(nodes))
        weights, share = sums[: len(child)], np.zeros(len(child))
        if len(missing):
            known = (weights + draft.complete_weights[child] if on_top else weights).sum(-1)
            total = np.add.reduceat(known, first)[parent]
            np.divide(known, total, out=share, where=known > C45_EPSILON * total)
            weights += share[:, None] * sums[len(child) + parent]
        return Step(batch, first, parent, child, code, route, share, weights)

    def settle(self, step: Step) -> Bool[np.ndarray, "children"]:
        """Make the step's children and statistics the draft's; say whose rows may have changed."""
        draft, batch, count = self.draft, step.batch, len(step.child)
        if (step.child == EMPTY).any():
            step.child = draft.rebuild(batch.nodes, step.first, step.child, step.code)
        size = count + len(batch.nodes)
        counts = self._by_class(step.route, batch.row, None, size)
        draft.saw_missing[batch.nodes] = counts[count:].any(-1)
        counts = counts[:count] + (step.share > 0)[:, None] * counts[count + step.parent]
        complete = step.weights
        # A subtree never loses a complete row, so their number tells whether they changed.
        changed = (counts != draft.counts[step.child]).any(-1)
        if (incomplete := self.incomplete[batch.row]).any():
            complete = self._by_class(step.route, batch.row, batch.weight * ~incomplete, size)
            holds = np.bincount(step.route[incomplete], minlength=size) > 0
            changed |= holds[:count] | holds[count + step.parent]
        draft.weights[step.child], draft.counts[step.child] = step.weights, counts
        draft.complete_weights[step.child] = complete[:count]
        return changed

    def descend(self, step: Step, wanted: Bool[np.ndarray, "children"]) -> Iterator[Batch]:
        """The batches of the wanted children, made one at a time since missing values multiply."""
        batch, count = step.batch, len(step.child)
        children = np.flatnonzero(wanted)
        if not len(children):
            return
        sizes = np.bincount(step.route, minlength=count + len(batch.nodes))
        missing = np.flatnonzero(step.route >= count) if sizes[count:].any() else children[:0]
        missing = missing[np.argsort(batch.slot[missing], kind="stable")]
        copies = sizes[count + step.parent] * (step.share > 0)
        group = starts((sizes[:count] + copies)[children]) // BATCH_PARTS
        for some in np.split(children, np.flatnonzero(np.diff(group)) + 1):
            slots = np.full(len(sizes), -1)
            slots[some] = np.arange(len(some))
            slot = slots[step.route]
            part = np.flatnonzero(slot >= 0)
            row, slot, weight = batch.row[part], slot[part], batch.weight[part]
            if len(missing):
                fan = copies[some]
                part = missing[ranges(starts(sizes[count:])[step.parent[some]], fan)]
                row = np.concatenate([row, batch.row[part]])
                slot = np.concatenate([slot, np.arange(len(some)).repeat(fan)])
                weight = np.concatenate([weight, batch.weight[part] * step.share[some].repeat(fan)])
            yield Batch(step.child[some], batch.owner[step.parent[some]], row, slot, weight)

    def _by_category(
        self, batch: Batch, x: Float[np.ndarray, "parts"]
    ) -> tuple[Integer[np.ndarray, "_"], ...]:
        """The children that the nodes have or that the values call for, and each part's child."""
        draft, nodes, slot = self.draft, batch.nodes, batch.slot
        width, fan = self._width[draft.feature[nodes]], draft.fan[nodes]
        offset, threshold = starts(width), draft.threshold[nodes][slot]
        # A missing value asks for a child that exists; the caller routes it afresh.
        code = np.where(np.isnan(threshold), x, x > threshold)
        missing = np.flatnonzero(np.isnan(code))
        code[missing] = draft.code[draft.first[nodes]][slot[missing]]
        present = ranges(draft.first[nodes], fan)
        keys = np.concatenate(
            [offset.repeat(fan) + draft.code[present], offset[slot] + code.astype(np.intp)]
        )
        if width.sum() <= DENSE_BRANCHES * len(keys):
            used = np.zeros(width.sum(), bool)
            used[keys] = True
            branches, index = np.flatnonzero(used), starts(used)[keys]
        else:
            branches, index = np.unique(keys, return_inverse=True)
        child = np.full(len(branches), EMPTY)
        child[index[: len(present)]] = present
        first, parent = branches.searchsorted(offset), offset.searchsorted(branches, "right") - 1
        return first, parent, child, branches - offset[parent], index[len(present) :]

    def _by_class(
        self,
        group: Integer[np.ndarray, "parts"],
        row: Integer[np.ndarray, "parts"],
        weight: Float[np.ndarray, "parts"] | None,
        groups: int,
    ) -> Real[np.ndarray, "groups classes"]:
        classes = self.draft.weights.shape[1]
        sums = np.bincount(group * classes + self._y[row], weight, groups * classes)
        return sums.reshape(groups, classes)
