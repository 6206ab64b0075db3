"""Finding each node's split: ask the back end for candidates, and choose among them."""

import numpy as np
from jaxtyping import Int

from jaxtree._grow.criteria.numerics import information, real
from jaxtree._grow.policies.candidates import (
    Candidates,
    Listed,
    groupings_of,
    least_of_each_node,
    split_entropy,
)
from jaxtree._grow.policies.cart import Policy
from jaxtree._grow.shared.backend import NO_SLOT, Backend, Carry, Cuts, Groupings, Pairs, Query
from jaxtree._grow.shared.draws import draw_keys, drawn_columns
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._grow.shared.records import join, select
from jaxtree._ragged import starts
from jaxtree._typing import Host


def find_splits(
    backend: Backend, policy: Policy, nodes: Nodes, parents: Carry | None
) -> tuple[Candidates, Groupings, Carry]:
    """The split of each node that has one, in order of the nodes."""
    problem, query, columns = policy.problem, policy.query(nodes), None
    if problem.options.max_features is not None:
        assert nodes.path is not None
        n_columns = len(problem.data.schema.columns)
        columns = drawn_columns(nodes.path, n_columns, problem.options.max_features)
    found, listed, carry = find_candidates(backend, policy, nodes, query, columns, parents)
    if columns is not None:
        found, listed = _draw_on(backend, policy, nodes, found, listed)

    tied = policy.contenders(nodes, query, found).nonzero()[0]
    rivals = Pairs(found.node[tied], found.column[tied])
    order = _draw_keys(nodes, rivals) if problem.options.draws_ties else rivals.column
    winners = least_of_each_node(rivals.node, order, len(nodes.size))
    splits = select(found, tied[winners])
    return splits, groupings_of(splits, listed), carry


def find_candidates(
    backend: Backend,
    policy: Policy,
    nodes: Nodes,
    query: Query,
    columns: Int[Host, "nodes drawn"] | None = None,
    parents: Carry | None = None,
    every_column: bool = False,
) -> tuple[Candidates, Listed | None, Carry]:
    """Unless `every_column` is set, those that cannot win may be left out."""
    categorical = policy.problem.data.schema.categorical
    cuts: Cuts
    if policy.problem.options.splitter == "random":
        pairs, carry = pairs_among(~categorical, len(nodes.size), columns), None
        cuts = policy.random_cuts(backend, query, pairs, _draw_keys(nodes, pairs))
    else:
        every_column = every_column or policy.problem.options.by_ratio
        cuts, carry = backend.find_cuts(query, columns, parents, every_column)
    found = policy.cut_candidates(query, cuts)
    if not categorical.any():
        return found, None, carry
    pairs = pairs_among(categorical, len(nodes.size), columns)
    if not len(pairs.node):
        return found, None, carry
    by_category, listed = _category_candidates(backend, policy, nodes, query, pairs)
    return join([found, by_category]), listed, carry


def pairs_among(wanted: Host, n_nodes: int, columns: Int[Host, "nodes drawn"] | None) -> Pairs:
    """Each node's columns that the mask `wanted` marks."""
    if columns is None:
        own = np.flatnonzero(wanted)
        return Pairs(np.arange(n_nodes).repeat(len(own)), np.tile(own, n_nodes))
    node, place = wanted[columns].nonzero()
    return Pairs(node, columns[node, place])


def _draw_keys(nodes: Nodes, pairs: Pairs) -> Host:
    assert nodes.path is not None
    return draw_keys(nodes.path[pairs.node], pairs.column)


def _category_candidates(
    backend: Backend, policy: Policy, nodes: Nodes, query: Query, pairs: Pairs
) -> tuple[Candidates, Listed]:
    problem, tally = policy.problem, backend.tally_categories(query, pairs)
    draw_key = _draw_keys(nodes, pairs) if problem.options.splitter == "random" else None
    score, branch = policy.split_categories(backend, query, pairs, tally, draw_key)
    first = starts(tally.length)
    found = Candidates(
        node=pairs.node,
        column=pairs.column,
        score=score,
        low=np.full(len(score), np.nan),
        missing_left=np.zeros(len(score), bool),
        first_listed=first,
        n_listed=tally.length,
    )
    if problem.options.by_ratio:
        weight = problem.layout.weight(tally.stats)
        total = problem.layout.weight(query.total)[pairs.node]
        if problem.options.multiway:
            rest = total.repeat(tally.length) - weight
            entropy = np.add.reduceat(information(real(weight), real(rest)), first)
        else:
            entropy = split_entropy(total, np.add.reduceat(weight * branch, first))
        found = found._replace(split_entropy=entropy, n_cuts=np.ones_like(first))
    return select(found, score > -np.inf), Listed(tally.code, branch)


def _draw_on(
    backend: Backend, policy: Policy, nodes: Nodes, found: Candidates, listed: Listed | None
) -> tuple[Candidates, Listed | None]:
    """Where no drawn column can split a node, add the first in the order of the draw that can."""
    barren = np.flatnonzero(np.bincount(found.node, minlength=len(nodes.size)) == 0)
    if not len(barren):
        return found, listed
    nodes = select(nodes._replace(siblings=None), barren)
    nodes.parent_slot[:] = NO_SLOT
    more, more_listed, _ = find_candidates(
        backend, policy, nodes, policy.query(nodes), every_column=True
    )
    draw_key = _draw_keys(nodes, Pairs(more.node, more.column))
    more = select(more, least_of_each_node(more.node, draw_key, len(barren)))
    more = more._replace(node=barren[more.node])
    if listed is None or more_listed is None:
        return join([found, more]), listed or more_listed
    more = more._replace(first_listed=more.first_listed + len(listed.code))
    return join([found, more]), join([listed, more_listed])
