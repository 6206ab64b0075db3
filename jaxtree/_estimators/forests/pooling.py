"""A forest's `min_samples_category="auto"`: the rows that a category needs to stand alone.

As for a lone tree, that follows from the rows at which a category's signal equals its noise. But
averaging removes most of the noise, so trees pool far less. And each judges by its own sample: by
all targets, it would have seen those of the rows that are out of its bag.
"""

import numpy as np
from jaxtyping import Int

from jaxtree._data.dataset import Dataset
from jaxtree._estimators.fitting.rare_categories import (
    category_codes,
    many_valued_columns,
    rows_for_signal,
)

# Half those rows are taken, to the nearest of these steps: trees of equal settings grow together on
# a device. With 1, trees memorise a column that names its rows. The rule was chosen on the first
# tables of `benchmarks/categories.py`, and on the flights.
SIGNAL_SHARE = 0.5
STEPS = np.array([3, 6, 12, 25, 50, 100])


class Pooling:
    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._codes = {it: category_codes(data, it) for it in many_valued_columns(data.schema)}

    def rows_needed(self, rows: Int[np.ndarray, "sample"]) -> tuple[int, ...]:
        """By column. Each row counts once, since a repeat would look like agreement."""
        codes = (column.take(rows) for column in self._codes.values())
        y, needed = self._data.y.take(rows, axis=0), [1] * len(self._data.schema.columns)
        found = rows_for_signal(y, codes, classify=self._data.classes is not None)
        for feature, own in zip(self._codes, found, strict=True):
            wanted = max(SIGNAL_SHARE * own, STEPS[0])
            needed[feature] = int(STEPS[np.abs(np.log(STEPS / wanted)).argmin()])
        return tuple(needed)


def least_rows(data: Dataset) -> int | tuple[int, ...]:
    """What `rows_needed` never goes below."""
    features = many_valued_columns(data.schema)
    if not features:
        return 1
    return tuple(np.where(np.isin(range(len(data.schema.columns)), features), STEPS[0], 1).tolist())
