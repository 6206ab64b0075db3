"""How well predictions do beside a baseline, in words."""

import math

import numpy as np
from jaxtyping import Float, Int
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error

from jaxtree._export.formatting import count

# On fewer rows, one lucky row moves the accuracy by more than three points.
FEWEST_FOR_A_VERDICT = 30
_NO_BETTER = "The {} is no better than that baseline."
_BY_SHARES = "The {} is no more accurate than that, but its probabilities tell the rows apart."
_TOO_FEW = "These are too few rows to judge the {} by."
# Scores this close, relatively, differ only by rounding: one leaf is the baseline itself.
_TIE = 1e-9

Weights = Float[np.ndarray, "rows"] | None


def of_amounts(
    kind: str,
    title: str,
    y: Float[np.ndarray, "rows"],
    predicted: Float[np.ndarray, "rows"],
    weights: Weights,
    mean: float,
) -> str:
    """`kind` is "tree" or "forest", and `title` starts each score's name."""
    error = root_mean_squared_error(y, predicted, sample_weight=weights)
    baseline = root_mean_squared_error(y, np.full(len(y), mean), sample_weight=weights)
    line = f"{title}RMSE: {error:.4g} on {_rows(y, weights)} (the mean gives {baseline:.4g})"
    if np.ptp(y):
        line += f", R2 {r2_score(y, predicted, sample_weight=weights):.3f}"
    return _concluded(kind, [line], y, None if error < baseline * (1 - _TIE) else _NO_BETTER)


def of_classes(
    kind: str,
    title: str,
    y: Int[np.ndarray, "rows"],
    predicted: Int[np.ndarray, "rows"],
    shares: Float[np.ndarray, "rows classes"],
    weights: Weights,
    usual: Float[np.ndarray, "classes"],
) -> str:
    """Classes go by their positions, and `y` is -1 for one that the tree lacks.

    The baseline gives every row the `usual` shares.
    """
    accuracy = np.average(predicted == y, weights=weights)
    majority = np.average(usual.argmax() == y, weights=weights)
    truth = y[:, None] == np.arange(len(usual))
    # Halved, so that it runs from 0 to 1, and with two classes is the usual one.
    brier, baseline = (
        np.average(((given - truth) ** 2).sum(axis=1) + (y < 0), weights=weights) / 2
        for given in (shares, usual)
    )
    lines = [
        f"{title}{'accuracy' if title else 'Accuracy'}: {accuracy:.3f} on {_rows(y, weights)} "
        f"(the most frequent class gives {majority:.3f})",
        f"{title}Brier score: {brier:.4f}, lower is better "
        f"(the classes' shares give {baseline:.4f})",
    ]
    are_telling = brier < baseline * (1 - _TIE)
    if len(usual) == 2 and 0 < (positives := truth[:, 1].sum()) < len(y):
        auc = roc_auc_score(truth[:, 1], shares[:, 1], sample_weight=weights)
        lines[-1] += f", AUC {auc:.3f}"
        # Class weights spoil the Brier score but not the ranking. This is Mann and Whitney's test.
        standard_error = math.sqrt((len(y) + 1) / (12 * positives * (len(y) - positives)))
        are_telling |= auc > 0.5 + 2 * standard_error
    if accuracy > majority:
        return _concluded(kind, lines, y, None)
    return _concluded(kind, lines, y, _BY_SHARES if are_telling else _NO_BETTER)


def _rows(y: np.ndarray, weights: Weights) -> str:
    kind = "" if weights is None else "weighted "
    return count(len(y), f"{kind}row", f"{kind}rows")


def _concluded(kind: str, lines: list[str], y: np.ndarray, verdict: str | None) -> str:
    if len(y) < FEWEST_FOR_A_VERDICT:
        verdict = _TOO_FEW
    return "\n".join([*lines, verdict.format(kind)] if verdict else lines)
