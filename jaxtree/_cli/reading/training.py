"""For `fit`: a data file as the columns to learn from and the target, and how each was read."""

import re
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Shaped

from jaxtree._cli.reading import categories
from jaxtree._cli.reading.columns import LEADING_ZERO, NEARLY_ALL, kind_of, read_columns
from jaxtree._cli.reading.files import read_file
from jaxtree._cli.reading.names import Wanted, find, quote, warn
from jaxtree._cli.reading.table import Table, checked_weights
from jaxtree._cli.reading.text import FEW_VALUES, MISSING, Choice, Text, is_number, is_text
from jaxtree._storage.spelling import Reading, Spelling

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index|row|no|nr)$)|[a-z]I[dD]$")
_FOR_CLASSES = "For classes, pass --task classification."


@dataclass(frozen=True)
class Training:
    X: pa.Table
    y: Shaped[np.ndarray, "rows"]
    weights: Float[np.ndarray, "rows"] | None
    is_regression: bool
    spelling: Spelling

    def only(self, rows: Bool[np.ndarray, "rows"]) -> "Training":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X.filter(rows), y=self.y[rows], weights=weights)


def read_training(options: Namespace) -> Training:
    table = read_file(options, Wanted([options.target], "the target"))
    names = list(table.columns)
    [target] = find([options.target], names, "the target")
    [weight] = find([options.weight], names, "named in --weight") if options.weight else [None]
    if weight == target:
        raise ValueError(f"{quote(target)} cannot be both --target and --weight.")
    dropped, categorical, numeric = (
        table.chosen(getattr(options, option), f"named in --{option}")
        for option in ("drop", "categorical", "numeric")
    )
    if not (features := [name for name in names if name not in (target, weight, *dropped)]):
        raise ValueError(f"There is no column to learn from beside the target {quote(target)}.")
    task = options.task or ("classification" if target in categorical else None)
    if table.of(target).kind and not task:
        task = "regression" if table.of(target).kind == "number" else "classification"
    default = () if table.is_typed else MISSING
    blank = Reading(missing=default if options.missing is None else options.missing)
    kinds: dict[Any, str | None] = dict.fromkeys(categorical, "category")
    kinds |= dict.fromkeys([*numeric, weight], "number")
    kinds[target] = _kind_of_target(Text(target, table.columns[target]), blank, task, options)

    wanted = []
    for name in filter(None, (target, weight, *features)):
        hint = "" if kinds.get(name) else f"For categories, pass --categorical {quote(name)}."
        text = Text(name, table.columns[name], _FOR_CLASSES if name == target else hint)
        wanted.append((text, replace(blank, kind=kinds.get(name))))
    read = read_columns(table, wanted, options)

    y, is_regression = _target(table, target, read[target], task, options)
    columns = {name: _narrowed(read[name].values) for name in features}
    for name in (name for name in features if _is_identifier(name, columns[name])):
        fault = f"Column {quote(name)} looks like an identifier, which a tree can only memorise."
        warn(f"{fault} To leave it out, pass --drop {quote(name)}.")
    kept = table.rows_with(target, np.asarray(y.is_null()))
    weights = checked_weights(weight, read[weight].values, kept) if weight else None
    readings = {name: read[name].reading for name in names if name in read}
    spelling = Spelling(readings, blank, target, weight)
    X = pa.table(columns).filter(kept) if y.null_count else pa.table(columns)
    return Training(X, y.filter(kept).to_numpy(), weights, is_regression, spelling)


def _kind_of_target(text: Text, blank: Reading, task: str | None, options: Namespace) -> str | None:
    """Text is amounts or labels, never dates. Any other type stays as the file has it."""
    if not is_text(text.cells):
        return None
    if task == "regression":
        return "number"
    text = text.holding(text.cells.cast(pa.string())).without(blank.missing)
    if text.share(LEADING_ZERO) or (task and text.plain_numbers is None):
        return "category"
    return "number" if kind_of(text, options) == "number" else "category"


def _target(
    table: Table, name: str, read: Choice, task: str | None, options: Namespace
) -> tuple[pa.ChunkedArray, bool]:
    """The labels or amounts, and whether they are amounts."""
    values, distinct = read.values, read.values.drop_null().unique()
    if read.reading.kind != "number":
        if task == "regression":
            raise ValueError(f"Regression needs numbers, and {quote(name)} holds none.")
        if not task and len(distinct) > max(FEW_VALUES, (len(values) - values.null_count) / 2):
            raise ValueError(
                f"The target {quote(name)} has {len(distinct):,} different labels in "
                f"{len(values):,} rows, such as {quote(distinct[0].as_py())}. For amounts, pass "
                f"--task regression, and name any unit with --unit. {_FOR_CLASSES}"
            )
        if not is_text(values):
            return values, False
    else:
        is_whole = _is_whole(distinct)
        if task == "regression" or not (task or (is_whole and len(distinct) <= FEW_VALUES)):
            return values, True
        if is_whole and not read.reading.unit:
            return values.cast(pa.int64()), False
        values = pc.if_else(values.is_valid(), table.columns[name].cast(pa.string()), None)
    labels = Text(name, values.cast(pa.string()))
    is_exact = options.keep_case or table.of(name).kind
    return labels.cells if is_exact else categories.merged(labels), False


def _narrowed(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times that all lie at midnight are dates."""
    if values.type != pa.timestamp("us"):
        return values
    at_midnight = values.equals(pc.floor_temporal(values, unit="day"))
    return values.cast(pa.date32()) if at_midnight else values


def _is_identifier(name: str, column: pa.ChunkedArray) -> bool:
    """Text that hardly repeats, or whole numbers that count the rows or are named as a key."""
    known = column.drop_null()
    if len(known) < FEW_VALUES // 2:
        return False
    if not is_number(known):
        return known.type == pa.string() and len(known.unique()) > NEARLY_ALL * len(known)
    is_key = _IDENTIFIER_NAME.search(name) and len(known.unique()) == len(known)
    return bool((is_key or (np.diff(known.to_numpy()) == 1).all()) and _is_whole(known))


def _is_whole(column: pa.ChunkedArray) -> bool:
    """Within the range where float64 holds every integer."""
    values = np.asarray(column)
    return bool(((values == np.round(values)) & (np.abs(values) <= 2**53)).all())
