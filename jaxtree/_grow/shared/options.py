"""The settings of one growth, already validated and in absolute terms."""

from dataclasses import dataclass
from typing import Literal

# A key of `criteria.formulas.CRITERIA`.
CriterionName = str


@dataclass(frozen=True)
class Options:
    """What decides the tree. Devices and threads are no part of it."""

    criterion: CriterionName = "gini"
    splitter: Literal["best", "random"] = "best"
    multiway: bool = False
    max_depth: int | None = None
    min_samples_split: int = 2
    # Rows; for "c45", J48's M, a weight.
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    # ID3: a node splits only if its gain in bits exceeds this.
    min_gain: float | None = None
    # One for all columns, or one for each.
    min_samples_category: int | tuple[int, ...] = 1
    max_features: int | None = None
    max_leaf_nodes: int | None = None
    # Per column: 1 if the mean, or the share of class 1, must rise with it, -1 if fall, else 0.
    monotonic: tuple[int, ...] | None = None
    # For "c45": the columns whose values are compared exactly, without J48's tolerances.
    exact_columns: tuple[int, ...] = ()
    # Of the columns that tie, the first in the node's draw wins, and not the lowest.
    draws_ties: bool = False
    # The roots' factors need not be whole numbers.
    fractional_factors: bool = False
    # For `max_features`, random splits and drawn ties.
    seed: int = 0

    @property
    def by_ratio(self) -> bool:
        """Columns compete by gain ratio, so each needs its own best split, and no bound helps."""
        return self.criterion in ("gain_ratio", "c45")

    @property
    def draws(self) -> bool:
        return self.max_features is not None or self.splitter == "random" or self.draws_ties
