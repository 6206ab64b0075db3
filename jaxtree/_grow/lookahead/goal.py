"""What the search minimises: the cost of the leaves, and a price for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Float64, Real

from jaxtree._typing import Host

# Class weights, or weighted sums of the targets on a class axis of one.
Sums: TypeAlias = Float64[Host, "outputs classes leaves"]
ByLeaf: TypeAlias = Float64[Host, "leaves"]

# Errors often tie, and then the Gini index decides. At this weight, all of it on a whole sample
# is worth less than one error.
TIE_BREAK = 2.0**-17
# A share or mean of 0 counts as this under a logarithm, so that no row's loss is infinite.
LEAST_SHARE = 1e-9
# Fewer known values than this say nothing about where a threshold lies, if so many times as many
# missing ones go with them.
HANDFUL = 10
OUTNUMBERED = 3


@dataclass(frozen=True)
class Goal:
    """The least Σ (N_t / N) · cost_t + alpha · leaves."""

    # As `ccp_cost` names it.
    cost: str
    alpha: float
    n_candidates: int
    # For samples of rows.
    seed: int


class Loss(NamedTuple):
    """A cost, less the part that is a sum over the rows, and so the same for every tree."""

    # Weight × cost, summed over the outputs, from the leaves' sums and weights.
    of_leaves: Callable[[Sums, ByLeaf], ByLeaf]
    # Of a row with the targets t in a leaf with these means: offset + Σ t · slope, per weight.
    slope_and_offset: Callable[[Sums], tuple[Sums, ByLeaf]]
    # The power of the targets' unit that the cost is in, and what it is multiplied by.
    degree: int
    factor: float = 1.0
    # So much of the Gini index is part of it.
    tie_break: float = 0.0


def are_strays(n_known: Real[Host, "..."], n_missing: Real[Host, "..."]) -> Bool[Host, "..."]:
    """Whether a side's known values are a mere handful among its missing ones.

    "Income > 932 or missing" reads as a rule about the rich, though one row may be all it rests on.
    """
    is_mostly_missing = n_missing >= np.maximum(OUTNUMBERED * n_known, HANDFUL)
    return (n_known > 0) & (n_known < HANDFUL) & is_mostly_missing


def _squares(sums: Sums, weight: ByLeaf) -> ByLeaf:
    return -np.einsum("ocl,ocl->l", sums, sums) / weight


def _squares_by_row(means: Sums) -> tuple[Sums, ByLeaf]:
    return -2 * means, (means * means).sum((0, 1))


def _deviance(sums: Sums, weight: ByLeaf) -> ByLeaf:
    return -(sums * np.log(np.where(sums > 0, sums / weight, 1))).sum((0, 1))


def _deviance_by_row(means: Sums) -> tuple[Sums, ByLeaf]:
    return -np.log(np.maximum(means, LEAST_SHARE)), means.sum((0, 1))


def _errors(sums: Sums, weight: ByLeaf) -> ByLeaf:
    return TIE_BREAK * _squares(sums, weight) - sums.max(1).sum(0)


def _errors_by_row(means: Sums) -> tuple[Sums, ByLeaf]:
    is_predicted = means.argmax(1)[:, None] == np.arange(means.shape[1])[:, None]
    slope, offset = _squares_by_row(means)
    return TIE_BREAK * slope - is_predicted, TIE_BREAK * offset


SQUARES = Loss(_squares, _squares_by_row, degree=2)
# By the names of impurities and of `ccp_cost`.
LOSSES = {
    "gini": SQUARES,
    "squared_error": SQUARES,
    "entropy": Loss(_deviance, _deviance_by_row, degree=1, factor=1 / np.log(2)),
    "poisson": Loss(_deviance, _deviance_by_row, degree=1),
    "error": Loss(_errors, _errors_by_row, degree=1, tie_break=TIE_BREAK),
}
