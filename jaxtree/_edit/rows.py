"""The rows that a tree is estimated from, and what any set of them adds up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float64, Int, Shaped
from scipy.special import kl_div

from jaxtree._data.costs import cost_weights
from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import weighed_rows
from jaxtree._prune import scale
from jaxtree._prune.cost_complexity import total_impurity
from jaxtree._tree import Tree

Indices: TypeAlias = Int[np.ndarray, "rows"]

# A weight this close to half of a node's, relatively, is half: sums of fractions round.
HALF_TIE = 1e-12


class Summary(NamedTuple):
    """A node's entries in the arrays of `Tree`."""

    n_rows: int
    weight: float
    impurity: float
    raw: Float64[np.ndarray, "outputs classes"]
    counts: Int[np.ndarray, "outputs classes"]


@dataclass(frozen=True, eq=False)
class Rows:
    """Summaries are of `y`: the targets times 2 ** `shift`, so that they can be squared."""

    # On the host, and with no category or class that the tree lacks.
    data: Dataset
    y: Shaped[np.ndarray, "rows outputs"]
    shift: int
    # The rows of positive weight.
    present: Indices
    impurity_name: str
    # Of the widest output; 0 for regression.
    n_classes: int
    # What each class weighs in a split; None without costs.
    cost_weights: Float64[np.ndarray, "classes"] | None

    @classmethod
    def of(cls, tree: Tree, data: Dataset) -> "Rows":
        is_regression, present = tree._classes is None, weighed_rows(data)
        shift = scale.shift_for(scale.weighed_targets(data)) if is_regression else 0
        y = scale.shift_targets(data, shift).y
        if tree._impurity_name == "absolute_error":
            # Splits keep the order, so every node's first output then comes sorted.
            present = present[y[present, 0].argsort()]
        return cls(
            data=data,
            y=y,
            shift=shift,
            present=present,
            impurity_name=tree._impurity_name,
            n_classes=0 if is_regression else tree.value.shape[-1],
            cost_weights=None if tree._costs is None else cost_weights(tree._costs),
        )

    @property
    def adds_up(self) -> bool:
        """Whether a node's summary follows from those of its children."""
        return self.impurity_name != "absolute_error"

    def are_all(self, rows: Indices) -> bool:
        """Whether these are all the table's rows, in its order."""
        return self.adds_up and len(rows) == len(self.y)

    def cells(self, rows: Indices, feature: int) -> Float64[np.ndarray, "rows"]:
        matrix = self.data.matrix
        if isinstance(matrix, np.ndarray):
            cells = matrix[:, feature][rows]
        else:
            cells = matrix[rows, np.full(len(rows), feature)]
        # NumPy would round a threshold to the column's float32.
        return cells.astype(np.float64, copy=False)

    def weights(self, rows: Indices) -> Float64[np.ndarray, "rows"] | None:
        return None if self.data.weight is None else self.data.weight[rows]

    def summary(self, rows: Indices) -> Summary:
        outputs, weight = self.y.take(rows, axis=0).T, self.weights(rows)
        if self.n_classes:
            counts = np.array([np.bincount(y, minlength=self.n_classes) for y in outputs])
            raw = np.array([np.bincount(y, weight, self.n_classes) for y in outputs], np.float64)
            return self._of_classes(len(rows), raw, counts)
        centre_of = _mean if self.adds_up else _median
        centres = np.array([[centre_of(y, weight)] for y in outputs])
        impurity = _average(self._deviations(outputs, centres).sum(0), weight) / len(outputs)
        total = len(rows) if weight is None else weight.sum()
        return Summary(len(rows), total, impurity, centres, np.zeros((len(outputs), 0), np.int64))

    def joined(self, parts: Sequence[Summary]) -> Summary:
        """The summary of all the parts' rows, where it `adds_up`."""
        n_rows, weight, impurity, raw, counts = map(np.array, zip(*parts, strict=True))
        if self.n_classes:
            return self._of_classes(n_rows.sum(), raw.sum(0), counts.sum(0))
        outputs = raw[..., 0].T
        means = np.array([[_mean(of_parts, weight)] for of_parts in outputs])
        # The law of total variance, which holds for the Poisson deviance too.
        spread = impurity + self._deviations(outputs, means).sum(0) / len(outputs)
        return Summary(n_rows.sum(), weight.sum(), _average(spread, weight), means, counts[0])

    def split_weight(self, summary: Summary) -> float:
        """A node's weight as splits count it."""
        if self.cost_weights is None:
            return summary.weight
        return summary.raw[0] @ self.cost_weights

    def split_loss(self, summary: Summary) -> float:
        """A node's weight × impurity as splits count them."""
        if self.cost_weights is None:
            return summary.weight * summary.impurity
        return total_impurity(summary.raw * self.cost_weights, self.impurity_name).mean()

    def gain(
        self,
        y: Shaped[np.ndarray, "rows outputs"],
        weight: Float64[np.ndarray, "rows"] | None,
        branch: Int[np.ndarray, "rows"],
    ) -> float:
        """The impurity of these targets less that of their two branches, where it `adds_up`."""
        if self.n_classes:
            cells = (each * 2 + branch for each in y.T)
            raw = np.array([np.bincount(each, weight, 2 * self.n_classes) for each in cells])
            raw = raw.reshape(-1, self.n_classes, 2).swapaxes(1, 2)
            before, after = (total_impurity(each, self.impurity_name) for each in (raw.sum(1), raw))
            return max(float((before - after.sum(1)).mean() / raw[0].sum()), 0.0)
        branch = branch.astype(np.intp)
        totals = np.bincount(branch, weight)
        # Sums of squared error start from a target, so that a large mean does not cancel.
        centred = y if self.impurity_name == "poisson" else y - y[0]
        amounts = centred if weight is None else centred * weight[:, None]
        sums = np.array([np.bincount(branch, each) for each in amounts.T])
        between = self._deviations(sums / totals, sums.sum(1, keepdims=True) / totals.sum())
        return float(_average(between.mean(0), totals))

    def level(self, summary: Summary) -> float:
        """What a monotonic constraint orders: the mean, or the share of the last class."""
        return summary.raw[0, -1] / (summary.weight if self.n_classes else 1)

    def _of_classes(
        self,
        n_rows: int,
        raw: Float64[np.ndarray, "outputs classes"],
        counts: Int[np.ndarray, "outputs classes"],
    ) -> Summary:
        weight = raw[0].sum()
        impurity = total_impurity(raw / weight, self.impurity_name).mean()
        return Summary(n_rows, weight, impurity, raw, counts)

    def _deviations(
        self, y: Float64[np.ndarray, "outputs rows"], centres: Float64[np.ndarray, "outputs 1"]
    ) -> Float64[np.ndarray, "outputs rows"]:
        if self.impurity_name == "poisson":
            return np.maximum(kl_div(y, centres), 0)
        return (y - centres) ** 2 if self.impurity_name == "squared_error" else abs(y - centres)


def _mean(y: Float64[np.ndarray, "rows"], weight: Float64[np.ndarray, "rows"] | None) -> float:
    """In two passes, so that equal targets give exactly their value."""
    rough = _average(y, weight)
    return rough + _average(y - rough, weight)


def _average(y: Float64[np.ndarray, "rows"], weight: Float64[np.ndarray, "rows"] | None) -> float:
    """The checks of `np.average` take longer than a small node's sums."""
    return y.sum() / len(y) if weight is None else (y * weight).sum() / weight.sum()


def _median(y: Float64[np.ndarray, "rows"], weight: Float64[np.ndarray, "rows"] | None) -> float:
    """The middle of the values that minimise the absolute error."""
    if (y[1:] < y[:-1]).any():
        order = y.argsort()
        y, weight = y[order], None if weight is None else weight[order]
    if weight is None:
        return y[(len(y) - 1) // 2] / 2 + y[len(y) // 2] / 2
    through = weight.cumsum()
    low, high = y[through.searchsorted(through[-1] / 2 * np.array([1 - HALF_TIE, 1 + HALF_TIE]))]
    return low / 2 + high / 2
