"""What a growth needs to know of its data before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float64, Int, Int8

from jaxtree._data.dataset import Dataset
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.criteria.formulas import CRITERIA, Criterion
from jaxtree._grow.criteria.numerics import namespace
from jaxtree._grow.criteria.statistics import Layout, make_layout
from jaxtree._grow.shared.options import Options
from jaxtree._typing import Host

# Whole weights that total less stay as they are, in 32 bits.
WHOLE_TOTAL = 2**31
# XLA reads subnormal floats as zero, so targets are lifted by up to this many binary places...
TARGET_LIFT = 200
# ...while the largest stays under 2 to this power.
TARGET_CEILING = 1000


class Root(NamedTuple):
    """The entries that one tree is grown on."""

    # Ascending, and all of positive weight. None is every row of positive weight.
    rows: Int[Host, "entries"] | None = None
    # These multiply the rows' weights; None is 1. They are whole, unless the options say not.
    factor: Float64[Host, "entries"] | None = None
    # Of its draws; None is that of the options, so that a fold draws as a fit on its rows would.
    seed: int | None = None
    # By column, in place of that of the options. It may exceed 1 only if some of those does.
    min_samples_category: tuple[int, ...] | None = None


class Job(NamedTuple):
    """All that is to grow on one table."""

    data: Dataset
    options: Options
    rules: CutRules
    roots: Sequence[Root]
    # Of a forest, whose roots are like the first of `roots`, and come in batches.
    n_trees: int | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    options: Options
    criterion: Criterion
    rules: CutRules
    # The rows of positive weight.
    n_rows: int
    # Back ends take the user's targets and weights times 2 ** shift.
    y_shift: int
    weight_shift: int
    # Some weight in `data` is neither 0 nor 1.
    reads_weights: bool
    # Rows with a missing value will be sent down several branches.
    blends: bool

    @property
    def layout(self) -> Layout:
        return self.criterion.layout

    @cached_property
    def directions(self) -> Int8[Host, "columns"]:
        """Each column's monotonic constraint: 1, -1 or 0."""
        signs = self.options.monotonic
        return np.array(signs or [0] * self.data.matrix.shape[1], np.int8)

    @cached_property
    def min_gaps(self) -> Float64[Host, "columns"]:
        """A cut lies between neighbours with low + gap < high, in float64."""
        gaps = np.full(self.data.matrix.shape[1], self.rules.min_gap)
        gaps[list(self.options.exact_columns)] = 0
        return gaps

    @cached_property
    def min_category_rows(self) -> Int[Host, "columns"]:
        """The rows that a category needs in a node to stand alone."""
        rows = np.minimum(np.array(self.options.min_samples_category, float), len(self.data.y) + 1)
        return np.full(self.data.matrix.shape[1], rows, np.int64)

    @property
    def n_codes(self) -> Int[Host, "columns"]:
        """Each column's categories, and one more for missing; 0 for a numeric column."""
        return self.data.schema.n_categories + self.data.schema.categorical

    @property
    def is_limited(self) -> bool:
        """Whether a limit may forbid the best subset. Poisson's need of positive sums is one."""
        has_limit = self.options.min_samples_leaf > 1 or self.options.min_weight_fraction_leaf > 0
        return has_limit or not self.criterion.centred

    def sizes(self, roots: Sequence[Root]) -> Int[Host, "roots"]:
        return np.array([self.n_rows if root.rows is None else len(root.rows) for root in roots])


def make_problem(
    data: Dataset, options: Options, rules: CutRules, roots: Sequence[Root], has_missing: bool
) -> Problem:
    """Choose the integer form of the targets and weights.

    `has_missing` matters only where the rules set missing rows apart.
    """
    factors = [root.factor for root in roots if root.factor is not None]
    blends = rules.missing_apart and has_missing
    n_rows, heaviest, total, whole = _weight_facts(data)
    reads_weights = not (whole and heaviest == 1)
    most = max([total, *(min(total * it.max(), heaviest * it.sum()) for it in factors)])
    fractional = blends or options.fractional_factors or not (whole and most < WHOLE_TOTAL)
    weight_shift = -int(np.frexp(heaviest)[1]) if fractional and reads_weights else 0

    y_shift, n_classes = 0, 0
    if data.classes is None:
        largest = jax.device_get(max(data.y.max(), -data.y.min()))
        y_shift = int(np.clip(TARGET_CEILING - np.frexp(largest)[1], 0, TARGET_LIFT))
    else:
        n_classes = max(len(labels) for labels in data.classes)

    weighted = fractional or reads_weights or bool(factors)
    needs_rows = max(options.min_samples_leaf, np.max(options.min_samples_category)) > 1
    layout = make_layout(
        data.y.shape[1],
        n_classes,
        weighted=weighted,
        fractional=fractional,
        counted=bool(weighted and (needs_rows or rules.missing_apart)),
    )
    return Problem(
        data=data,
        options=options,
        criterion=CRITERIA[options.criterion](layout),
        rules=rules,
        n_rows=n_rows,
        y_shift=y_shift,
        weight_shift=weight_shift,
        reads_weights=reads_weights,
        blends=blends,
    )


def _weight_facts(data: Dataset) -> tuple[int, float, float, bool]:
    """How many weights are positive, the heaviest, their total, and whether all are whole."""
    weight = data.weight
    if weight is None:
        return len(data.y), 1.0, len(data.y), True
    is_whole = weight == namespace(weight).rint(weight)
    facts = jax.device_get(((weight > 0).sum(), weight.max(), weight.sum(), is_whole.all()))
    return int(facts[0]), float(facts[1]), float(facts[2]), bool(facts[3])
