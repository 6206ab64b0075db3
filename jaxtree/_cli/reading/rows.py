"""Rows of text, from a delimited file or a sheet, as named columns: the header, then the rest."""

import csv
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, product
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.margins import text_table
from jaxtree._cli.reading.names import Wanted, find, match, quote, warn
from jaxtree._cli.reading.table import Table

# Lines that may stand above the header: more than any report's title block.
TITLE_LINES = 50
# The comma is last, since a file with one of the others may have commas in its numbers.
_DELIMITERS = "\t;|,"
# ASCII's unit separator stands in for a delimiter of several characters, which `csv` cannot take.
_STAND_IN = "\x1f"
# Rows held as Python objects at a time, which keeps memory near the file's size.
_CHUNK_ROWS = 8192
_NO_HEADER = "If the file has no header, pass --no-header, which names the columns 1, 2, ..."

Row = list[str]


def read_delimited(text: TextIO, options: Namespace, wanted: Wanted) -> Table:
    csv.field_size_limit(2**31 - 1)
    top = list(islice(text, TITLE_LINES))
    delimiters = [options.delimiter] if options.delimiter else list(_DELIMITERS)
    # As R's write.table has it.
    if not options.delimiter and top and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', top[0]):
        delimiters.append(" ")
    starts = {}
    for line, delimiter in product(range(len(top)), delimiters):
        # A title need not be good CSV; in the table, `_rows` reports the fault.
        with suppress(csv.Error):
            starts[line, delimiter] = next(_reader(top[line:], delimiter))
    (line, delimiter), names = find_header(starts, options.no_header, wanted)
    if not options.no_header and _has_row_names(top[line:], delimiter):
        names = ["", *names]
    width = max(position for position, name in enumerate(names, 1) if name)
    rows = _rows(chain(top[line:], text), delimiter, width, line, not options.no_header)
    columns = to_columns(rows, width)
    if len(delimiter) > 1:
        columns = [pc.replace_substring(column, _STAND_IN, delimiter) for column in columns]
    return replace(text_table(names[:width], columns, options), has_semicolons=delimiter == ";")


def find_header(
    starts: dict[tuple[int, str], Row], no_header: bool, wanted: Wanted
) -> tuple[tuple[int, str], list[str]]:
    """The line and delimiter ("" in a sheet) at which the table starts, and its columns' names."""
    rows = {start: [cell.strip() for cell in row] for start, row in starts.items()}
    blank_lines = {line for (line, _), row in rows.items() if not any(row)}
    rows = {start: row for start, row in rows.items() if start[0] not in blank_lines}
    if not rows:
        raise ValueError("The table is empty.")
    if no_header:
        start = min(rows, key=lambda start: (start[0], len(rows[start]) == 1))
        return start, [str(number + 1) for number in range(len(rows[start]))]

    # Any row of data may hold a 5, so a name that could be a position is sought in one line only.
    first = max(rows, key=lambda at: _is_full(rows[at]))
    positions = [str(number) for number in range(len(rows[first]) + 1)]
    if by_position := set(wanted.names) <= set(positions[1:]) and _is_full(rows[first]):
        rows = {start: row for start, row in rows.items() if start[0] == first[0]}
    start = max(rows, key=lambda at: (len(match(wanted.names, rows[at])), _is_full(rows[at])))
    names = rows[start]
    is_unsplit = len(names) == 1 and start[1]
    hint = " If that is several columns, pass --delimiter or --encoding." if is_unsplit else ""
    find(wanted.names, list(filter(None, names)), wanted.role, f"{hint} {_NO_HEADER}")
    if by_position and names not in (positions[:-1], positions[1:]):
        warn(f"Line {start[0] + 1} is taken for the header. {_NO_HEADER}")
    return start, names


def to_columns(rows: Iterator[Row], width: int) -> list[pa.ChunkedArray]:
    """Trimmed text, null where empty."""
    chunks = []
    while chunk := list(chain.from_iterable(islice(rows, _CHUNK_ROWS))):
        trimmed = pc.utf8_trim_whitespace(pa.array(chunk, pa.string()))
        chunks.append(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
    return [pa.chunked_array([c[i::width] for c in chunks], pa.string()) for i in range(width)]


def _is_full(row: Row) -> bool:
    """Unlike a title, which is one cell or a few among empty ones, or one merged over many."""
    return len(set(row) - {""}) > max(1, len(row) // 2)


def _has_row_names(lines: list[str], delimiter: str) -> bool:
    """R starts each row with its name, and has no field for that in the header."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(filter(None, _reader(lines, delimiter)))
    header, *rows = rows
    is_one_longer = {len(row) for row in rows} == {len(header) + 1} and any(r[-1] for r in rows)
    # Between commas, the extra field is more likely the half of a decimal number.
    is_clear = delimiter != "," or all(line.startswith('"') for line in lines[:2])
    return is_one_longer and is_clear and len({row[0] for row in rows}) == len(rows)


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == "spaces":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        return csv.reader(lines, delimiter=" ", skipinitialspace=True, strict=True)
    if len(delimiter) > 1:
        return _reader((line.replace(delimiter, _STAND_IN) for line in lines), _STAND_IN)
    if delimiter != " ":
        # `csv` skips spaces before a quoted cell, but refuses them after it.
        padded = re.compile(rf'("[^"]*")(?: +(?={re.escape(delimiter)}|\r?$))?')
        lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)


def _rows(
    lines: Iterable[str], delimiter: str, width: int, lines_above: int, has_header: bool
) -> Iterator[Row]:
    """Rows of `width` cells. Any other line is refused by its number, unless it is blank."""
    reader = _reader(lines, delimiter)
    if has_header:
        next(reader)
    lines_read = reader.line_num
    try:
        for row in reader:
            if len(row) == width:
                yield row
            elif len(row) > width and not "".join(row[width:]).strip():
                yield row[:width]
            elif "".join(row).strip():
                side = "more" if len(row) > width else "fewer"
                fault = f"{side} fields than the table's {width}: {quote(delimiter.join(row))}"
                break
            elif width == 1:
                # This is how a file of one column writes an empty cell.
                yield [""]
            lines_read = reader.line_num
        else:
            return
    except csv.Error:
        fault = "a quotation mark that does not close its field"
    raise ValueError(
        f"Line {lines_above + lines_read + 1} has {fault}. Correct or remove it; or, if fields are "
        f"not separated by {delimiter!r}, pass --delimiter."
    )
