"""A column of text as numbers, booleans or durations. A cell that is none is refused by name."""

import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.names import quote

MISSING = ("NA", "N/A", "?", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
CLOCK = r"\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
# Digits with marks between them, and perhaps a unit before or after.
_AMOUNT = re.compile(
    r"[(+−-]*([^\d\s#.,+−-]*)\s*-?([.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?)([^\d)]*)\)?"
)
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


@cache
def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


@dataclass(frozen=True)
class Text:
    """A column as the file spells it; null is missing."""

    name: str
    cells: pa.ChunkedArray

    def without(self, markers: Iterable[str]) -> "Text":
        marked = pc.is_in(self.cells, pa.array(markers, pa.string()))
        return Text(self.name, pc.if_else(marked, None, self.cells))

    def matches(self, pattern: str) -> pa.ChunkedArray:
        return pc.match_substring_regex(self.cells, f"^(?:{pattern})$", ignore_case=True)

    def share(self, pattern: str) -> float:
        """Of the cells that are not missing."""
        return pc.mean(self.matches(pattern)).as_py() or 0.0

    def distinct(self) -> "Text":
        return Text(self.name, pc.unique(self.cells).drop_null())

    def first(self, marked: pa.ChunkedArray) -> str:
        """The first marked cell and its place, for a message."""
        row = pc.index(marked, True).as_py()
        return f"{quote(self.cells[row].as_py())} in data row {row + 1}"

    def unread(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.and_(self.cells.is_valid(), values.is_null())

    def require(self, values: pa.ChunkedArray, kind: str, fix: str) -> pa.ChunkedArray:
        """`values`, provided that every cell gave one."""
        if values.null_count > self.cells.null_count:
            cell = self.first(self.unread(values))
            raise ValueError(f"Column {quote(self.name)} should hold {kind}, but has {cell}. {fix}")
        return values

    def compute(self, expression: str, *arguments: Any) -> pa.ChunkedArray:
        """A DuckDB expression of `cell`, evaluated once for each distinct cell."""
        distinct = self.distinct().cells
        database().register("cells", pa.table({"cell": distinct}))
        query = database().sql(f"select {expression} from cells", params=arguments)
        return query.to_arrow_table().column(0).take(pc.index_in(self.cells, distinct))


def missing_markers(given: list[str] | None, default: tuple[str, ...]) -> tuple[str, ...]:
    if given is None:
        return default
    return tuple(word.strip() for words in given for word in words.split(",") if word.strip())


def try_numbers(text: Text, options: Namespace) -> pa.ChunkedArray:
    """Null where a cell is no number. Stricter than DuckDB's cast, which takes 2013_01 for one."""
    decimal, thousands = options.decimal, options.thousands
    if decimal == thousands:
        raise ValueError(f"--decimal and --thousands are both {decimal!r}; they must differ.")
    cells = pc.replace_substring(text.cells, "−", "-")
    if options.unit:
        unit = rf"\p{{Zs}}*(?:{'|'.join(map(re.escape, options.unit))})\p{{Zs}}*"
        # Accounts write a negative amount in parentheses.
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
        cells = pc.replace_substring_regex(cells, rf"^([+-]?){unit}|{unit}$", r"\1")
    if thousands:
        mark = r"\p{Zs}" if thousands == " " else re.escape(thousands)
        grouped = rf"^[+-]?\d{{1,3}}({mark}\d{{3}})+({re.escape(decimal)}\d*)?$"
        joined = pc.replace_substring_regex(cells, mark, "")
        cells = pc.if_else(pc.match_substring_regex(cells, grouped), joined, cells)
    if decimal != ".":
        cells = pc.if_else(pc.match_substring(cells, "."), None, cells)
        cells = pc.replace_substring(cells, decimal, ".")
    return pc.if_else(Text(text.name, cells).matches(_NUMBER), cells, None).cast(pa.float64())


def require_numbers(text: Text, values: pa.ChunkedArray, otherwise: str = "") -> pa.ChunkedArray:
    """`values` from `try_numbers`, or an error with the fix that suits the first bad cell."""
    if values.null_count == text.cells.null_count:
        return values
    cell = text.cells.filter(text.unread(values))[0].as_py()
    if amount := _AMOUNT.fullmatch(cell):
        before, digits, after = (part.strip() for part in amount.groups())
        flags = [f"--unit {quote(unit)} to read past that sign" for unit in (before, after) if unit]
        if not flags or not re.fullmatch(r"\d+(\.\d+)?", digits):
            flags.append("--decimal ',' for 1,5 (often with --delimiter ';')")
            flags.append("--thousands ',' for 1,500")
        fix = f"Say how the file writes numbers: {', '.join(flags)}."
    elif re.search(r"\d", cell) and not cell.startswith("#"):
        fix = "Write it in plain digits, or name its unit with --unit."
    else:
        fix = f"Correct it or, if it means missing, list it in --missing {quote(cell)}."
    return text.require(values, "numbers", f"{fix} {otherwise}".strip())


def booleans(text: Text) -> pa.ChunkedArray:
    position = pc.index_in(pc.utf8_lower(text.cells), pa.array(_TRUE + _FALSE))
    return text.require(pc.less(position, len(_TRUE)), "true or false", "Correct it.")


def durations(text: Text) -> pa.ChunkedArray:
    # DuckDB reads a bare number as seconds, which would be a guess.
    expression = "if(try_cast(cell as double) is null, epoch_us(try_cast(cell as interval)), null)"
    values = text.compute(expression).cast(pa.duration("us"))
    return text.require(values, "durations", "Write them as 26:30:00 or as '1 day 02:30:00'.")
