"""The state of what a model knows of its columns and classes."""

from typing import Any

import numpy as np

from jaxtree._schema import Column, Learned, Schema
from jaxtree._storage.checks import require
from jaxtree._storage.values import decode, encode

# Fields of `Column` that are written only where they hold.
_COLUMN_FACTS = ("by_day", "empty", "integers", "too_fine", "too_wide")


def columns_state(model: Learned, pickling: bool) -> dict[str, Any]:
    return {
        "columns": [_column_state(column, pickling) for column in model._schema.columns],
        "named": bool(model._schema.named),
        "keys": list(model._schema.keys),
        "target": model._schema.target,
        "classes": None if model._classes is None else encode(list(model._classes), pickling),
    }


def read_columns(state: dict[str, Any]) -> tuple[Schema, tuple[np.ndarray, ...] | None]:
    """The schema and the classes."""
    columns = tuple(_read_column(item) for item in state["columns"])
    classes = None if state["classes"] is None else _read_tuple(state["classes"])
    target = state.get("target")
    require(isinstance(target, str | None), "the target's name is not text")
    return Schema(columns, bool(state["named"]), tuple(state["keys"]), target), classes


def _column_state(column: Column, pickling: bool) -> dict[str, Any]:
    return {
        "name": str(column.name),
        "kind": column.kind,
        "categories": encode(list(column.categories), pickling),
        "time_zone": column.time_zone,
        "levels": encode(list(column.levels), pickling),
        "whole_days": bool(column.whole_days),
        "category_rows": [int(rows) for rows in column.category_rows],
        **{fact: True for fact in _COLUMN_FACTS if getattr(column, fact)},
    }


def _read_column(state: dict[str, Any]) -> Column:
    return Column(
        name=state["name"],
        kind=state["kind"],
        categories=_read_tuple(state["categories"]),
        time_zone=state["time_zone"],
        levels=_read_tuple(state["levels"]),
        whole_days=bool(state["whole_days"]),
        category_rows=tuple(state["category_rows"]),
        by_day=bool(state.get("by_day")),
        empty=bool(state.get("empty")),
        integers=bool(state.get("integers")),
        too_fine=bool(state.get("too_fine")),
        too_wide=bool(state.get("too_wide")),
        cut_values=dict(state.get("cut_values", ())),
    )


def _read_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(decode(item) for item in items)
