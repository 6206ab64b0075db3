"""What the parameters come to for a given table, and which of them cannot go together."""

from collections.abc import Container, Mapping
from difflib import get_close_matches
from math import ceil, isqrt, log2
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from jaxtree._data.dataset import Dataset
from jaxtree._data.names import are_text, key_texts
from jaxtree._estimators.parameters.allowed import SPLITTER, is_fold_count
from jaxtree._estimators.parameters.tables import CROSS_VALIDATED, HOLD_OUT
from jaxtree._schema import Schema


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


def check_groups(pruning: str | None, cv: Any, *, has_validation: bool) -> None:
    """Refuse `groups` where the fit would not choose rows by them."""
    if pruning not in (*HOLD_OUT, *CROSS_VALIDATED):
        raise ValueError(
            f"groups cannot go with pruning={pruning!r}, which holds out no rows. Set pruning to "
            "'cv', 'cv_1se', 'pre' or 'reduced_error', or leave groups out."
        )
    has_splits = pruning in CROSS_VALIDATED and not (is_fold_count(cv) or SPLITTER.admits(cv))
    if has_validation or has_splits:
        raise ValueError(
            f"groups cannot go with {'X_val' if has_validation else 'a list of splits in cv'}, "
            "which already says what rows are held out. Leave out one of the two."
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
    signs, categorical = (
        np.asarray(by_position(monotonic_cst, data.schema)),
        data.schema.categorical,
    )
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


def by_position(monotonic_cst: Any, schema: Schema) -> Any:
    """A dict, or a pandas Series that is indexed by names, as a list; anything else as it is."""
    if not hasattr(monotonic_cst, "keys"):
        return monotonic_cst
    keys = list(monotonic_cst.keys())
    position = {column.name: index for index, column in enumerate(schema.columns)}
    names = [_column_name(key, position, schema) for key in keys]
    is_named = are_text(keys) or (schema.has_names and set(names) <= position.keys())
    if not (is_named or isinstance(monotonic_cst, Mapping)):
        return monotonic_cst

    signs: list[Any] = [0] * len(position)
    for name, (key, sign) in zip(names, monotonic_cst.items(), strict=True):
        if name not in position:
            near = get_close_matches(name, position, n=1) if schema.has_names else []
            raise ValueError(
                f"monotonic_cst names {key!r}, which is no column of X."
                + (f" Did you mean {near[0]!r}?" if near else "")
                + ("" if schema.has_names else " X has no column names; give positions instead.")
            )
        signs[position[name]] = sign if np.ndim(sign) == 0 else None
    return signs


def _column_name(key: Any, names: Container[str], schema: Schema) -> str:
    """A table without names has x0, x1, ..., which their numbers stand for too."""
    if isinstance(key, Integral) and not schema.has_names:
        return f"x{key}"
    return str(key) if str(key) in names else key_texts([key])[0]
