"""The splits that a node's columns offer: numeric and categorical ones in one list."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.criteria.numerics import information
from jaxtree._grow.shared.grown import Groupings
from jaxtree._grow.shared.records import select
from jaxtree._ragged import owners, ranges
from jaxtree._typing import Host

NO_GROUPINGS = Groupings(*[np.zeros(0, np.int64)] * 3)


class Candidates(NamedTuple):
    """At most one allowed split for each (node, column) pair, in any order."""

    node: Int[Host, "candidates"]
    column: Int[Host, "candidates"]
    score: Float64[Host, "candidates"]
    # Numbers up to this one go left; NaN for categories.
    low: Float64[Host, "candidates"]
    missing_left: Bool[Host, "candidates"]
    # Where the candidate's categories lie among the listed ones.
    first_listed: Int[Host, "candidates"]
    n_listed: Int[Host, "candidates"]
    # Where columns compete by ratio: the entropy of the branch weights, times weight, and how
    # many cuts were allowed.
    split_entropy: Float64[Host, "candidates"] | None = None
    n_cuts: Int[Host, "candidates"] | None = None


class Listed(NamedTuple):
    """The categories of the categorical candidates, and their branches."""

    code: Int[Host, "listed"]
    branch: Int[Host, "listed"]


def groupings_of(chosen: Candidates, listed: Listed | None) -> Groupings:
    if listed is None:
        return NO_GROUPINGS
    own = select(listed, ranges(chosen.first_listed, chosen.n_listed))
    return Groupings(owners(chosen.n_listed), *own)


def split_entropy(total: Int[Host, "n"], *branches: Int[Host, "n"]) -> Float64[Host, "n"]:
    """Of integer branch weights; whatever they leave of the total is one more branch."""
    parts = np.stack([*branches, total - sum(branches)])
    return information(parts.astype(np.float64), (total - parts).astype(np.float64)).sum(0)


def highest_by_node(
    node: Int[Host, "candidates"], values: Float64[Host, "candidates"], n_nodes: int
) -> Float64[Host, "nodes"]:
    highest = np.full(n_nodes, -np.inf)
    np.maximum.at(highest, node, values)
    return highest


def least_of_each_node(
    node: Int[Host, "candidates"], key: Int[Host, "candidates"], n_nodes: int
) -> Int[Host, "some"]:
    """For each node that has any, in order, the candidate whose key is least."""
    least = np.full(n_nodes, np.iinfo(key.dtype).max, key.dtype)
    np.minimum.at(least, node, key)
    chosen = (key == least[node]).nonzero()[0]
    return chosen[node[chosen].argsort(kind="stable")]
