"""Columns' names, and finding columns by name, position or mask."""

from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxtree._schema import Schema


def column_names(keys: Sequence[Any]) -> list[str] | None:
    """What a table's column keys are called; None if they are only numbered.

    The levels of a two-level key are joined: ("price", "mean") is "price_mean".
    """
    if all(isinstance(key, tuple) for key in keys):
        names = list(map(_joined, keys))
        if len(set(names)) == len(names):
            return names
    elif not any(isinstance(key, str) for key in keys):
        return None
    names = list(map(str, keys))
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"Column names must differ as text, but found {name!r} {count} times.")
    return names


def _joined(levels: tuple[Any, ...]) -> str:
    return "_".join(str(level) for level in levels if level != "")


def fitted_positions(
    names: list[str] | None, n_columns: int, schema: Schema, table: str
) -> Sequence[int]:
    """Where a table has each of the schema's columns: by name if both have names."""
    if schema.named and names:
        return positions_by_name(names, schema, table)
    if n_columns != len(schema.columns):
        raise ValueError(
            f"{table} has {n_columns} features, but jaxtree is expecting "
            f"{len(schema.columns)} features as input: the columns that it was fitted on."
        )
    return range(n_columns)


def positions_by_name(names: list[str], schema: Schema, table: str) -> list[int]:
    return _find([column.name for column in schema.columns], names, table, "used in fitting")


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
