"""Rows that are made up from real ones, for a forest to answer.

Each comes from a real row and a mate. Its cells are given as *donors*: for each column, the real
row whose cell it has. So every cell is real, whether it holds a number, a category or nothing.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int

Donors: TypeAlias = Int[np.ndarray, "made features"]

# A blended cell may lie this share of the way beyond either of its two rows.
OVERSHOOT = 0.3


class Couples(NamedTuple):
    row: Int[np.ndarray, "made"]
    mate: Int[np.ndarray, "made"]


def couple_rows(
    leaves: Int[np.ndarray, "trees rows"], n_made: int, distance: int, draw: np.random.Generator
) -> Couples:
    """Each mate is at most `distance` places from its row, in the order of one tree's leaves.

    Leaves are numbered depth-first, so rows that are close in their order are alike in the columns
    that matter. That needs no measure of distance, and no search.
    """
    n_rows = leaves.shape[1]
    shares = np.array_split(np.resize(draw.permutation(n_rows), n_made), len(leaves))
    mates = []
    for leaf, rows in zip(leaves, shares, strict=True):
        order = np.lexsort((draw.random(n_rows), leaf))
        first, last = (order.argsort()[rows] + [[-distance], [distance]]).clip(0, n_rows - 1)
        mates.append(order[draw.integers(first, last, endpoint=True)])
    return Couples(np.concatenate(shares), np.concatenate(mates))


def swapped(couples: Couples, n_features: int, draw: np.random.Generator) -> Donors:
    """Each cell is the row's or the mate's, by the toss of a coin."""
    from_mate = draw.integers(2, size=(len(couples.row), n_features), dtype=bool)
    return np.where(from_mate, couples.mate[:, None], couples.row[:, None])


def blended(
    couples: Couples,
    matrix: Float[np.ndarray, "rows features"],
    categorical: Bool[np.ndarray, "features"],
    draw: np.random.Generator,
) -> Donors:
    """Each cell's rank lies between the row's and the mate's. Categories and gaps are swapped."""
    donors = swapped(couples, len(categorical), draw)
    for feature in np.flatnonzero(~categorical).tolist():
        order = matrix[:, feature].argsort(kind="stable")
        rank, n_known = order.argsort(), np.count_nonzero(~np.isnan(matrix[:, feature]))
        own, mates = rank[couples.row], rank[couples.mate]
        between = own + (mates - own) * draw.uniform(-OVERSHOOT, 1 + OVERSHOOT, len(own))
        known = np.maximum(own, mates) < n_known
        donors[known, feature] = order[np.rint(between[known]).clip(0, n_known - 1).astype(np.intp)]
    return donors


def two_labels(
    shares: Float[np.ndarray, "made classes"], draw: np.random.Generator
) -> tuple[Int[np.ndarray, "2 made"], Float[np.ndarray, "2 made"]]:
    """Two classes for each row, with positive weights that are its `shares` on average.

    One is the likeliest. The other is drawn, and stands for all the rest, so that memory does not
    grow with the classes. A row that is certain has its class twice.
    """
    first = shares.argmax(1)
    others = np.where(np.arange(shares.shape[1]) == first[:, None], 0, shares).cumsum(1)
    rest = others[:, -1]
    drawn = (others > (draw.random(len(rest)) * rest)[:, None]).argmax(1)
    second, weight = np.where(rest > 0, drawn, first), np.where(rest > 0, rest, 0.5)
    return np.stack([first, second]), np.stack([1 - weight, weight])
