"""A data file's columns by name, with what the file declares of them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Float

from jaxtree._cli.reading.names import find, listing, match, quote, warn
from jaxtree._export.formatting import number
from jaxtree._storage.spelling import Reading


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.ChunkedArray]
    # Whether the file has types. Otherwise every column is trimmed text, null where empty.
    is_typed: bool = False
    # ARFF's kinds and formats, the decimal mark of a sheet's own numbers, and a row of units.
    declared: dict[str, Reading] = field(default_factory=dict)
    # Spreadsheets write them where the decimal mark is a comma.
    has_semicolons: bool = False
    # Day 0 of a spreadsheet's count of days. A workbook may name another.
    epoch: datetime = datetime(1899, 12, 30)

    def of(self, name: str) -> Reading:
        return self.declared.get(name, Reading())

    def chosen(self, given: list[str], role: str) -> list[str]:
        """An item is one name or, if the table has no such column, several with commas between."""
        names = list(self.columns)
        whole = match(given, names)
        parts = [part for item in given for part in ([item] if item in whole else item.split(","))]
        return list(dict.fromkeys(find(parts, names, role)))

    def empty_rows(self) -> Bool[np.ndarray, "rows"]:
        return np.logical_and.reduce([column.is_null() for column in self.columns.values()])

    def rows_with(self, target: str, lacks: Bool[np.ndarray, "rows"]) -> Bool[np.ndarray, "rows"]:
        """The rows that have a target. The others are counted aloud."""
        if lacks.all():
            raise ValueError(f"The target {quote(target)} is missing in every row.")
        if (is_empty := self.empty_rows()).any():
            warn(f"Dropped {is_empty.sum():,} empty row(s).")
        if len(rows := np.flatnonzero(lacks & ~is_empty)):
            warn(
                f"Dropped {len(rows):,} row(s) where the target {quote(target)} is missing, first "
                f"data row {rows[0] + 1}. --missing sets the words that mean missing."
            )
        return ~lacks


def checked_weights(
    name: str, values: pa.ChunkedArray, kept: Bool[np.ndarray, "rows"]
) -> Float[np.ndarray, "kept"]:
    weights = np.asarray(values.cast(pa.float64(), safe=False))
    for row in np.flatnonzero(kept & ~(np.isfinite(weights) & (weights >= 0))):
        fault = f"is missing, negative or infinite in data row {row + 1}"
        raise ValueError(f"The weight {quote(name)} {fault}. Correct it; 0 leaves a row out.")
    return weights[kept]


def named(names: list[str], columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"Several columns are called {listing(twice)}; give each its own name.")
    if not len(columns[0]):
        raise ValueError("The table has a header but no rows.")
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.null_count < len(column):
            warn(f"Column {position} has no name and is left out.")
    return {name: column for name, column in zip(names, columns, strict=True) if name}


def spelled(value: object, decimal: str = ".") -> str:
    """A value as the cell of a CSV file."""
    if isinstance(value, float):
        return number(value).replace(".", decimal)
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta())}{hours}{str(rest).removeprefix('0')}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
