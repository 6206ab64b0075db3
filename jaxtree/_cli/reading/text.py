"""A column as the file spells it, and a way to read it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.names import quote, warn
from jaxtree._storage.spelling import Reading

MISSING = ("NA", "N/A", "?", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
# These can be nothing else among numbers and dates, whatever --missing lists.
BLANKS = (*MISSING, ".")
DASHES = ("-", "--", "–", "—")
# More distinct numbers than this are measurements, and neither a scale nor classes.
FEW_VALUES = 20
# What stands in a sheet's cell whose formula has no saved value.
UNSAVED = "#UNSAVED!"
_ERRORS = ("#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")


class Choice(NamedTuple):
    """A reading that suits every cell, the values that it gives, and the option that picks it."""

    reading: Reading
    values: pa.ChunkedArray
    option: str = ""


@dataclass(frozen=True)
class Text:
    name: str
    # Null is missing.
    cells: pa.ChunkedArray
    # The end of a message on a bad cell: how to read the column as another kind.
    otherwise: str = ""

    @cached_property
    def distinct(self) -> "Text":
        return self.holding(pc.unique(self.cells).drop_null())

    @cached_property
    def plain_numbers(self) -> pa.ChunkedArray | None:
        return self.cast(pa.float64())

    @property
    def is_empty(self) -> bool:
        return bool(self.cells.null_count == len(self.cells))

    def holding(self, cells: pa.ChunkedArray) -> "Text":
        return Text(self.name, cells, self.otherwise)

    def cast(self, kind: pa.DataType) -> pa.ChunkedArray | None:
        """The values, if Arrow reads every cell as it stands."""
        try:
            return self.cells.cast(kind)
        except pa.ArrowInvalid:
            return None

    def without(self, markers: Iterable[str]) -> "Text":
        marked = pc.is_in(self.cells, pa.array(list(markers), pa.string()))
        return self.holding(pc.if_else(marked, None, self.cells)) if some(marked) else self

    def replace(self, pattern: str, by: str) -> "Text":
        return self.holding(pc.replace_substring_regex(self.cells, pattern, by))

    def matches(self, pattern: str) -> pa.ChunkedArray:
        return pc.match_substring_regex(self.cells, f"(?i)^(?:{pattern})$")

    def share(self, pattern: str) -> float:
        """Of the cells that are not missing."""
        return pc.mean(self.matches(pattern)).as_py() or 0.0

    def contains(self, mark: str) -> bool:
        return some(pc.match_substring(self.cells, mark))

    def parts(self, pattern: str) -> list["Text"]:
        """What each named group takes from each cell; null where the cell does not match."""
        groups = pc.extract_regex(self.cells, f"(?i)^(?:{pattern})$")
        return [self.holding(group) for group in groups.flatten()]

    def spread(self, of_distinct: Any) -> pa.ChunkedArray:
        """For each row, from a value for each distinct cell."""
        return of_distinct.take(pc.index_in(self.cells, self.distinct.cells))

    def compute(self, expression: str, *arguments: Any) -> pa.ChunkedArray:
        """A DuckDB expression of `cell`, evaluated once for each distinct cell."""
        _database().register("cells", pa.table({"cell": self.distinct.cells}))
        query = _database().sql(f"select {expression} from cells", params=arguments)
        return self.spread(query.to_arrow_table().column(0))

    def first(self, marked: pa.ChunkedArray) -> str:
        """The first marked cell and its place, for a message."""
        row = pc.index(marked, True).as_py()
        return f"{quote(self.cells[row].as_py())} in data row {row + 1}"

    def unread(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.and_(self.cells.is_valid(), values.is_null())

    def warn(self, marked: pa.ChunkedArray, why: str) -> None:
        warn(f"Column {quote(self.name)} has {self.first(marked)}, {why}")

    def refuse(self, marked: pa.ChunkedArray, why: str) -> None:
        """`why` follows the first marked cell, if there is one."""
        if some(marked):
            message = f"Column {quote(self.name)} has {self.first(marked)}, {why} {self.otherwise}"
            raise ValueError(message.strip())

    def refuse_spreadsheet_errors(self) -> None:
        why = "a formula without a saved value. Open the workbook in a spreadsheet, and save it."
        self.refuse(pc.equal(self.cells, UNSAVED), why)
        if some(errors := pc.is_in(self.cells, pa.array(_ERRORS))):
            error = quote(self.cells.filter(errors)[0].as_py())
            why = f"a spreadsheet's error. Correct it or, if it is missing, pass --missing {error}."
            Text(self.name, self.cells).refuse(errors, why)


def is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(cells.type)


def is_number(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def some(marked: pa.ChunkedArray) -> bool:
    return bool(pc.any(marked).as_py())


@cache
def _database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection
