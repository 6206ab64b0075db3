"""Pre-pruning: a split is made only if it helps on a validation set."""

import numpy as np
from jaxtyping import Bool, Float, Integer

from jaxtree._predict.route import Parts, shares
from jaxtree._prune.absolute_error import absolute_savings
from jaxtree._prune.held_out import Sample, Tally
from jaxtree._ragged import ranges, starts
from jaxtree._tree import BLEND, STOP, Tree

# A listed category's key holds its node above this many bits of code.
CODE_BITS = 32


class ValidationGate:
    """Follows the validation rows down one growing tree, and judges the splits proposed for it."""

    def __init__(self, validation: Sample) -> None:
        self._sample = validation
        count = len(self._sample.y)
        # The parts of rows in the nodes that have not been proposed yet, by the grower's numbers.
        self._waiting: Parts = (np.arange(count), np.zeros(count, np.intp), np.ones(count))
        # Those in the last admitted splits' children, by the children's places.
        self._arrived: Parts

    def admit(self, step: Tree, nodes: Integer[np.ndarray, "splits"]) -> Bool[np.ndarray, "splits"]:
        """Which of the proposed splits strictly lower the validation error.

        Node 0 of `step` is a dummy, the next are the grower's `nodes` with their splits, and the
        rest their children.
        """
        parts = row, node, _ = self._take(nodes)
        branch = _branches(step, node, self._sample.matrix[row, step.feature[node]])
        if step._impurity_name == "absolute_error":
            savings = absolute_savings(step, self._sample, _advance(step, parts, branch), ties=-1)
        else:
            savings = self._tally(step, parts, branch).error_savings(ties=-1)
        admitted = savings > 0
        admitted[0] = False

        branch[~admitted[node]] = STOP
        row, child, weight = _advance(step, parts, branch)
        is_kept = admitted[step._parent] & step._is_leaf
        self._arrived = row, starts(is_kept)[child], weight
        return admitted[1 : len(nodes) + 1]

    def follow(self, children: Integer[np.ndarray, "children"]) -> None:
        """Take the grower's numbers for the children of the splits that were just admitted."""
        row, child, weight = self._arrived
        both = zip(self._waiting, (row, children[child], weight), strict=True)
        row, node, weight = map(np.concatenate, both)
        self._waiting = row, node, weight

    def _take(self, nodes: Integer[np.ndarray, "splits"]) -> Parts:
        """Remove the parts that wait in these nodes, and give them the step's numbers."""
        row, node, weight = self._waiting
        in_step = np.zeros(max(nodes.max(), node.max(initial=0)) + 1, np.intp)
        in_step[nodes] = np.arange(1, len(nodes) + 1)
        taken = in_step[node] > 0
        self._waiting = row[~taken], node[~taken], weight[~taken]
        return row[taken], in_step[node[taken]], weight[taken]

    def _tally(self, step: Tree, parts: Parts, branch: Integer[np.ndarray, "parts"]) -> Tally:
        """The rows in each would-be child. Those that blend are shared out as sums, not singly."""
        row, node, weight = parts
        blends, tally = branch == BLEND, Tally(step)
        tally.add(self._sample, _advance(step, parts, np.where(blends, STOP, branch)))
        tally.add(self._sample, (row[blends], node[blends], weight[blends]))
        children = step._levels[2]
        parent, share = step._parent[children], shares(step)[children]
        tally.weight[children] += share * tally.weight[parent]
        tally.sums[children] += share[:, None, None] * tally.sums[parent]
        return tally


def _branches(
    step: Tree, nodes: Integer[np.ndarray, "n"], x: Float[np.ndarray, "n"]
) -> Integer[np.ndarray, "n"]:
    """The branch, STOP or BLEND that each value takes at its split."""
    threshold, missing = step.threshold[nodes], np.isnan(x)
    branch = (x > threshold).astype(np.intp)
    if len(step._category_node):
        coded = np.flatnonzero(np.isnan(threshold) & ~missing)
        listed = (step._category_node << CODE_BITS) + step._category_code
        keys = (nodes[coded] << CODE_BITS) + x[coded].astype(np.int64)
        at = np.minimum(listed.searchsorted(keys), len(listed) - 1)
        unseen = step._unseen_branch[nodes[coded]]
        branch[coded] = np.where(listed[at] == keys, step._category_branch[at], unseen)
    branch[missing] = step._missing_branch[nodes[missing]]
    return branch


def _advance(step: Tree, parts: Parts, branch: Integer[np.ndarray, "parts"]) -> Parts:
    """Move parts one level down: to their branch, to every branch, or nowhere."""
    row, node, weight = parts
    blends = branch == BLEND
    fan = np.where(blends, step._n_children[node], branch >= 0)
    child = step._children[ranges(step._child_start[node] + np.maximum(branch, 0), fan)]
    share = np.where(blends.repeat(fan), shares(step)[child], 1.0)
    return row.repeat(fan), child, weight.repeat(fan) * share
