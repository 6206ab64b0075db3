"""Carrying out the chosen splits: the records for the tree, and the children."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.policies.candidates import Candidates
from jaxtree._grow.policies.cart import Policy
from jaxtree._grow.shared.backend import Backend, Carry, Groupings, Parts, Routings, Siblings
from jaxtree._grow.shared.draws import mix
from jaxtree._grow.shared.grown import SplitRecords
from jaxtree._grow.shared.nodes import Nodes, Summary
from jaxtree._grow.shared.problem import Problem
from jaxtree._grow.shared.records import select
from jaxtree._grow.shared.summaries import measure
from jaxtree._ragged import owners, starts
from jaxtree._tree import BLEND
from jaxtree._typing import Host


class SplitBatch(NamedTuple):
    """Splits with their categories, and their children in order."""

    splits: SplitRecords
    n_children: Int[Host, "splits"]
    groupings: Groupings
    children: Nodes


def split_nodes(
    backend: Backend,
    policy: Policy,
    parents: Nodes,
    splits: Candidates,
    groupings: Groupings,
    carry: Carry | None = None,
) -> SplitBatch:
    """`splits` has one for each of the parents."""
    problem, n_children = policy.problem, np.full(len(splits.node), 2)
    by_part = groupings
    if problem.options.multiway:
        np.maximum.at(n_children, groupings.split, groupings.branch + 1)
        part = np.where(groupings.branch == BLEND, n_children[groupings.split], groupings.branch)
        by_part = groupings._replace(branch=part)
    missing_part = policy.missing_part(splits.missing_left, n_children)
    n_parts = n_children + problem.blends
    routings = Routings(
        parents.start, parents.size, n_parts, splits.column, splits.low, missing_part
    )
    parts = backend.partition(routings, by_part, parents.scale, carry)

    as_nodes = _as_nodes(backend, problem, parents, splits.node, n_parts, parts)
    children = policy.describe(backend, policy.share_out(parents, as_nodes, n_children))
    first, weight = starts(n_children), children.summary.weight
    if children.bounds is not None:
        _narrow_bounds(problem, splits.column, first, children)
    records = SplitRecords(
        node=parents.number,
        column=splits.column,
        low=splits.low,
        high=parts.high,
        saw_missing=parts.saw_missing,
        missing_part=missing_part,
        heavier=np.where(weight[first] > weight[first + 1], 0, 1),
    )
    return SplitBatch(records, n_children, groupings, children)


def gains(
    parents: Summary, children: Summary, n_children: Int[Host, "splits"]
) -> Float64[Host, "splits"]:
    """The fall in weight × impurity by each split."""
    after = np.add.reduceat(children.weight * children.impurity, starts(n_children))
    return parents.weight * parents.impurity - after


def select_splits(batch: SplitBatch, kept: Bool[Host, "splits"]) -> SplitBatch:
    if kept.all():
        return batch
    groupings = select(batch.groupings, kept[batch.groupings.split])
    return SplitBatch(
        select(batch.splits, kept),
        batch.n_children[kept],
        groupings._replace(split=(kept.cumsum() - 1)[groupings.split]),
        select(batch.children, kept.repeat(batch.n_children)),
    )


def _as_nodes(
    backend: Backend,
    problem: Problem,
    parents: Nodes,
    slot: Int[Host, "splits"],
    n_parts: Int[Host, "splits"],
    parts: Parts,
) -> Nodes:
    """The parts, with what they inherit. They are numbered later."""
    parent, size = owners(n_parts), parts.size
    branch = np.arange(len(parent)) - starts(n_parts)[parent]
    start = starts(size) + (parents.start - starts(parents.size))[parent]
    if parts.stats.heaviest is not None:
        # An empty part needs no scale of its own.
        parts.stats.heaviest[size == 0] = np.inf
    own = measure(backend, problem, start, size, select(parents.scale, parent), parts.stats)
    siblings = None
    if parents.siblings is not None:
        siblings = _siblings(start, size, own.rescaled, n_parts[parent] == 2, branch)
    return Nodes(
        start=start,
        size=size,
        scale=own.scale,
        total=own.total,
        summary=own.summary,
        root=parents.root[parent],
        number=parent,
        depth=parents.depth[parent] + 1,
        parent_slot=slot[parent],
        siblings=siblings,
        path=None if parents.path is None else mix(parents.path[parent], branch),
        priority=select(parents.priority, parent),
        bounds=select(parents.bounds, parent),
    )


def _siblings(
    start: Int[Host, "nodes"],
    size: Int[Host, "nodes"],
    rescaled: Bool[Host, "nodes"],
    is_binary: Bool[Host, "nodes"],
    branch: Int[Host, "nodes"],
) -> Siblings:
    sibling = np.arange(len(size)) + is_binary * (1 - 2 * branch)
    # Of two equal children, the second counts as the larger.
    is_larger = is_binary & (size + branch > size[sibling])
    return Siblings(is_larger & ~rescaled & ~rescaled[sibling], start[sibling], size[sibling])


def _narrow_bounds(
    problem: Problem, column: Int[Host, "splits"], left: Int[Host, "splits"], children: Nodes
) -> None:
    """Under a monotonic column, the children share the range at the middle of their values."""
    summary, bounds = children.summary, children.bounds
    assert bounds is not None
    value = summary.raw[0, -1] / (summary.weight if problem.layout.n_classes else 1)
    middle = value[left] / 2 + value[left + 1] / 2
    for sign, (below, above) in ((1, (left, left + 1)), (-1, (left + 1, left))):
        chosen = problem.directions[column] == sign
        bounds[1, below[chosen]] = bounds[0, above[chosen]] = middle[chosen]
