"""One step of the rows down a draft, as C4.5 takes it while it grows.

A row with a missing value goes down every branch, so a node holds *parts* of rows. They lie in a
run of one array. A split regroups its run by branch, with the missing values first. A child that
shares in these gets a copy of its parts, above all the runs that are still needed.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int32, Int64, UInt32

from jaxtree._kernels.loops import inner
from jaxtree._prune.raising.draft import NO_NODE, Draft
from jaxtree._prune.raising.rows import Rows, read_column
from jaxtree._tree import C45_EPSILON

# The branch of the parts whose value is missing. The real ones follow it.
MISSING = 0


class Parts(NamedTuple):
    row: Int32[np.ndarray, "room"]
    weight: Float64[np.ndarray, "room"]


class Branches(NamedTuple):
    """What the parts at one split come to."""

    # NO_NODE for a category that is new to the split.
    child: Int32[np.ndarray, "branches"]
    code: Int32[np.ndarray, "branches"]
    # How many parts have a value that leads here, and where they end once they are regrouped.
    size: Int64[np.ndarray, "branches"]
    end: Int64[np.ndarray, "branches"]
    # What the branch takes of a part whose value is missing.
    share: Float64[np.ndarray, "branches"]
    holds_incomplete: Bool[np.ndarray, "branches"]
    weights: Float64[np.ndarray, "branches classes"]
    complete_weights: Float64[np.ndarray, "branches classes"]
    counts: Int32[np.ndarray, "branches classes"]

    # Never cleared: an entry counts only if its branch has that code.
    of_code: Int32[np.ndarray, "codes"]
    of_part: UInt32[np.ndarray, "rows"]
    # The parts as they were before regrouping, and their values.
    row: Int32[np.ndarray, "rows"]
    weight: Float64[np.ndarray, "rows"]
    x: Float64[np.ndarray, "rows"]


def empty_branches(n_codes: int, n_rows: int, n_classes: int) -> Branches:
    count = 1 + min(n_codes, n_rows)
    return Branches(
        child=np.zeros(count, np.int32),
        code=np.zeros(count, np.int32),
        size=np.zeros(count, np.int64),
        end=np.zeros(count, np.int64),
        share=np.zeros(count),
        holds_incomplete=np.zeros(count, bool),
        weights=np.zeros((count, n_classes)),
        complete_weights=np.zeros((count, n_classes)),
        counts=np.zeros((count, n_classes), np.int32),
        of_code=np.zeros(n_codes, np.int32),
        of_part=np.zeros(n_rows, np.uint32),
        row=np.zeros(n_rows, np.int32),
        weight=np.zeros(n_rows),
        x=np.zeros(n_rows),
    )


@inner
def divide(
    rows: Rows, draft: Draft, parts: Parts, branches: Branches, node: int, start: int, end: int
) -> int:
    """Add up the parts by branch, and regroup them. Tells the number of branches, with MISSING."""
    # The codes of categories are not negative.
    _open(branches, MISSING, NO_NODE, -1)
    count, child = 1, draft.first_child[node]
    while child != NO_NODE:
        _open(branches, count, child, draft.code[child])
        count, child = count + 1, draft.next_sibling[child]

    size, threshold = end - start, draft.threshold[node]
    for i in range(size):
        part = np.uint64(start + i)
        branches.row[i], branches.weight[i] = parts.row[part], parts.weight[part]
    read_column(rows, draft.feature[node], branches.row, size, branches.x)
    if np.isnan(threshold):
        count = _route_by_category(branches, size, count)
    else:
        # A threshold's children stay in the order of its sides.
        for i in range(size):
            branches.of_part[i] = (branches.x[i] <= threshold) + 2 * (branches.x[i] > threshold)
    _add_up(rows, branches, size)
    _regroup(parts, branches, start, size, count)
    return count


@inner
def _route_by_category(branches: Branches, size: int, count: int) -> int:
    """Opens a branch for each new category, and tells the new number of branches."""
    for i in range(size):
        branch = MISSING
        if not np.isnan(branches.x[i]):
            code = int(branches.x[i])
            branch = branches.of_code[code]
            if branch >= count or branches.code[branch] != code:
                branch, count = count, count + 1
                _open(branches, branch, NO_NODE, code)
        branches.of_part[i] = branch
    return count


@inner
def _open(branches: Branches, branch: int, child: int, code: int) -> None:
    branches.child[branch], branches.code[branch] = child, code
    branches.size[branch], branches.share[branch] = 0, 0.0
    branches.holds_incomplete[branch] = False
    for label in range(branches.weights.shape[1]):
        branches.weights[branch, label] = branches.complete_weights[branch, label] = 0.0
        branches.counts[branch, label] = 0
    if code >= 0:
        branches.of_code[code] = branch


@inner
def _add_up(rows: Rows, branches: Branches, size: int) -> None:
    # Unsigned indices spare the test for a negative one.
    for i in range(size):
        row, branch, weight = np.uint32(branches.row[i]), branches.of_part[i], branches.weight[i]
        label = np.uint32(rows.y[row])
        branches.counts[branch, label] += 1
        branches.weights[branch, label] += weight
        if rows.incomplete[row]:
            branches.holds_incomplete[branch] = True
        else:
            branches.complete_weights[branch, label] += weight


@inner
def _regroup(parts: Parts, branches: Branches, start: int, size: int, count: int) -> None:
    for branch in range(count):
        for label in range(branches.counts.shape[1]):
            branches.size[branch] += branches.counts[branch, label]
        branches.end[branch] = start
        start += branches.size[branch]
    for i in range(size):
        place = np.uint64(branches.end[branches.of_part[i]])
        parts.row[place], parts.weight[place] = branches.row[i], branches.weight[i]
        branches.end[branches.of_part[i]] += 1


@inner
def share_out(branches: Branches, count: int) -> None:
    """Give each branch the share of the missing parts that it has of the known weight."""
    if not branches.size[MISSING]:
        return
    known = 0.0
    for branch in range(1, count):
        known += total(branches.weights, branch)
    for branch in range(1, count):
        own = total(branches.weights, branch)
        branches.holds_incomplete[branch] = True
        if own > C45_EPSILON * known:
            branches.share[branch] = share = own / known
            for label in range(branches.weights.shape[1]):
                branches.weights[branch, label] += share * branches.weights[MISSING, label]
                branches.counts[branch, label] += branches.counts[MISSING, label]


@inner
def copy_parts(parts: Parts, start: int, end: int, share: float, top: int) -> int:
    """Copy a share of a run to `top`, and tell where the copy ends."""
    for i in range(end - start):
        parts.row[top + i] = parts.row[start + i]
        parts.weight[top + i] = parts.weight[start + i] * share
    return top + end - start


@inner
def total(weights: Float64[np.ndarray, "nodes classes"], node: int) -> float:
    weight = 0.0
    for label in range(weights.shape[1]):
        weight += weights[node, label]
    return weight
