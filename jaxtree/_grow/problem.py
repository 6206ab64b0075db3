"""What a growth needs to know of its data before it starts."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.criteria import CRITERIA, Criterion
from jaxtree._grow.numerics import namespace
from jaxtree._grow.options import Options
from jaxtree._grow.statistics import Layout
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array

# Whole weights that total less stay as they are, in 32 bits.
WHOLE_TOTAL = 2**31
# XLA reads subnormal floats as zero, so targets are lifted by up to this many binary places...
TARGET_LIFT = 200
# ...while the largest stays under 2 to this power.
TARGET_CEILING = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    options: Options
    criterion: Criterion
    # The rows of positive weight.
    n_rows: int
    # The user's targets and weights times 2 ** shift; weights are None if all 0 or 1.
    y: Annotated[Array, "rows outputs"]
    y_shift: int
    weight: Annotated[Array, "rows"] | None
    weight_shift: int
    # C4.5 will send rows down several branches.
    blends: bool

    @property
    def layout(self) -> Layout:
        return self.criterion.layout


def pose(ops: Ops, data: Dataset, options: Options, has_missing: bool) -> Problem:
    """Choose the integer form of the targets and weights."""
    blends = options.criterion == "c45" and has_missing
    n_rows, weight, weight_shift, whole = len(data.y), data.weight, 0, True
    if weight is not None:
        xp = namespace(weight)
        facts = (weight > 0).sum(), weight.max(), weight.sum(), (weight == xp.rint(weight)).all()
        n_rows, heaviest, total, whole = ops.fetch(facts)
        if whole and heaviest == 1:
            weight = None
        elif blends or not (whole and total < WHOLE_TOTAL):
            whole, weight_shift = False, -int(np.frexp(heaviest)[1])
            weight = xp.ldexp(weight, weight_shift)

    y, y_shift, n_classes = data.y, 0, 0
    if data.classes is None:
        largest = ops.fetch(abs(y).max())
        y_shift = int(np.clip(TARGET_CEILING - np.frexp(largest)[1], 0, TARGET_LIFT))
        y = y * 2.0**y_shift
    else:
        n_classes = max(len(labels) for labels in data.classes)
        y = y.astype(np.uint8 if n_classes <= 256 else np.int32)

    weighted = blends or weight is not None
    needs_rows = max(options.min_samples_leaf, options.min_samples_category) > 1
    layout = Layout(
        n_outputs=y.shape[1],
        n_classes=n_classes,
        weights="fractional" if blends or not whole else "whole" if weighted else "none",
        counted=weighted and (needs_rows or options.criterion == "c45"),
        poisson=options.criterion == "poisson",
    )
    criterion = CRITERIA[options.criterion](layout)
    return Problem(data, options, criterion, int(n_rows), y, y_shift, weight, weight_shift, blends)


def weightless_rows(problem: Problem) -> Annotated[Array, "rows"] | None:
    """The rows that take no part, if there are any."""
    weight = problem.data.weight
    return None if weight is None or problem.n_rows == len(weight) else weight == 0
