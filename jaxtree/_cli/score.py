"""For `fit`: the score of a second tree, which has not seen the rows that it is scored on."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error

from jaxtree._cli.training import Training

# Below this, folds and held-out rows are too few to tell anything: two rows for each of five.
FEWEST_TO_VALIDATE = 10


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
    rows = f"{n_held:,} {'rows' if data.weights is None else 'weighted rows'}"
    with warnings.catch_warnings():
        # The fit on all rows has given its own, and held-out rows may well have new categories.
        warnings.simplefilter("ignore")
        second = clone(model).fit(seen.X, seen.y, seen.weights)
        report, is_better = (_error if data.is_regression else _accuracy)(second, seen, held, rows)
    return report if is_better else f"{report}\nThe tree is no better than that baseline."


def _error(model: Any, seen: Training, held: Training, rows: str) -> tuple[str, bool]:
    predicted = model.predict(held.X)
    mean = np.full(len(held.y), np.average(seen.y, weights=seen.weights))
    error = root_mean_squared_error(held.y, predicted, sample_weight=held.weights)
    baseline = root_mean_squared_error(held.y, mean, sample_weight=held.weights)
    r2 = r2_score(held.y, predicted, sample_weight=held.weights)
    report = f"Held-out RMSE: {error:.4g} on {rows} (the mean gives {baseline:.4g}), R2 {r2:.3f}"
    # One leaf predicts the mean, but may round it another way.
    return report, error < baseline and model.get_n_leaves() > 1


def _accuracy(model: Any, seen: Training, held: Training, rows: str) -> tuple[str, bool]:
    classes, codes = np.unique(seen.y, return_inverse=True)
    majority = classes[np.bincount(codes, seen.weights).argmax()]
    accuracy = np.average(model.predict(held.X) == held.y, weights=held.weights)
    baseline = np.average(held.y == majority, weights=held.weights)
    report = f"Held-out accuracy: {accuracy:.3f} on {rows} "
    report += f"(the most frequent class gives {baseline:.3f})"
    if len(classes) == 2 and set(classes) == set(held.y):
        shares = model.predict_proba(held.X)[:, 1]
        auc = roc_auc_score(held.y == model.classes_[1], shares, sample_weight=held.weights)
        report += f", AUC {auc:.3f}"
    return report, accuracy > baseline
