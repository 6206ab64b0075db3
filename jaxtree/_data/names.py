"""Columns' names, and finding columns by name, position or mask."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxtree._data.cells import plain_labels
from jaxtree._schema import Schema


def column_names(keys: Sequence[Any]) -> list[str] | None:
    """What a table's column keys are called; None if they only count from 0."""
    return None if _count_from_zero(keys) else key_texts(keys)


def are_text(keys: Iterable[Any]) -> bool:
    """Whether the keys are names, and not numbers, dates or the like."""
    return any(isinstance(key, str | tuple) for key in keys)


def key_texts(keys: Sequence[Any]) -> list[str]:
    """The levels of a two-level key are joined: ("price", "mean") is "price_mean"."""
    if not are_text(keys):
        # The same for 1 and 1.0, and for a date and its midnight.
        return [str(key).removesuffix(" 00:00:00") for key in plain_labels(keys)]
    if all(isinstance(key, tuple) for key in keys):
        names = list(map(_joined, keys))
        if len(set(names)) == len(names):
            return names
    return list(map(str, keys))


def require_distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"Column names must differ as text, but found {name!r} {count} times.")
    return names


def _count_from_zero(keys: Sequence[Any]) -> bool:
    return all(
        isinstance(key, Integral) and not isinstance(key, bool) and key == position
        for position, key in enumerate(keys)
    )


def _joined(levels: tuple[Any, ...]) -> str:
    return "_".join(str(level) for level in levels if level != "")


def fitted_positions(
    keys: Sequence[Any] | None, n_columns: int, schema: Schema, table: str
) -> Sequence[int]:
    """Where a table has each of the schema's columns: by key, if both have keys that tell."""
    if keys is not None and _goes_by_key(keys, schema):
        return positions_by_key(keys, schema, table)
    if n_columns != len(schema.columns):
        raise ValueError(
            f"{table} has {n_columns} features, but jaxtree is expecting "
            f"{len(schema.columns)} features as input: the columns that it was fitted on."
        )
    return range(n_columns)


def positions_by_key(keys: Sequence[Any], schema: Schema, table: str) -> list[int]:
    names = require_distinct(key_texts(keys))
    wanted = [column.name for column in schema.columns]
    if schema.keys and not set(wanted) <= set(names):
        wanted = list(schema.keys)
    return _find(wanted, names, table, "used in fitting")


def _goes_by_key(keys: Sequence[Any], schema: Schema) -> bool:
    """Keys that count from 0 are what pandas gives an array, so they need not match any."""
    if schema.named:
        if are_text(keys):
            return True
        return {column.name for column in schema.columns} <= set(column_names(keys) or ())
    if not schema.keys:
        return False
    was_counted, is_counted = not schema.has_names, _count_from_zero(keys)
    if was_counted and is_counted:
        return False
    return not (was_counted or is_counted) or set(schema.keys) <= set(key_texts(keys))


def chosen_columns(
    choice: Any, names: list[str] | None, n_columns: int
) -> Bool[np.ndarray, "features"]:
    """The columns that `categorical_features` makes categorical whatever their type."""
    mask = np.zeros(n_columns, bool)
    if choice is None or (isinstance(choice, str) and choice in ("from_dtype", "all")):
        return mask | (choice == "all")
    if names is not None and np.iterable(choice) and not isinstance(choice, str):
        choice = [_name_among(names, item) if isinstance(item, tuple) else item for item in choice]
    items = np.asarray(choice)
    if items.ndim == 1 and not items.size:
        return mask
    if items.ndim == 1 and items.dtype == bool:
        if len(items) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_columns} columns."
            )
        return items
    if items.ndim == 1 and items.dtype.kind in "iu":
        if items.min() < 0 or items.max() >= n_columns:
            raise ValueError(
                f"categorical_features must be indices from 0 to {n_columns - 1}, "
                f"but is {items.tolist()}."
            )
        mask[items] = True
        return mask
    if items.ndim != 1 or not all(isinstance(item, str) for item in choice):
        raise ValueError(
            'categorical_features must be "from_dtype", "all", None, or a list of names, of '
            f"indices or of booleans, but is {choice!r}."
        )
    if names is None:
        raise ValueError("categorical_features has names, but X has none; give indices instead.")
    mask[_find(list(map(str, choice)), names, "X", "named in categorical_features")] = True
    return mask


def _name_among(names: list[str], levels: tuple[Any, ...]) -> str:
    return str(levels) if str(levels) in names else _joined(levels)


def _find(wanted: list[str], names: list[str], table: str, role: str) -> list[int]:
    position = {name: i for i, name in enumerate(names)}
    if absent := [name for name in wanted if name not in position]:
        near = get_close_matches(absent[0], set(names) - set(wanted), n=1)
        raise ValueError(
            f"{table} lacks {len(absent)} column(s) {role}: {', '.join(map(repr, absent[:10]))}"
            + (", ..." if absent[10:] else ".")
            + (f" Is {near[0]!r} meant to be {absent[0]!r}?" if near else "")
        )
    return [position[name] for name in wanted]
