"""The recursion of C4.5's pruning, as a stack of tasks that can be left and taken up again.

To prune a split: SETTLE its rows into its children, prune those, send the other children's rows
down the heaviest child as a TRIAL, and DECIDE. A split that is raised is pruned again.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64

from jaxtree._kernels.loops import inner, loop
from jaxtree._prune.pessimistic import MARGIN, Confidence, charge
from jaxtree._prune.raising.draft import NO_NODE, Draft
from jaxtree._prune.raising.flow import (
    MISSING,
    Branches,
    Parts,
    copy_parts,
    divide,
    share_out,
    total,
)
from jaxtree._prune.raising.rows import Rows
from jaxtree._tree import C45_EPSILON

SETTLE, START_TRIAL, TRIAL, DECIDE = range(4)
# The columns of a task. The node's parts are the run from START to END, and a share of the run
# from MISSING_START to MISSING_END. All the parts from TOP on are free.
KIND, NODE, START, END, MISSING_START, MISSING_END, TOP = range(7)
# The entries of `Stack.counts`.
N_TASKS, N_NODES = range(2)
# The loop returns after about this many parts and branches, a tenth of a second, for Ctrl-C.
WORK_PER_CALL = 1 << 22


class Stack(NamedTuple):
    tasks: Int64[np.ndarray, "room 7"]
    share: Float64[np.ndarray, "room"]
    counts: Int64[np.ndarray, "2"]
    # The charge of the subtree on trial. A trial ends before the next begins.
    trial_charge: Float64[np.ndarray, "1"]


@loop
def run_tasks(
    rows: Rows, draft: Draft, parts: Parts, branches: Branches, stack: Stack, limit: Confidence
) -> None:
    """Return when no task is left, or the next might not have room, or it is time for a pause."""
    work = 0
    while stack.counts[N_TASKS] and work < WORK_PER_CALL:
        if lacks_parts(rows, parts, stack) or lacks_nodes(draft, branches, stack):
            return
        stack.counts[N_TASKS] = at = stack.counts[N_TASKS] - 1
        kind, node, top = stack.tasks[at, KIND], stack.tasks[at, NODE], stack.tasks[at, TOP]
        start, end = stack.tasks[at, START], stack.tasks[at, END]
        if stack.share[at] > 0:
            missing_start, missing_end = (
                stack.tasks[at, MISSING_START],
                stack.tasks[at, MISSING_END],
            )
            middle = copy_parts(parts, start, end, 1.0, top)
            start, end = top, copy_parts(parts, missing_start, missing_end, stack.share[at], middle)
            top = end
        work += end - start

        if kind == START_TRIAL:
            _push(stack, DECIDE, node, start, end, top)
            _start_trial(rows, draft, parts, stack, node, start, end, top)
        elif kind == DECIDE:
            if _decide(draft, node, stack.trial_charge[0], limit):
                _push(stack, SETTLE, node, start, end, top)
        else:
            count = divide(rows, draft, parts, branches, node, start, end)
            work += count * draft.weights.shape[1]
            if kind == SETTLE:
                _push(stack, START_TRIAL, node, start, end, top)
                _settle(draft, branches, stack, node, count, top, limit)
            else:
                _try(draft, branches, stack, count, top, limit)


@inner
def lacks_parts(rows: Rows, parts: Parts, stack: Stack) -> bool:
    """A task copies at most one part of each row."""
    return stack.tasks[stack.counts[N_TASKS] - 1, TOP] + len(rows.y) > len(parts.row)


@inner
def lacks_nodes(draft: Draft, branches: Branches, stack: Stack) -> bool:
    """A task makes at most one node for each branch."""
    return stack.counts[N_NODES] + len(branches.child) > len(draft.parent)


@inner
def _push(stack: Stack, kind: int, node: int, start: int, end: int, top: int) -> None:
    at, tasks = stack.counts[N_TASKS], stack.tasks
    tasks[at, KIND], tasks[at, NODE], tasks[at, TOP] = kind, node, top
    tasks[at, START], tasks[at, END], stack.share[at] = start, end, 0.0
    stack.counts[N_TASKS] = at + 1


@inner
def _push_branch(stack: Stack, kind: int, branches: Branches, branch: int, top: int) -> None:
    at, end, missing_end = stack.counts[N_TASKS], branches.end[branch], branches.end[MISSING]
    _push(stack, kind, branches.child[branch], end - branches.size[branch], end, top)
    stack.tasks[at, MISSING_START] = missing_end - branches.size[MISSING]
    stack.tasks[at, MISSING_END], stack.share[at] = missing_end, branches.share[branch]


@inner
def _settle(
    draft: Draft,
    branches: Branches,
    stack: Stack,
    node: int,
    count: int,
    top: int,
    limit: Confidence,
) -> None:
    """Make the branches the node's children, and have those pruned whose rows may have changed."""
    draft.saw_missing[node] = branches.size[MISSING] > 0
    share_out(branches, count)
    for branch in range(1, count):
        child = branches.child[branch]
        if child == NO_NODE:
            child = stack.counts[N_NODES]
            stack.counts[N_NODES] += 1
            draft.parent[child], draft.code[child] = node, branches.code[branch]
            draft.first_child[child], draft.next_sibling[child] = NO_NODE, draft.first_child[node]
            draft.first_child[node] = child
        draft.own_start[child] = branches.end[branch] - branches.size[branch]
        draft.own_end[child] = branches.end[branch]

        # A subtree never loses a complete row, so their number tells whether they changed.
        changed = branches.holds_incomplete[branch]
        for label in range(draft.weights.shape[1]):
            changed |= draft.counts[child, label] != branches.counts[branch, label]
            draft.counts[child, label] = branches.counts[branch, label]
            draft.weights[child, label] = branches.weights[branch, label]
            draft.complete_weights[child, label] = branches.complete_weights[branch, label]
        if changed and draft.first_child[child] == NO_NODE:
            _charge_as_leaf(draft, child, limit)
        elif changed:
            _push_branch(stack, SETTLE, branches, branch, top)


@inner
def _start_trial(
    rows: Rows, draft: Draft, parts: Parts, stack: Stack, node: int, start: int, end: int, top: int
) -> None:
    """The heaviest child's complete rows stay where they are, so only the others are sent down."""
    child = _heaviest_child(draft, node)
    if draft.first_child[child] == NO_NODE:
        # To raise a leaf is to make a leaf.
        stack.trial_charge[0] = np.inf
        return
    stack.trial_charge[0] = draft.complete_charge[child]
    sent = copy_parts(parts, start, draft.own_start[child], 1.0, top)
    sent = copy_parts(parts, draft.own_end[child], end, 1.0, sent)
    for part in range(draft.own_start[child], draft.own_end[child]):
        if rows.incomplete[parts.row[part]]:
            sent = copy_parts(parts, part, part + 1, 1.0, sent)
    _push(stack, TRIAL, child, top, sent, sent)


@inner
def _try(
    draft: Draft, branches: Branches, stack: Stack, count: int, top: int, limit: Confidence
) -> None:
    """Pass the parts on, on top of the complete rows that are there. The draft does not change."""
    has_missing = branches.size[MISSING] > 0
    for branch in range(1, count):
        child = branches.child[branch]
        if child != NO_NODE and (has_missing or branches.size[branch]):
            for label in range(draft.weights.shape[1]):
                branches.weights[branch, label] += draft.complete_weights[child, label]
    share_out(branches, count)
    for branch in range(1, count):
        child = branches.child[branch]
        if not branches.size[branch] and branches.share[branch] == 0:
            continue
        if child != NO_NODE and draft.first_child[child] != NO_NODE:
            _push_branch(stack, TRIAL, branches, branch, top)
        else:
            before = 0.0 if child == NO_NODE else draft.complete_charge[child]
            stack.trial_charge[0] += _charge(branches.weights, branch, limit) - before


@inner
def _decide(draft: Draft, node: int, as_branch: float, limit: Confidence) -> bool:
    """Keep the split, make it a leaf, or raise its heaviest child. Tells whether it was raised."""
    as_tree = complete_as_tree = 0.0
    child = draft.first_child[node]
    while child != NO_NODE:
        as_tree += draft.charge[child]
        complete_as_tree += draft.complete_charge[child]
        child = draft.next_sibling[child]

    if _charge(draft.weights, node, limit) < min(as_tree, as_branch) + MARGIN:
        _set_parent_of_children(draft, node, NO_NODE)
        draft.first_child[node] = NO_NODE
        _charge_as_leaf(draft, node, limit)
    elif as_branch < as_tree + MARGIN:
        child = _heaviest_child(draft, node)
        _set_parent_of_children(draft, node, NO_NODE)
        _set_parent_of_children(draft, child, node)
        draft.feature[node], draft.threshold[node] = draft.feature[child], draft.threshold[child]
        draft.first_child[node] = draft.first_child[child]
        return True
    else:
        draft.charge[node], draft.complete_charge[node] = as_tree, complete_as_tree
    return False


@inner
def _heaviest_child(draft: Draft, node: int) -> int:
    """Of equals, the one with the last code."""
    most, child = 0.0, draft.first_child[node]
    while child != NO_NODE:
        most, child = max(most, total(draft.weights, child)), draft.next_sibling[child]
    heaviest, child = NO_NODE, draft.first_child[node]
    while child != NO_NODE:
        is_later = heaviest == NO_NODE or draft.code[child] > draft.code[heaviest]
        if is_later and most - total(draft.weights, child) < C45_EPSILON:
            heaviest = child
        child = draft.next_sibling[child]
    return heaviest


@inner
def _set_parent_of_children(draft: Draft, node: int, parent: int) -> None:
    child = draft.first_child[node]
    while child != NO_NODE:
        draft.parent[child], child = parent, draft.next_sibling[child]


@inner
def _charge_as_leaf(draft: Draft, node: int, limit: Confidence) -> None:
    draft.charge[node] = draft.complete_charge[node] = _charge(draft.weights, node, limit)
    if total(draft.complete_weights, node) != total(draft.weights, node):
        draft.complete_charge[node] = _charge(draft.complete_weights, node, limit)


@inner
def _charge(weights: Float64[np.ndarray, "nodes classes"], node: int, limit: Confidence) -> float:
    weight, most = total(weights, node), 0.0
    for label in range(weights.shape[1]):
        most = max(most, weights[node, label])
    return charge(weight, weight - most, limit)
