"""For `fit`: a data file as the columns to learn from and the target."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Shaped

from jaxtree._cli import kinds
from jaxtree._cli.cells import MISSING, Text, missing_markers, require_numbers, try_numbers
from jaxtree._cli.files import Table, read_file
from jaxtree._cli.names import Wanted, find, quote
from jaxtree._storage.state import Spelling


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
    markers = missing_markers(options.missing, () if table.typed else MISSING)
    task = options.task or ("classification" if target in categorical else table.tasks.get(target))
    keep_case = options.keep_case or target in table.tasks
    y, is_regression = _target(_cells(table, target, markers), options, task, keep_case)

    columns, formats = {}, dict[str, Any]()
    for name in (name for name in names if name not in (target, weight, *dropped)):
        text = _cells(table, name, markers, as_text=name in categorical or name in numeric)
        if name in numeric:
            columns[name] = require_numbers(text, try_numbers(text, options))
        elif name in table.typed:
            columns[name] = text.cells
        elif name in categorical:
            columns[name] = kinds.categories(text, options.keep_case)
        else:
            columns[name], pattern = kinds.convert(text, options)
            formats |= {name: pattern} if pattern else {}
        if kinds.is_identifier(name, columns[name]):
            warnings.warn(
                f"Column {quote(name)} looks like an identifier, which a tree can only memorise. "
                f"To leave it out, pass --drop {quote(name)}.",
                stacklevel=1,
            )
    if not columns:
        raise ValueError(f"There is no column to learn from beside the target {quote(target)}.")

    kept = _rows_with_target(table, y, target)
    X, y = pa.table(columns).filter(kept), y.filter(kept).to_numpy()
    weights = _weights(_cells(table, weight, markers, True), kept, options) if weight else None
    return Training(X, y, weights, is_regression, Spelling(markers, formats))


def _weights(text: Text, kept: pa.ChunkedArray, options: Namespace) -> Float[np.ndarray, "rows"]:
    numbers = require_numbers(text, try_numbers(text, options))
    usable = pc.and_(pc.is_finite(numbers), pc.greater_equal(numbers, 0)).fill_null(False)
    if (row := pc.index(pc.and_not(kept, usable), True).as_py()) >= 0:
        raise ValueError(
            f"The weight {quote(text.name)} is missing, negative or infinite in data row "
            f"{row + 1}. Correct it; 0 leaves a row out."
        )
    return numbers.filter(kept).to_numpy()


def _cells(table: Table, name: str, markers: tuple[str, ...], as_text: bool = False) -> Text:
    cells = table.columns[name]
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64())
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    if as_text or is_text or pa.types.is_dictionary(cells.type):
        return Text(name, cells.cast(pa.string())).without(markers)
    return Text(name, cells)


def _target(
    text: Text, options: Namespace, task: str | None, keep_case: bool
) -> tuple[pa.ChunkedArray, bool]:
    """The labels or amounts, and whether they are amounts."""
    if kinds.is_number(text.cells):
        numbers = text.cells
    elif not pa.types.is_string(text.cells.type):
        if task == "regression":
            raise ValueError(f"Regression needs numbers, and {quote(text.name)} holds none.")
        return text.cells, False
    else:
        numbers = try_numbers(text, options)
        if task == "regression" or (task is None and kinds.looks_numeric(text)):
            require_numbers(text, numbers, "For classes, pass --task classification.")
        has_codes = task != "regression" and text.share(r"0\d+") > 0
        if numbers.null_count > text.cells.null_count or has_codes:
            return kinds.categories(text, keep_case), False

    if task == "regression" or (task is None and not kinds.are_classes(numbers)):
        return numbers, True
    if kinds.is_whole(numbers.drop_null().to_numpy()):
        return numbers.cast(pa.int64()), False
    return text.cells.cast(pa.string()), False


def _rows_with_target(table: Table, y: pa.ChunkedArray, target: str) -> pa.ChunkedArray:
    if y.null_count == len(y):
        raise ValueError(f"The target {quote(target)} is missing in every row.")
    if y.null_count:
        is_empty = reduce(pc.and_, (column.is_null() for column in table.columns.values()))
        empty = pc.sum(is_empty).as_py()
        if empty:
            warnings.warn(f"Dropped {empty:,} empty row(s).", stacklevel=1)
        if y.null_count > empty:
            row = pc.index(pc.and_not(y.is_null(), is_empty), True).as_py() + 1
            warnings.warn(
                f"Dropped {y.null_count - empty:,} row(s) where the target {quote(target)} is "
                f"missing, first data row {row}. --missing sets the words that mean missing.",
                stacklevel=1,
            )
    return y.is_valid()
