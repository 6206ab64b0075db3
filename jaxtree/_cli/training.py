"""For `fit`: a data file as the columns to learn from and the target, and how each was read."""

import re
import warnings
from argparse import Namespace
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Shaped

from jaxtree._cli import categories, numbers
from jaxtree._cli.columns import LEADING_ZERO, NEARLY_ALL, kind_of, read_columns
from jaxtree._cli.files import read_file
from jaxtree._cli.names import Wanted, find, quote
from jaxtree._cli.table import Table
from jaxtree._cli.text import FEW_VALUES, MISSING, Choice, Text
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
    task = options.task or ("classification" if target in categorical else table.tasks.get(target))
    kinds = dict.fromkeys(table.date_formats, "date") | dict.fromkeys(categorical, "category")
    kinds |= dict.fromkeys([*numeric, *filter(None, [weight])], "number")
    default = () if table.typed else MISSING
    blank = Reading(missing=default if options.missing is None else options.missing)

    read, wanted = {}, []
    for name in filter(None, (target, weight, *features)):
        cells, kind = table.columns[name], kinds.get(name)
        if name in table.typed and not _is_text(cells) and (name == target or not kind):
            read[name] = _as_stored(cells, blank)
            continue
        hint = (
            _FOR_CLASSES if name == target else f"For categories, pass --categorical {quote(name)}."
        )
        text = Text(name, cells.cast(pa.string()), "" if kind else hint).without(blank.missing)
        if name == target:
            kind = "number" if task == "regression" else _kind_of_target(text, task, options)
        elif name in table.typed and kind != "number":
            kind = "category"
        elif kind is None:
            kind = kind_of(text, options) if text.cells.null_count < len(cells) else "number"
        if kind == "category" and name in table.typed and (name != target or name in table.tasks):
            read[name] = Choice(replace(blank, kind=kind), _in_order(cells, text))
        else:
            wanted.append((text, kind, blank))
    read |= read_columns(table, wanted, options)

    y, is_regression = _target(table, target, read[target], task, options)
    columns = {name: _narrowed(read[name].values) for name in features}
    for name in (name for name in features if _is_identifier(name, columns[name])):
        warnings.warn(
            f"Column {quote(name)} looks like an identifier, which a tree can only memorise. "
            f"To leave it out, pass --drop {quote(name)}.",
            stacklevel=1,
        )
    kept = table.rows_with(target, y)
    weights = checked_weights(weight, read[weight].values, kept) if weight else None
    readings = {name: read[name].reading for name in names if name in read}
    spelling = Spelling(readings, blank, target, weight)
    X = pa.table(columns).filter(kept) if y.null_count else pa.table(columns)
    return Training(X, y.filter(kept).to_numpy(), weights, is_regression, spelling)


def checked_weights(
    name: str, values: pa.ChunkedArray, kept: pa.ChunkedArray
) -> Float[np.ndarray, "rows"]:
    usable = pc.and_(pc.is_finite(values), pc.greater_equal(values, 0)).fill_null(False)
    if (row := pc.index(pc.and_not(kept, usable), True).as_py()) >= 0:
        raise ValueError(
            f"The weight {quote(name)} is missing, negative or infinite in data row "
            f"{row + 1}. Correct it; 0 leaves a row out."
        )
    return values.filter(kept).to_numpy()


def _as_stored(cells: pa.ChunkedArray, blank: Reading) -> Choice:
    """A column of Parquet or ARFF that is not text."""
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    if _is_number(cells):
        return Choice(replace(blank, kind="number"), numbers.without_marked(cells, blank))
    kinds = {"bool": "boolean", "date": "date", "timestamp": "date", "duration": "duration"}
    kind = next((kind for start, kind in kinds.items() if str(cells.type).startswith(start)), None)
    zone = getattr(cells.type, "tz", None)
    return Choice(replace(blank, kind=kind or "category", zone=zone), cells)


def _in_order(cells: pa.ChunkedArray, text: Text) -> pa.ChunkedArray:
    """Parquet's categories keep the order that it flags."""
    is_ordered = pa.types.is_dictionary(cells.type) and cells.type.ordered
    return pc.if_else(text.cells.is_valid(), cells, None) if is_ordered else text.cells


def _kind_of_target(text: Text, task: str | None, options: Namespace) -> str:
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
        return values, False
    is_whole = _is_whole(distinct)
    if task == "regression" or not (task or (is_whole and len(distinct) <= FEW_VALUES)):
        return values, True
    if is_whole and not read.reading.unit:
        return values.cast(pa.int64()), False
    labels = Text(name, pc.if_else(values.is_valid(), table.columns[name].cast(pa.string()), None))
    return labels.cells if options.keep_case else categories.merged(labels), False


def _narrowed(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times that all lie at midnight are dates."""
    if values.type != pa.timestamp("us"):
        return values
    at_midnight = values.equals(pc.floor_temporal(values, unit="day"))
    return values.cast(pa.date32()) if at_midnight else values


def _is_identifier(name: str, column: pa.ChunkedArray) -> bool:
    """Text that hardly repeats, or whole numbers that count the rows or are named as a key."""
    known = column.drop_null()
    if len(known) < FEW_VALUES // 2 or not _is_number(known):
        is_text = pa.types.is_string(known.type) and len(known) >= FEW_VALUES // 2
        return is_text and len(known.unique()) > NEARLY_ALL * len(known)
    is_key = _IDENTIFIER_NAME.search(name) and len(known.unique()) == len(known)
    return bool((is_key or (np.diff(known.to_numpy()) == 1).all()) and _is_whole(known))


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(column.type)


def _is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _is_whole(column: pa.ChunkedArray) -> bool:
    """Within the range where float64 holds every integer."""
    values = np.asarray(column)
    return bool(((values == np.round(values)) & (np.abs(values) <= 2**53)).all())
