"""The best split of some rows by one column, which the engine finds as a tree of one split."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._edit.rows import Indices, Rows
from jaxtree._edit.splits import Split
from jaxtree._grow.grower import grow
from jaxtree._grow.options import Options
from jaxtree._kernels.devices import thread_count
from jaxtree._schema import Schema


class Candidate(NamedTuple):
    split: Split
    # The impurity less the branches' weighted mean, at the scale of `Rows.y`.
    gain: float
    rows_by_branch: list[int]


class Search:
    """Of the `options`, it keeps the criterion and what they ask of each branch."""

    def __init__(self, rows: Rows, own: Indices, options: Options) -> None:
        self._rows, self._own, self._options = rows, own, options
        self._y, self._weight = rows.y.take(own, axis=0), rows.weights(own)
        if rows.cost_weights is not None:
            by_cost = rows.cost_weights[self._y[:, 0]]
            self._weight = by_cost if self._weight is None else self._weight * by_cost

    def ranked(self, n_jobs: int | None) -> list[Candidate]:
        """Of each column that has one; the best first, and the earlier column of equals."""
        with ThreadPoolExecutor(thread_count(n_jobs)) as threads:
            found = threads.map(self.best, range(len(self._rows.data.schema.columns)))
            return sorted(filter(None, found), key=lambda candidate: -candidate.gain)

    def best(self, feature: int) -> Candidate | None:
        data, x = self._rows.data, self._rows.cells(self._own, feature)
        if (x == x[0]).all():
            return None
        schema = Schema((data.schema.columns[feature],))
        column = Dataset(schema, x[:, None], self._y, data.classes, self._weight)
        stump = grow(column, self._options_for(feature), device="cpu", n_jobs=1)
        if stump.node_count == 1:
            return None
        after = np.average(stump.impurity[1:], weights=stump.weighted_n_node_samples[1:])
        split = replace(Split.of(stump, 0), feature=feature)
        gain = max(float(stump.impurity[0] - after), 0.0)
        return Candidate(split, gain, stump.n_node_samples[1:].tolist())

    def _options_for(self, feature: int) -> Options:
        options = self._options
        least, sign = options.min_samples_category, options.monotonic and options.monotonic[feature]
        return Options(
            criterion=options.criterion,
            multiway=options.multiway,
            max_depth=1,
            min_samples_leaf=options.min_samples_leaf,
            min_weight_fraction_leaf=options.min_weight_fraction_leaf,
            min_samples_category=least[feature] if isinstance(least, tuple) else least,
            monotonic=(sign,) if sign else None,
        )
