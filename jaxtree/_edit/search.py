"""The best split of some rows by one column, as the engine finds it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from math import ceil
from typing import NamedTuple

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._edit.rows import Indices, Rows
from jaxtree._edit.splits import Split
from jaxtree._grow.grower import grow
from jaxtree._grow.levels.loop import TreeGrower, policy_for
from jaxtree._grow.levels.search import find_candidates
from jaxtree._grow.placement import open_table
from jaxtree._grow.policies.thresholds import midway
from jaxtree._grow.shared.backend import Pairs
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Root
from jaxtree._kernels.devices import thread_count
from jaxtree._schema import Schema

# A thread copies and bins at most this many columns at once.
BLOCK_COLUMNS = 16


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
        features, n_threads = range(len(self._rows.data.schema.columns)), thread_count(n_jobs)
        width = min(ceil(len(features) / n_threads), BLOCK_COLUMNS)
        blocks = (features[start : start + width] for start in features[::width])
        with ThreadPoolExecutor(n_threads) as threads:
            found = chain.from_iterable(threads.map(self._best_of_each, blocks))
            return sorted(filter(None, found), key=lambda candidate: -candidate.gain)

    def best(self, feature: int) -> Candidate | None:
        return self._best_of_each(range(feature, feature + 1))[0]

    def _best_of_each(self, features: range) -> list[Candidate | None]:
        """Thresholds are searched on one table, which is never partitioned.

        That takes about half the time of a stump for each. Categories and medians get stumps.
        """
        if not self._rows.adds_up:
            return [self._by_stump(feature) for feature in features]
        data, options = self._table(features)
        rules, roots = policy_for(options).cut_rules(options), [Root()]
        with open_table(data, options, rules, roots, device="cpu", n_jobs=1) as table:
            grower = TreeGrower(table, table.problem, roots)
            if not grower.policy.splittable(grower.roots)[0]:
                return [None] * len(features)
            return [
                self._by_stump(feature)
                if data.schema.categorical[column]
                else self._by_threshold(grower, column, feature)
                for column, feature in enumerate(features)
            ]

    def _by_threshold(self, grower: TreeGrower, column: int, feature: int) -> Candidate | None:
        backend, query = grower.backend, grower.policy.query(grower.roots)
        found, *_ = find_candidates(
            backend, grower.policy, grower.roots, query, columns=np.array([[column]])
        )
        if not len(found.node):
            return None
        high, _ = backend.value_ranges(query, Pairs(found.node, found.column), found.low)
        x = grower.problem.data.matrix[:, column].astype(np.float64, copy=False)
        missing, saw_missing = int(not found.missing_left[0]), bool(np.isnan(x).any())
        split = Split(feature, midway(found.low, high).item(), {}, missing, saw_missing=saw_missing)
        branch = split.branches(x)
        n_second = int(np.count_nonzero(branch))
        gain = self._rows.gain(self._y, self._weight, branch)
        return Candidate(split, gain, [len(x) - n_second, n_second])

    def _by_stump(self, feature: int) -> Candidate | None:
        stump = grow(*self._table(range(feature, feature + 1)), device="cpu", n_jobs=1)
        if stump.node_count == 1:
            return None
        after = np.average(stump.impurity[1:], weights=stump.weighted_n_node_samples[1:])
        split = replace(Split.of(stump, 0), feature=feature)
        gain = max(float(stump.impurity[0] - after), 0.0)
        return Candidate(split, gain, stump.n_node_samples[1:].tolist())

    def _table(self, features: range) -> tuple[Dataset, Options]:
        """The node's rows in these columns, and the options of a stump on them."""
        data, options, block = self._rows.data, self._options, slice(features.start, features.stop)
        if isinstance(data.matrix, np.ndarray) and self._rows.are_all(self._own):
            matrix = data.matrix[:, block]
        else:
            matrix = np.array([self._rows.cells(self._own, feature) for feature in features]).T
        least, signs = options.min_samples_category, (options.monotonic or ())[block]
        schema = Schema(data.schema.columns[block])
        return Dataset(schema, matrix, self._y, data.classes, self._weight), Options(
            criterion=options.criterion,
            multiway=options.multiway,
            max_depth=1,
            min_samples_leaf=options.min_samples_leaf,
            min_weight_fraction_leaf=options.min_weight_fraction_leaf,
            min_samples_category=least[block] if isinstance(least, tuple) else least,
            monotonic=signs if any(signs) else None,
        )
