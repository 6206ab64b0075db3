"""Each column's best split of the root, in the textbooks' terms."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float64

from jaxtree._data.dataset import Dataset
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.criteria.formulas import Gini
from jaxtree._grow.criteria.numerics import LN2
from jaxtree._grow.levels.loop import TreeGrower
from jaxtree._grow.levels.search import find_candidates
from jaxtree._grow.placement import cpu_takes_over, open_table
from jaxtree._grow.policies.candidates import Candidates
from jaxtree._grow.policies.thresholds import midway
from jaxtree._grow.shared.backend import Pairs
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Root
from jaxtree._grow.shared.records import select
from jaxtree._typing import Host


@cpu_takes_over
def feature_scores(data: Dataset, multiway: bool) -> dict[str, Float64[Host, "columns"]]:
    """A column that cannot split scores as the root itself."""
    options, n_columns = Options("gain_ratio", multiway=multiway), len(data.schema.columns)
    roots = [Root()]
    with open_table(data, options, CutRules(), roots) as table:
        problem, layout = table.problem, table.problem.layout
        grower = TreeGrower(table, problem, roots)
        found, root = _candidates(grower), grower.roots
        cuts = select(found, ~np.isnan(found.low))
        threshold = np.full(n_columns, np.nan)
        if len(cuts.low):
            query, pairs = grower.policy.query(root), Pairs(cuts.node, cuts.column)
            high = grower.backend.value_ranges(query, pairs, cuts.low)[0]
            threshold[cuts.column] = midway(cuts.low, high)
        by_gini = _candidates(TreeGrower(table, replace(problem, criterion=Gini(layout)), roots))

    weight, entropy = layout.weight(root.total), np.full(n_columns, root.summary.impurity[0])
    conditional, gain_ratio = entropy.copy(), np.zeros(n_columns)
    conditional[found.column] = np.minimum(0.0 - found.score / (LN2 * weight), entropy[0])
    gain = entropy - conditional
    gain_ratio[found.column] = gain[found.column] * LN2 * weight / found.split_entropy
    shares = layout.sums(root.total) / weight
    gini = np.full(n_columns, (shares * (1 - shares)).sum())
    gini[by_gini.column] -= by_gini.score / weight
    return {
        "entropy": entropy,
        "conditional_entropy": conditional,
        "gain": gain,
        "gain_ratio": gain_ratio,
        "gini": np.maximum(gini, 0),
        "threshold": threshold,
    }


def _candidates(grower: TreeGrower) -> Candidates:
    """The root's, by column."""
    root = grower.roots._replace(siblings=None)
    found = find_candidates(grower.backend, grower.policy, root, grower.policy.query(root))[0]
    return select(found, found.column.argsort())
