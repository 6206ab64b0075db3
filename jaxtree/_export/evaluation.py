"""How the nodes of a tree do on other rows, beside how they did in training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float, Int, Shaped
from scipy.special import ndtri, stdtrit

from jaxtree._data.jax_arrays import to_host
from jaxtree._data.reading import read_validation
from jaxtree._predict.route import destinations
from jaxtree._tree import Tree

Columns: TypeAlias = dict[str, Shaped[np.ndarray, "nodes"]]
ByNode: TypeAlias = Float[np.ndarray, "nodes"]

# The quantile that two-sided limits of 95% end at.
UPPER = 0.975
QUANTILES = {"quantile_10": 0.1, "quantile_90": 0.9}
# In the stability index, a rule with no rows counts this many, which keeps its term finite.
EMPTY_RULE_ROWS = 0.5


@dataclass(frozen=True)
class Arrivals:
    """The rows where they end. A row that C4.5 blends arrives in parts, at several nodes."""

    node: Int[np.ndarray, "parts"]
    target: Shaped[np.ndarray, "parts"]
    # Of the row, and that times its sample weight.
    part: Float[np.ndarray, "parts"]
    weight: Float[np.ndarray, "parts"]
    n_nodes: int

    def total(self, amounts: Shaped[np.ndarray, "parts"] | None = None) -> ByNode:
        return np.bincount(self.node, amounts, self.n_nodes)

    def mean(self, values: Shaped[np.ndarray, "parts"]) -> ByNode:
        return self.total(self.weight * values) / self.total(self.weight)

    @cached_property
    def shares(self) -> Float[np.ndarray, "parts"]:
        """Of the weight in each one's node."""
        return self.weight / self.total(self.weight)[self.node]


# What a rule without rows, or a class without any, lacks comes out as NaN.
@np.errstate(divide="ignore", invalid="ignore")
def scores_by_node(
    tree: Tree, X: Any, y: Any, of_class: int | None, sample_weight: Any = None
) -> Columns:
    """The columns of `Rules.evaluate`, for the rows that end at each node."""
    data = read_validation(
        X, y, sample_weight, schema=tree._schema, classes=tree._classes, n_outputs=1, suffix=""
    )
    if tree._classes is not None and (data.y < 0).all():
        raise ValueError(
            "No label in y is one of the model's classes, so every rule would score 0. Pass the "
            "labels as they were in fit; `classes_` has them."
        )
    row, node, part = destinations(tree, to_host(data.matrix))
    weight = part if data.weight is None else part * data.weight[row]
    row, node, part, weight = (each[weight > 0] for each in (row, node, part, weight))
    rows = Arrivals(node, to_host(data.y)[row, 0], part, weight, tree.node_count)
    if tree._classes is None:
        scores = _of_means(tree, rows)
    else:
        scores = _of_classes(tree, rows, of_class, is_weighted=data.weight is not None)
    return {"n_rows": rows.total(), **scores, **_stability(tree, rows)}


def _of_classes(tree: Tree, rows: Arrivals, of_class: int | None, is_weighted: bool) -> Columns:
    predicted = tree._best_class(tree.value[:, 0])
    said = predicted[rows.node]
    scores = {"accuracy": rows.mean(rows.target == said)}
    if of_class is not None:
        scores["share"] = rows.mean(rows.target == of_class)
    if tree._costs is not None:
        costs = np.where(rows.target < 0, np.nan, tree._costs[rows.target, said])
        scores["mean_cost"] = rows.mean(costs)

    rate = scores["accuracy" if of_class is None else "share"]
    label = predicted if of_class is None else np.full(tree.node_count, of_class)
    trained = tree._raw[:, 0] if is_weighted else _training_rows(tree)
    training = trained[np.arange(tree.node_count), label] / trained.sum(-1)
    # A class that the tree does not know has the index -1.
    overall = np.bincount(rows.target + 1, rows.weight, trained.shape[1] + 1) / rows.weight.sum()
    lower, upper = _wilson_limits(rate, 1 / rows.total(rows.shares**2))
    return scores | _figures(tree, training, lower, upper, lift=rate / overall[label + 1])


def _of_means(tree: Tree, rows: Arrivals) -> Columns:
    mean, error = rows.mean(rows.target), rows.target - tree.value[rows.node, 0, 0]
    # With equal weights, this is the sample variance over the number of rows.
    deviations, n_rows = rows.shares * (rows.target - mean[rows.node]), rows.total()
    variance = rows.total(deviations**2) * n_rows / (n_rows - 1)
    margin = stdtrit(n_rows - 1, UPPER) * np.sqrt(variance)
    lift = mean / np.average(rows.target, weights=rows.weight)
    return {
        "mean": mean,
        "mean_absolute_error": rows.mean(np.abs(error)),
        "mean_squared_error": rows.mean(error**2),
        **_quantiles(rows),
        **_figures(tree, tree._raw[:, 0, 0], mean - margin, mean + margin, lift),
    }


def _figures(tree: Tree, training: ByNode, lower: ByNode, upper: ByNode, lift: ByNode) -> Columns:
    """No training row ends at a split."""
    training = np.where(tree._is_leaf, training, np.nan)
    return {"training": training, "lower": lower, "upper": upper, "lift": lift}


def _wilson_limits(rate: ByNode, n_rows: ByNode) -> tuple[ByNode, ByNode]:
    added = ndtri(UPPER) ** 2 / n_rows
    middle, margin = rate + added / 2, np.sqrt(added * rate * (1 - rate) + added**2 / 4)
    lower, upper = (middle - margin) / (1 + added), (middle + margin) / (1 + added)
    return lower.clip(0, rate), upper.clip(rate, 1)


def _quantiles(rows: Arrivals) -> Columns:
    """Interpolated, as NumPy's are. With unequal weights, the first target to reach the share."""
    found, shares = np.full((len(QUANTILES), rows.n_nodes), np.nan), list(QUANTILES.values())
    is_weighted = (rows.weight != rows.weight[0]).any()
    by_node = np.split(rows.node.argsort(), rows.total().cumsum()[:-1])
    for node, own in enumerate(by_node):
        if len(own) and is_weighted:
            y, weight = rows.target[own], rows.weight[own]
            found[:, node] = np.quantile(y, shares, weights=weight, method="inverted_cdf")
        elif len(own):
            found[:, node] = np.quantile(rows.target[own], shares)
    return dict(zip(QUANTILES, found, strict=True))


def _stability(tree: Tree, rows: Arrivals) -> Columns:
    trained = tree.n_node_samples if tree._classes is None else _training_rows(tree).sum(-1)
    counts = np.stack([trained * tree._is_leaf, rows.total(rows.part)])
    totals = counts.sum(1, keepdims=True)
    then, now = np.where(counts > 0, counts, EMPTY_RULE_ROWS) / totals
    shares = dict(zip(("training_row_share", "row_share"), counts / totals, strict=True))
    return shares | {"psi": (now - then) * np.log(now / then)}


def _training_rows(tree: Tree) -> Shaped[np.ndarray, "nodes classes"]:
    """Free of weights. C4.5 counts a part as a row, so its weights are scaled back to rows."""
    counts, raw = tree._counts[:, 0], tree._raw[:, 0]
    if counts[tree._is_leaf].sum() == counts[0].sum():
        return counts
    return raw * np.nan_to_num(counts[0] / raw[0])
