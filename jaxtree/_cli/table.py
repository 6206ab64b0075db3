"""A data file's columns by name, with what the file declares of them."""

import warnings
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.names import find, listing, match, quote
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

    def empty_rows(self) -> pa.ChunkedArray:
        return reduce(pc.and_, (column.is_null() for column in self.columns.values()))

    def rows_with(self, target: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """The rows that have a target. The others are counted aloud."""
        if values.null_count == len(values):
            raise ValueError(f"The target {quote(target)} is missing in every row.")
        lacks, is_empty = values.is_null(), self.empty_rows()
        if empty := pc.sum(is_empty).as_py():
            warnings.warn(f"Dropped {empty:,} empty row(s).", stacklevel=1)
        if values.null_count > empty:
            row = pc.index(pc.and_not(lacks, is_empty), True).as_py() + 1
            warnings.warn(
                f"Dropped {values.null_count - empty:,} row(s) where the target {quote(target)} is "
                f"missing, first data row {row}. --missing sets the words that mean missing.",
                stacklevel=1,
            )
        return values.is_valid()


def named(names: list[str], columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"Several columns are called {listing(twice)}; give each its own name.")
    if not len(columns[0]):
        raise ValueError("The table has a header but no rows.")
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.null_count < len(column):
            warnings.warn(f"Column {position} has no name and is left out.", stacklevel=1)
    return {name: column for name, column in zip(names, columns, strict=True) if name}
