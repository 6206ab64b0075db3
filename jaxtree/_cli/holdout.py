"""For `fit`: the score on rows that were not learned from, by a second tree or out of bag."""

import warnings
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.base import clone

from jaxtree._cli import report
from jaxtree._cli.applying import best_classes
from jaxtree._cli.reading.training import Training
from jaxtree._export.formatting import percent

# Below this, folds and held-out rows are too few to tell anything: two rows for each of five.
FEWEST_TO_VALIDATE = 10
_USUAL_SHARE = 0.2


def held_out_report(model: Any, data: Training, share: float | None, seed: int) -> str:
    share = _USUAL_SHARE if share is None else share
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
        values = second._values(held.X)[:, 0]
    return _report("tree", "Held-out ", second, seen, held, values)


def out_of_bag_report(forest: Any, data: Training) -> str:
    is_amounts = data.is_regression
    values = forest.oob_prediction_[:, None] if is_amounts else forest.oob_decision_function_
    weights = np.ones(len(values)) if data.weights is None else data.weights
    is_scored = ~np.isnan(values[:, 0]) & (weights > 0)
    if not is_scored.any():
        return "Out-of-bag score: not measured, since every tree drew every row"
    lines = _report("forest", "Out-of-bag ", forest, data, data.only(is_scored), values[is_scored])
    # Heavy rows are drawn most often, so a few that are left out can be much of the whole.
    if data.weights is not None and (lost := weights[~is_scored].sum() / weights.sum()):
        lines += f"\nThat leaves out {percent(lost)} of the weight, in rows that every tree drew."
    return lines


def _report(
    kind: str,
    title: str,
    model: Any,
    seen: Training,
    held: Training,
    values: Float[np.ndarray, "held classes"],
) -> str:
    """The baseline is taken from the rows that the model has `seen`."""
    if seen.is_regression:
        mean = float(np.average(seen.y, weights=seen.weights))
        return report.of_amounts(kind, title, held.y, values[:, 0], held.weights, mean)
    position = {label: number for number, label in enumerate(model.classes_)}
    taught, y = (np.array([position.get(label, -1) for label in it.y]) for it in (seen, held))
    usual = np.bincount(taught, seen.weights, len(position))
    best = best_classes(model, values)
    return report.of_classes(kind, title, y, best, values, held.weights, usual / usual.sum())
