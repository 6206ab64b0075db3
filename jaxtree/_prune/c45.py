"""What C4.5 does to a grown tree: collapse it, then prune it with subtree raising."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Integer

from jaxtree._data.dataset import Dataset
from jaxtree._prune.bottom_up import split_savings, subtree_savings
from jaxtree._prune.draft import Draft
from jaxtree._prune.flow import Batch, Flow, Step
from jaxtree._prune.pessimistic import MARGIN, charges
from jaxtree._tree import C45_EPSILON, Tree, cut

# C4.5 drops a subtree unless it saves more training errors than this.
COLLAPSE_MARGIN = 1e-3


def collapse(tree: Tree) -> Tree:
    """Make a leaf of every subtree that makes as many training errors as its root."""
    errors = (tree._raw.sum(-1) - tree._raw.max(-1)).mean(-1)
    saved = subtree_savings(tree, split_savings(tree, errors), least=-np.inf)
    return cut(tree, saved <= COLLAPSE_MARGIN)


def prune_with_raising(tree: Tree, data: Dataset, confidence: float) -> Tree:
    """Pessimistic pruning in which a node's heaviest child may also take the node's place.

    `data` is what the tree was grown on. Batches of nodes are pruned depth-first, which bounds the
    memory that rows in parts can take; a stack of generators stands in for the recursion.
    """
    if tree.node_count == 1:
        return tree
    draft = Draft(tree)
    flow = Flow(draft, data)
    stack = [_prune(flow, flow.start(), confidence)]
    while stack:
        below = next(stack[-1], None)
        if below is None:
            stack.pop()
        else:
            stack.append(_prune(flow, below, confidence))
    return draft.finish()


def _prune(flow: Flow, batch: Batch, confidence: float) -> Iterator[Batch]:
    """Prune a batch of nodes, yielding the batches below them that must be pruned first."""
    draft = flow.draft
    while len(batch.nodes):
        step = flow.step(batch)
        changed = flow.settle(step)
        yield from flow.descend(step, changed & draft.splits(step.child))

        nodes, child = batch.nodes, step.child
        _charge_leaves(draft, child[~draft.splits(child)], confidence)
        as_tree = np.bincount(step.parent, draft.charge[child])
        as_leaf = charges(draft.weights[nodes], confidence)
        heaviest = _heaviest(step)
        as_branch = _charge_with_all_rows(flow, step, heaviest, confidence)

        draft.charge[nodes] = as_tree
        draft.complete_charge[nodes] = np.bincount(step.parent, draft.complete_charge[child])
        to_leaf = as_leaf < np.minimum(as_tree, as_branch) + MARGIN
        to_raise = ~to_leaf & (as_branch < as_tree + MARGIN)
        draft.fan[nodes[to_leaf]] = 0
        draft.lift(child[heaviest[to_raise]], nodes[to_raise])
        batch = batch.only(to_raise)


def _charge_leaves(draft: Draft, leaves: Integer[np.ndarray, "leaves"], confidence: float) -> None:
    both = np.stack([draft.weights[leaves], draft.complete_weights[leaves]])
    draft.charge[leaves], draft.complete_charge[leaves] = charges(both, confidence)


def _heaviest(step: Step) -> Integer[np.ndarray, "nodes"]:
    """Each node's heaviest child, as an index into the step's children; the last of equals."""
    weight = step.weights.sum(-1)
    most = np.maximum.reduceat(weight, step.first)[step.parent]
    return np.maximum.reduceat((weight > most - C45_EPSILON) * np.arange(len(weight)), step.first)


def _charge_with_all_rows(
    flow: Flow, step: Step, heaviest: Integer[np.ndarray, "nodes"], confidence: float
) -> Float[np.ndarray, "nodes"]:
    """What each heaviest child's subtree would be charged for all the rows of its parent.

    Its own complete rows stay where they are, so only the others are sent down. A child that is a
    leaf is charged infinity: to raise it is to make a leaf.
    """
    draft, batch, child = flow.draft, step.batch, step.child[heaviest]
    splits = draft.splits(child)
    sent = (step.route != heaviest[batch.slot]) | flow.incomplete[batch.row]
    trial = batch.only(splits, sent)._replace(nodes=child[splits])

    owners, before, after = [], [], []
    stack = [iter([trial._replace(owner=np.flatnonzero(splits))] if splits.any() else [])]
    while stack:
        if (below := next(stack[-1], None)) is None:
            stack.pop()
            continue
        step = flow.step(below, on_top=True)
        reached, inner = step.weights.any(-1), draft.splits(step.child)
        leaves = np.flatnonzero(reached & ~inner)
        owners.append(below.owner[step.parent[leaves]])
        before.append(step.child[leaves])
        after.append(step.weights[leaves])
        stack.append(flow.descend(step, reached & inner))

    total = np.where(splits, draft.complete_charge[child], np.inf)
    if owners:
        leaf = np.concatenate(before)
        charge = charges(draft.complete_weights[leaf] + np.concatenate(after), confidence)
        np.add.at(total, np.concatenate(owners), charge - draft.complete_charge[leaf])
    return total
