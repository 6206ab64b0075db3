"""Scoring a forest on its training rows, each by the trees that did not draw it."""

import warnings
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from jaxtree._data.dataset import Dataset
from jaxtree._forest.forest import Forest, OutOfBag
from jaxtree._predict.forest import out_of_bag_values
from jaxtree._predict.placement import Placement

# From here, through `fit`, to the user's line.
USER_FRAME = 3


def score_out_of_bag(
    forest: Forest, data: Dataset, metric: Callable[..., float] | None, placement: Placement
) -> OutOfBag:
    """`data` has the sample weights alone, without those of the classes."""
    values = out_of_bag_values(forest, data.matrix, **placement)
    is_scored = ~np.isnan(values[:, 0, 0])
    if not is_scored.all():
        # It opens as scikit-learn's does, so that filters for that one hold.
        warnings.warn(
            f"Some inputs do not have OOB scores: {np.count_nonzero(~is_scored):,} of the "
            f"{len(values):,} rows were drawn by every tree. Their predictions are NaN, and the "
            "score leaves them out. More trees would score them too.",
            stacklevel=USER_FRAME,
        )
    if data.weight is not None:
        is_scored &= data.weight > 0
    if not is_scored.any():
        return OutOfBag(values, np.nan)

    y, predicted = data.y[is_scored], values[is_scored]
    predicted = predicted[..., 0] if data.classes is None else predicted.argmax(-1)
    metric = metric or (r2_score if data.classes is None else _accuracy)
    weights: dict[str, Any] = {}
    if data.weight is not None and "sample_weight" in signature(metric).parameters:
        weights["sample_weight"] = data.weight[is_scored]
    if forest.n_outputs == 1:
        y, predicted = y[:, 0], predicted[:, 0]
    return OutOfBag(values, metric(y, predicted, **weights))


def _accuracy(y: np.ndarray, predicted: np.ndarray, sample_weight: Any = None) -> float:
    """A row is right if all its outputs are, whatever their numbers of classes."""
    is_right = (y == predicted).reshape(len(y), -1).all(1)
    return float(np.average(is_right, weights=sample_weight))
