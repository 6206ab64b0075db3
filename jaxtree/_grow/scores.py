"""Each column's best split of the root, in the textbooks' terms."""

from dataclasses import replace

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.criteria import Entropy, Gini
from jaxtree._grow.numerics import LN2
from jaxtree._grow.options import Options
from jaxtree._grow.partition import next_keys
from jaxtree._grow.root import begin
from jaxtree._grow.search import find_candidates, make_query
from jaxtree._grow.team import assemble
from jaxtree._grow.thresholds import midway
from jaxtree._kernels.keys import from_keys
from jaxtree._typing import Host


def feature_scores(data: Dataset, multiway: bool) -> dict[str, Host]:
    """A column that cannot split scores as the root itself."""
    with assemble(data, None, None) as team:
        problem, root, _ = begin(team, data, Options("gain_ratio", multiway))
        layout, everything = problem.layout, np.ones((len(data.schema.columns), 1), bool)

        def search(criterion: Entropy | Gini) -> tuple[Host, Host, Host | None]:
            posed = replace(problem, criterion=criterion)
            query = make_query(posed, root, root.summary.weight[0])
            found = find_candidates(team, posed, root, query, everything)[0]
            return found.score[:, 0], found.key[:, 0], found.split_entropy

        assert isinstance(problem.criterion, Entropy)
        score, key, split_entropy = search(problem.criterion)
        assert split_entropy is not None
        weight, splits = layout.weight(root.total), score > -np.inf
        entropy = np.full(len(score), root.summary.impurity[0])
        conditional = np.where(splits, np.minimum(0.0 - score / (LN2 * weight), entropy), entropy)
        gain = entropy - conditional
        shares = layout.sums(root.total) / weight
        gini = (shares * (1 - shares)).sum() - np.maximum(search(Gini(layout))[0], 0) / weight

        threshold = np.full(len(score), np.nan)
        numeric, dtype = np.flatnonzero(splits & ~data.schema.categorical), data.matrix.dtype
        above = next_keys(team, problem.n_rows, numeric, key[numeric])
        threshold[numeric] = midway(from_keys(key[numeric], dtype), from_keys(above, dtype))
        return {
            "entropy": entropy,
            "conditional_entropy": conditional,
            "gain": gain,
            "gain_ratio": np.where(splits, gain * LN2 * weight / split_entropy[:, 0], 0),
            "gini": np.maximum(gini, 0),
            "threshold": threshold,
        }
