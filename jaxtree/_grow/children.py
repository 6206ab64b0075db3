"""Carrying out the chosen splits: the tests for the tree, and the children."""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.blend import blend_summaries
from jaxtree._grow.candidates import Groupings
from jaxtree._grow.draws import mix
from jaxtree._grow.measure import measure
from jaxtree._grow.nodes import NO_SLOT, Kin, Nodes, Shared, assign, select
from jaxtree._grow.partition import Seen, Tests, partition
from jaxtree._grow.problem import Problem
from jaxtree._grow.search import Splits
from jaxtree._grow.team import Team
from jaxtree._grow.thresholds import c45_thresholds, midway
from jaxtree._kernels.keys import from_keys
from jaxtree._ragged import ranges, starts
from jaxtree._tree import BLEND, C45_EPSILON, STOP
from jaxtree._typing import Host


class Forks(NamedTuple):
    """Splits as the tree keeps them."""

    node: Annotated[Host, "splits"]
    n_children: Annotated[Host, "splits"]
    feature: Annotated[Host, "splits"]
    threshold: Annotated[Host, "splits"]
    missing_branch: Annotated[Host, "splits"]
    unseen_branch: Annotated[Host, "splits"]
    saw_missing: Annotated[Host, "splits"]
    # The fall in weight × impurity.
    gain: Annotated[Host, "splits"]


class Brood(NamedTuple):
    """Splits with their categories, whose `node` counts the splits, and their children in order."""

    forks: Forks
    groupings: Groupings
    children: Nodes


def split_nodes(
    team: Team, problem: Problem, nodes: Nodes, slot: Host, splits: Splits, groupings: Groupings
) -> Brood:
    """`slot` is each node's place among the histograms."""
    schema, c45 = problem.data.schema, problem.options.criterion == "c45"
    categorical = schema.categorical[splits.column]
    n_children = np.full(len(categorical), 2)
    np.maximum.at(n_children, groupings.node, groupings.branch + 1)
    missing_part = n_children if c45 else 1 - splits.missing_left
    n_parts = n_children + problem.blends
    tests = Tests(nodes.start, nodes.size, n_parts, splits.column, splits.key, missing_part)
    part = np.where(groupings.branch == BLEND, n_children[groupings.node], groupings.branch)
    sizes, seen = partition(team, tests, groupings._replace(branch=part), categorical)
    children = _make_children(team, problem, nodes, slot, n_children, sizes)
    if nodes.bounds is not None:
        children = children._replace(bounds=_narrow(problem, splits.column, n_children, children))

    first, summary = starts(n_children), children.summary
    heavier = np.where(summary.weight[first] > summary.weight[first + 1], 0, 1)
    unseen = np.where(categorical & (not problem.options.multiway), heavier, STOP)
    missing = np.where(categorical, unseen, np.where(seen.any_missing, missing_part, heavier))
    is_missing = groupings.code == schema.n_categories[groupings.column]
    missing[groupings.node[is_missing]] = groupings.branch[is_missing]
    saw_missing = seen.any_missing & ~categorical
    saw_missing[groupings.node[is_missing]] = True
    cost = np.add.reduceat(summary.weight * summary.impurity, first)
    forks = Forks(
        nodes.number,
        n_children,
        splits.column,
        _thresholds(team, splits, seen, categorical, c45),
        np.full_like(missing, BLEND) if c45 else missing,
        unseen,
        saw_missing,
        gain=nodes.summary.weight * nodes.summary.impurity - cost,
    )
    return Brood(forks, select(groupings, ~is_missing), children)


def select_forks(brood: Brood, kept: Annotated[Host, "splits"]) -> Brood:
    if kept.all():
        return brood
    children = select(brood.children, kept.repeat(brood.forks.n_children))
    return Brood(select(brood.forks, kept), renumbered(brood.groupings, kept), children)


def renumbered(groupings: Groupings, kept: Annotated[Host, "nodes"]) -> Groupings:
    groupings = select(groupings, kept[groupings.node])
    return groupings._replace(node=(kept.cumsum() - 1)[groupings.node])


def _thresholds(team: Team, splits: Splits, seen: Seen, categorical: Host, c45: bool) -> Host:
    threshold, numeric = np.full(len(categorical), np.nan), ~categorical
    dtype = team.workers[0].matrix.dtype
    low, high = from_keys(splits.key[numeric], dtype), from_keys(seen.next_key[numeric], dtype)
    if c45 and len(low):
        threshold[numeric] = c45_thresholds(team, splits.column[numeric], low, high)
    else:
        threshold[numeric] = midway(low, high)
    return threshold


def _make_children(
    team: Team, problem: Problem, nodes: Nodes, slot: Host, n_children: Host, sizes: Host
) -> Nodes:
    n_parts = n_children + problem.blends
    start = starts(sizes) + (nodes.start - starts(nodes.size)).repeat(n_parts)
    owner, filled = np.arange(len(n_parts)).repeat(n_parts), np.flatnonzero(sizes)
    framing = select(nodes.framing, owner[filled])
    parts = measure(team.workers[0], problem, start[filled], sizes[filled], framing)

    parent, branch = np.arange(len(n_parts)).repeat(n_children), ranges(0 * n_parts, n_children)
    at = starts(n_parts)[parent] + branch
    own, shared, kin = parts, None, None
    if problem.blends:
        own, rest = select(parts, filled.searchsorted(at)), n_parts.cumsum()[parent] - 1
        share = own.summary.weight / np.add.reduceat(own.summary.weight, starts(n_children))[parent]
        share = np.where((share > C45_EPSILON) & (sizes[rest] > 0), share, 0)
        shared = Shared(start[rest], sizes[rest] * (share > 0), share)
        missing = select(parts.summary, np.minimum(filled.searchsorted(rest), len(filled) - 1))
        summary = blend_summaries(own.summary, missing, share)
        own = own._replace(summary=summary)
        # A frame made for a child's own rows need not hold the shared ones.
        assign(own.framing, share > 0, select(nodes.framing, parent[share > 0]))
    if nodes.kin is not None:
        kin = _kin(start, sizes, own.reframed, slot[parent], n_children[parent], branch)
    return Nodes(
        start[at],
        sizes[at],
        own.framing,
        own.total,
        own.summary,
        number=np.zeros(len(at), np.int64),
        depth=nodes.depth[parent] + 1,
        kin=kin,
        shared=shared,
        path=None if nodes.path is None else mix(nodes.path[parent], branch),
        priority=None if nodes.priority is None else nodes.priority[parent],
        bounds=None if nodes.bounds is None else nodes.bounds[:, parent],
    )


def _kin(start: Host, size: Host, reframed: Host, slot: Host, brood: Host, branch: Host) -> Kin:
    """The larger of two children can subtract, if both kept their parent's frame."""
    sibling = np.arange(len(size)) + np.where(brood == 2, 1 - 2 * branch, 0)
    larger = (size + branch > size[sibling]) & (brood == 2) & (size >= size[sibling])
    subtracts = larger & ~reframed & ~reframed[sibling]
    return Kin(np.where(subtracts, slot, NO_SLOT), start[sibling], size[sibling])


def _narrow(problem: Problem, column: Host, n_children: Host, children: Nodes) -> Host:
    """Under a monotonic column, the children share the range at the middle of their values."""
    assert children.bounds is not None
    summary, bounds, left = children.summary, children.bounds, starts(n_children)
    value = summary.raw[0, -1] / (summary.weight if problem.layout.n_classes else 1)
    middle = value[left] / 2 + value[left + 1] / 2
    direction = np.array(problem.options.monotonic)[column]
    for sign, (below, above) in ((1, (left, left + 1)), (-1, (left + 1, left))):
        chosen = direction == sign
        bounds[1, below[chosen]] = bounds[0, above[chosen]] = middle[chosen]
    return bounds
