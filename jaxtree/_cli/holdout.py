"""For `fit`: the score of a second tree, which has not seen the rows that it is scored on."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxtree._cli import report
from jaxtree._cli.reading.training import Training

# Below this, folds and held-out rows are too few to tell anything: two rows for each of five.
FEWEST_TO_VALIDATE = 10
_TITLE = "Held-out "


def held_out_report(model: Any, data: Training, share: float, seed: int) -> str:
    if not share:
        return "Held-out score: not measured"
    # A row of weight 0 can neither teach nor test.
    data = data if data.weights is None else data.only(data.weights > 0)
    n_rows = len(data.y)
    if n_rows < FEWEST_TO_VALIDATE:
        return "Held-out score: not measured, with so few rows"
    n_held = np.clip(round(share * n_rows), 1, n_rows - 1)
    is_held = np.random.default_rng(seed).permutation(n_rows) < n_held
    seen, held = data.only(~is_held), data.only(is_held)
    with warnings.catch_warnings():
        # The fit on all rows has given its own, and held-out rows may well have new categories.
        warnings.simplefilter("ignore")
        second = clone(model).fit(seen.X, seen.y, seen.weights)
        predicted = second.predict(held.X)
        if data.is_regression:
            mean = float(np.average(seen.y, weights=seen.weights))
            return report.of_amounts(_TITLE, held.y, predicted, held.weights, mean)
        shares = second.predict_proba(held.X)
    position = {label: number for number, label in enumerate(second.classes_)}
    taught, y, predicted = (
        np.array([position.get(label, -1) for label in labels])
        for labels in (seen.y, held.y, predicted)
    )
    usual = np.bincount(taught, seen.weights, len(position))
    return report.of_classes(_TITLE, y, predicted, shares, held.weights, usual / usual.sum())
