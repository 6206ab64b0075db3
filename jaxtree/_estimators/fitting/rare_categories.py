"""`min_samples_category="auto"`: the rows that a category needs to stand alone in a split.

A subset split sorts categories by their mean target, so it can memorise those with few rows. How
many rows are enough depends on the column. If the targets vary by σ² within its categories and the
categories' true means by τ², the mean of n rows has a signal of τ² and a noise of σ² / n.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Integer, Shaped

from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import host_column
from jaxtree._prune.scale import shift_for, shifted
from jaxtree._schema import Schema

# Columns of up to this many categories are left alone.
FEW_CATEGORIES = 12
# A category stands alone once its signal equals its noise, within these numbers of rows. The rule
# was chosen on the first tables of `benchmarks/categories.py`.
LEAST_ROWS = 10
MOST_ROWS = 200
# Cochran's rule: a mean is about normal from so many rows, times the squared skewness.
COCHRAN_ROWS = 25
# It does not apply where the signal equals the noise of fewer rows than this.
STRONG_SIGNAL = 2
# A column pools nothing if its categories' means predict this share of the variance of rows that
# are left out of them. At 0.7, a table of `benchmarks/categories.py` lost by that.
DECISIVE_SHARE = 0.8
# Whole weights that average this much count cases, as in an aggregated table. A bootstrap's counts
# and weights for classes average less.
HEAVY_ROW = 5


class Output(NamedTuple):
    """One column of `y`, on the rows with weight. A class counts as an indicator."""

    # Class indices, or the targets less their mean.
    y: Shaped[np.ndarray, "rows"]
    # None for regression.
    class_shares: Float64[np.ndarray, "classes"] | None
    # The cases that each row stands for; None for one each.
    cases: Float64[np.ndarray, "rows"] | None


class Variation(NamedTuple):
    """Sums of squares over all outputs, for each category that has rows."""

    rows: Shaped[np.ndarray, "categories"]
    # Of its mean about the mean of all rows, and of its rows about its mean.
    between: Float64[np.ndarray, "categories"]
    within: Float64[np.ndarray, "categories"]


def auto_thresholds(data: Dataset) -> int | tuple[int, ...]:
    """For each column, the rows that a category needs in a node; 1 if that holds for all."""
    features = many_valued_columns(data.schema)
    if not features:
        return 1
    rows = slice(None) if data.weight is None else data.weight > 0
    cases = None if data.weight is None else _as_cases(data.weight[rows])
    outputs = _outputs(data.y[rows], cases, classify=data.classes is not None)
    for_skew, cases_per_row = _rows_for_skew(outputs), 1 if cases is None else cases.mean()
    thresholds = [1] * len(data.schema.columns)
    for feature in features:
        variation = _variation(outputs, category_codes(data, feature)[rows])
        needed = _rows_needed(variation, for_skew)
        thresholds[feature] = max(int(needed / cases_per_row), 1)
    return tuple(thresholds)


def many_valued_columns(schema: Schema) -> list[int]:
    return np.flatnonzero(schema.n_categories > FEW_CATEGORIES).tolist()


def category_codes(data: Dataset, feature: int) -> Integer[np.ndarray, "rows"]:
    """Missing values come last, as one more category."""
    missing = int(data.schema.n_categories[feature])
    return np.fmin(host_column(data.matrix, feature), missing).astype(np.intp)


def rows_for_signal(
    y: Shaped[np.ndarray, "rows outputs"],
    columns: Iterable[Integer[np.ndarray, "rows"]],
    classify: bool,
) -> list[float]:
    """For each column of codes, σ² / τ², up to `MOST_ROWS`."""
    outputs = _outputs(y, None, classify)
    return [_rows_for_signal(_variation(outputs, codes)) for codes in columns]


def _as_cases(weight: Float64[np.ndarray, "rows"]) -> Float64[np.ndarray, "rows"] | None:
    are_counts = HEAVY_ROW <= weight.mean() < 2**53 and (weight == np.rint(weight)).all()
    return weight if are_counts else None


def _rows_needed(variation: Variation, for_skew: float) -> float:
    if _is_decisive(variation):
        return 1
    for_signal = _rows_for_signal(variation)
    # So strong a signal shows in the categories' means, however skewed they are.
    if for_signal < STRONG_SIGNAL:
        return LEAST_ROWS
    return min(max(for_signal, for_skew, LEAST_ROWS), MOST_ROWS)


def _is_decisive(variation: Variation) -> bool:
    """Predict each row by the rest of its category, or by the mean of all if it is alone."""
    rows, between, within = variation
    errors = np.where(rows > 1, within * (rows / (rows - 1).clip(1)) ** 2, between)
    return bool(errors.sum() < (1 - DECISIVE_SHARE) * (between + within).sum())


def _rows_for_signal(variation: Variation) -> float:
    """σ² / τ², up to `MOST_ROWS`."""
    rows, between, within = variation
    n_rows, n_groups = rows.sum(), len(rows)
    if n_groups in (1, n_rows):
        return MOST_ROWS
    # The estimates of a one-way analysis of variance with random effects.
    noise = within.sum() / (n_rows - n_groups)
    signal = (between.sum() - (n_groups - 1) * noise) / (n_rows - (rows**2).sum() / n_rows)
    return noise / signal if signal > 0 and noise < MOST_ROWS * signal else MOST_ROWS


def _rows_for_skew(outputs: list[Output]) -> float:
    """Where one class has most of the rows, a small category's mean rests on a handful."""
    majority = min((shares.max() for _, shares, _ in outputs if shares is not None), default=0.0)
    if not 0.5 < majority < 1:
        return 0.0
    return COCHRAN_ROWS * (2 * majority - 1) ** 2 / (majority * (1 - majority))


def _outputs(
    targets: Shaped[np.ndarray, "rows outputs"],
    cases: Float64[np.ndarray, "rows"] | None,
    classify: bool,
) -> list[Output]:
    if classify:
        counts = (np.bincount(y, cases) for y in targets.T)
        return [Output(y, n / n.sum(), cases) for y, n in zip(targets.T, counts, strict=True)]
    targets = shifted(targets, shift_for(targets))
    return [Output(y - np.average(y, weights=cases), None, cases) for y in targets.T]


def _variation(outputs: list[Output], codes: Integer[np.ndarray, "rows"]) -> Variation:
    parts = [
        (_of_amounts if output.class_shares is None else _of_classes)(output, codes)
        for output in outputs
    ]
    between, within = np.sum([part[1:] for part in parts], axis=0)
    return Variation(parts[0].rows, between, within)


def _of_amounts(output: Output, codes: Integer[np.ndarray, "rows"]) -> Variation:
    y, _, cases = output
    rows, amounts = np.bincount(codes, cases), y if cases is None else y * cases
    present = rows > 0
    between = np.bincount(codes, amounts)[present] ** 2 / rows[present]
    return Variation(rows[present], between, np.bincount(codes, amounts * y)[present] - between)


def _of_classes(output: Output, codes: Integer[np.ndarray, "rows"]) -> Variation:
    y, shares, cases = output
    assert shares is not None
    cells = codes * len(shares)
    cells += y
    if cells.max() < len(cells):
        counts = np.bincount(cells, cases)
        cells, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        # Categories × classes can be far more than the rows.
        cells, cell_of_row = np.unique(cells, return_inverse=True)
        counts = np.bincount(cell_of_row, cases)
    category, label = np.divmod(cells, len(shares))
    first = np.flatnonzero(np.diff(category, prepend=-1))
    rows = np.add.reduceat(counts, first)
    purity = np.add.reduceat(counts**2, first) / rows
    by_chance = 2 * np.add.reduceat(counts * shares[label], first) - rows * (shares**2).sum()
    return Variation(rows, purity - by_chance, rows - purity)
