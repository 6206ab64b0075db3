"""What the parameters come to for a given table, and which of them cannot go together."""

from math import ceil, isqrt, log2
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from jaxtree._data.dataset import Dataset
from jaxtree._estimators.parameters import CROSS_VALIDATED, HOLD_OUT


def check_pruning(pruning: str | None, ccp_alpha: float, *, has_validation: bool) -> None:
    """Refuse the options that another would leave without effect."""
    if pruning in CROSS_VALIDATED and ccp_alpha > 0:
        raise ValueError(
            f"pruning={pruning!r} chooses ccp_alpha itself, so it cannot go with "
            f"ccp_alpha={ccp_alpha}. Leave out one of the two."
        )
    if has_validation and pruning not in HOLD_OUT:
        raise ValueError(
            f"X_val, y_val and sample_weight_val cannot go with pruning={pruning!r}, which would "
            "not use them. Set pruning to 'pre' or 'reduced_error', or leave them out."
        )


def count_rows(amount: float, n_rows: int) -> int:
    """An integer is a number of rows; a float is a share of them, rounded up."""
    return int(amount) if isinstance(amount, Integral) else ceil(amount * n_rows)


def count_features(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if max_features == "sqrt":
        return isqrt(n_features)
    if max_features == "log2":
        return max(1, int(log2(n_features)))
    if isinstance(max_features, Integral):
        return int(max_features)
    return max(1, int(max_features * n_features))


def draw_seed(random_state: Any) -> int:
    """None acts as 0, so that every fit, and every process of one fit, draws the same."""
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))


def monotonic_signs(monotonic_cst: Any, data: Dataset, multiway: bool) -> tuple[int, ...] | None:
    """One sign per column, or None where nothing is constrained."""
    if monotonic_cst is None:
        return None
    signs, categorical = np.asarray(monotonic_cst), data.schema.categorical
    if signs.shape != categorical.shape or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must hold -1, 0 or 1 for each of the {len(categorical)} columns of X, "
            f"but is {monotonic_cst!r}."
        )
    if not signs.any():
        return None
    if data.y.shape[1] > 1:
        raise ValueError("monotonic_cst cannot go with several outputs; fit one tree for each.")
    if data.classes is not None and len(data.classes[0]) > 2:
        raise ValueError(
            f"monotonic_cst needs two classes, but y is multiclass, with {len(data.classes[0])}."
        )
    if len(unordered := np.flatnonzero(categorical & (signs != 0))):
        raise ValueError(
            f"monotonic_cst must be 0 for column {data.schema.columns[unordered[0]].name!r}, "
            "because categories have no order."
        )
    if multiway and categorical.any():
        raise ValueError("monotonic_cst cannot go with multiway splits; set multiway=False.")
    return tuple(signs.astype(int).tolist())
