"""`min_samples_category="auto"`: the rows that a category needs to stand alone in a split.

A subset split sorts categories by their mean target, so it can memorise those with few rows. How
many rows are enough depends on the column. If the targets vary by σ² within its categories and the
categories' true means by τ², the mean of n rows has a signal of τ² and a noise of σ² / n.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Integer, Shaped

from jaxtree._data.dataset import Dataset
from jaxtree._prune.host_table import host_column
from jaxtree._prune.scale import shift_for, shifted

# Columns of up to this many categories are left alone.
FEW_CATEGORIES = 12
# A category stands alone once its signal equals its noise, within these numbers of rows. The rule
# was chosen on the first tables of `benchmarks/categories.py`.
LEAST_ROWS = 10
MOST_ROWS = 200
# Cochran's rule: a mean is about normal from so many rows, times the squared skewness.
COCHRAN_ROWS = 25


class Output(NamedTuple):
    """One column of `y`, on the rows with weight. A class counts as an indicator."""

    # Class indices, or the targets less their mean.
    y: Shaped[np.ndarray, "rows"]
    # The rows of each class; None for regression.
    class_rows: Integer[np.ndarray, "classes"] | None
    sum_of_squares: float


def auto_thresholds(data: Dataset) -> int | tuple[int, ...]:
    """For each column, the rows that a category needs in a node; 1 if that holds for all."""
    features = np.flatnonzero(data.schema.n_categories > FEW_CATEGORIES).tolist()
    if not features:
        return 1
    rows = slice(None) if data.weight is None else data.weight > 0
    outputs = _outputs(data.y[rows], classify=data.classes is not None)
    least = max(LEAST_ROWS, _rows_for_skew(outputs))
    thresholds = [1] * len(data.schema.columns)
    for feature in features:
        # Missing values come last, as one more category.
        missing = int(data.schema.n_categories[feature])
        codes = np.fmin(host_column(data.matrix, feature)[rows], missing).astype(np.intp)
        thresholds[feature] = int(min(max(_rows_for_signal(outputs, codes), least), MOST_ROWS))
    return tuple(thresholds)


def _outputs(targets: Shaped[np.ndarray, "rows outputs"], classify: bool) -> list[Output]:
    if not classify:
        centred = [y - y.mean() for y in shifted(targets, shift_for(targets)).T]
        return [Output(y, None, (y**2).sum()) for y in centred]
    counted = [(y, np.bincount(y)) for y in targets.T]
    return [Output(y, rows, len(y) - (rows**2).sum() / len(y)) for y, rows in counted]


def _rows_for_skew(outputs: list[Output]) -> float:
    """Where one class has most of the rows, a small category's mean rests on a handful."""
    shares = [
        each.class_rows.max() / len(each.y) for each in outputs if each.class_rows is not None
    ]
    majority = min(shares, default=0.0)
    if not 0.5 < majority < 1:
        return 0.0
    return COCHRAN_ROWS * (2 * majority - 1) ** 2 / (majority * (1 - majority))


def _rows_for_signal(outputs: list[Output], codes: Integer[np.ndarray, "rows"]) -> float:
    """σ² / τ², up to `MOST_ROWS`."""
    size = np.bincount(codes)
    n_rows, n_groups = len(codes), np.count_nonzero(size)
    if n_groups in (1, n_rows):
        return MOST_ROWS
    total = sum(output.sum_of_squares for output in outputs)
    between = sum(_between(output, codes, size) for output in outputs)

    # The estimates of a one-way analysis of variance with random effects.
    within = (total - between) / (n_rows - n_groups)
    signal = (between - (n_groups - 1) * within) / (n_rows - (size**2).sum() / n_rows)
    if within >= MOST_ROWS * signal:
        return MOST_ROWS
    return within / signal


def _between(
    output: Output, codes: Integer[np.ndarray, "rows"], size: Integer[np.ndarray, "categories"]
) -> float:
    """The sum of squares between the categories."""
    if output.class_rows is None:
        return (np.bincount(codes, output.y) ** 2 / size.clip(1)).sum()
    n_classes = len(output.class_rows)
    cells = codes * n_classes + output.y
    if len(size) * n_classes <= len(codes):
        counts = np.bincount(cells)
        cells = np.arange(len(counts))
    else:
        # Only the cells that occur, since categories × classes can be far more than the rows.
        cells, counts = np.unique(cells, return_counts=True)
    by_chance = (output.class_rows**2).sum() / len(codes)
    return (counts**2 / size.clip(1)[cells // n_classes]).sum() - by_chance
