"""Rows that are made up from real ones, for a forest to answer."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

# A row's mate is at most this many places away, in the order of a tree's leaves.
MATE_DISTANCE = 30


class Crossing(NamedTuple):
    """Each made-up row has a real row's cells, and about half of them from a mate instead.

    So every cell is a real one, whether it holds a number, a category or nothing.
    """

    row: Int[np.ndarray, "made"]
    mate: Int[np.ndarray, "made"]
    from_mate: Bool[np.ndarray, "made features"]

    def of(self, matrix: Float[np.ndarray, "rows features"]) -> Float[np.ndarray, "made features"]:
        return np.where(self.from_mate, matrix[self.mate], matrix[self.row])


def cross_rows(
    leaves: Int[np.ndarray, "trees rows"], n_made: int, n_features: int, draw: np.random.Generator
) -> Crossing:
    """`leaves` has each row's leaf in some trees, which share the work.

    Leaves are numbered depth-first, so rows that are close in their order are alike in the columns
    that matter. That needs no measure of distance, and no search.
    """
    n_rows = leaves.shape[1]
    shares = np.array_split(np.resize(draw.permutation(n_rows), n_made), len(leaves))
    mates = []
    for leaf, rows in zip(leaves, shares, strict=True):
        order = np.lexsort((draw.random(n_rows), leaf))
        place = np.empty_like(order)
        place[order] = np.arange(n_rows)
        first, last = (place[rows] + np.array([[-1], [1]]) * MATE_DISTANCE).clip(0, n_rows - 1)
        mates.append(order[draw.integers(first, last, endpoint=True)])
    from_mate = draw.integers(2, size=(n_made, n_features), dtype=bool)
    return Crossing(np.concatenate(shares), np.concatenate(mates), from_mate)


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
