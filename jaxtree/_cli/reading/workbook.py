"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import re
import warnings
from argparse import Namespace
from dataclasses import replace
from datetime import time
from itertools import chain, islice, product
from typing import Any
from zipfile import BadZipFile, ZipFile

from jaxtree._cli.reading.margins import text_table
from jaxtree._cli.reading.names import Wanted, listing, match, quote, warn
from jaxtree._cli.reading.rows import TITLE_LINES, find_header, to_columns
from jaxtree._cli.reading.table import Table, spelled
from jaxtree._cli.reading.text import UNSAVED

# calamine is several times faster than openpyxl, but loses what these find in a workbook's XML:
# formulas without a value, errors, whole numbers beyond a float's digits, and formats like 00000.
_NO_VALUE = rb"</(\w+:)?f>(?!\s*<(\w+:)?v>[^<])"
_LOST = (_NO_VALUE, rb"v>(#|-?\d{16})", rb"formatCode=.00+[\"']")


def read_sheet(content: bytes, options: Namespace, wanted: Wanted) -> Table:
    """The first visible sheet or, if that lacks the wanted columns, the only one that has them."""
    book = _open(content, options, data_only=True)
    titles = [sheet.title for sheet in book.worksheets]
    shown = [title for title in titles if book[title].sheet_state == "visible"] or titles
    if options.sheet is not None:
        shown = [titles[at] for at in match([options.sheet], titles).values()]
    if not shown:
        absent = quote(options.sheet)
        raise ValueError(f"The workbook has no sheet {absent}. It has {listing(titles)}.")
    fitting = [title for title in shown if _names_all(book[title], wanted)]
    title = fitting[0] if len(fitting) == 1 and not options.no_header else shown[0]
    if title != shown[0]:
        warn(f"The table is taken from sheet {quote(title)}.")
    values = _values(book[title], content, options)
    try:
        return replace(_table(values, options, wanted), epoch=book.epoch)
    except ValueError as error:
        others = f" (--sheet picks one of {listing(titles)})" if titles[1:] else ""
        raise ValueError(f"In sheet {quote(title)}{others}: {error}") from None


def _open(content: bytes, options: Namespace, data_only: bool) -> Any:
    import openpyxl

    # It warns of styles and extensions that it would lose in saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
    except (BadZipFile, KeyError):
        raise ValueError(f"{options.data} is no .xlsx workbook; save it as one.") from None
    for sheet in book.worksheets:
        # Some programs record a wrong size, which would cut the table short.
        sheet.reset_dimensions()
    return book


def _values(sheet: Any, content: bytes, options: Namespace) -> list[list[Any]]:
    """Rows of one length, with merged cells filled and formulas without a value marked."""
    from python_calamine import load_workbook

    with ZipFile(io.BytesIO(content)) as archive:
        xml = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
    fast = load_workbook(io.BytesIO(content)).get_sheet_by_name(sheet.title)
    rows: list[list[Any]] = fast.to_python(skip_empty_area=False)
    # calamine gives a day before 1900, whose count is negative, as a time of day.
    may_be_early = b"v>-" in xml and time in map(type, chain.from_iterable(rows))
    if may_be_early or any(re.search(pattern, xml) for pattern in _LOST):
        rows = [[*map(_value, row)] for row in sheet.rows]
    if any(None in row for row in rows) and re.search(_NO_VALUE, xml):
        for cell in chain.from_iterable(_open(content, options, data_only=False)[sheet.title].rows):
            if cell.data_type == "f" and rows[cell.row - 1][cell.column - 1] is None:
                rows[cell.row - 1][cell.column - 1] = UNSAVED
    while rows and set(rows[-1]) <= {None, ""}:
        rows.pop()
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    for (top, left), (bottom, right) in fast.merged_cell_ranges or []:
        for row, column in product(rows[top : bottom + 1], range(left, min(right + 1, width))):
            row[column] = rows[top][left]
    return rows


def _value(cell: Any) -> Any:
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    # A formula that gave empty text has that for its type.
    return "" if cell.value is None and cell.data_type != "n" else cell.value


def _names_all(sheet: Any, wanted: Wanted) -> bool:
    top = islice(sheet.values, TITLE_LINES)
    return any(len(match(wanted.names, [*map(str, row)])) == len(wanted.names) for row in top)


def _table(values: list[list[Any]], options: Namespace, wanted: Wanted) -> Table:
    decimal = options.decimal or "."
    rows = [[spelled(value, decimal) for value in row] for row in values]
    starts = {(line, ""): row for line, row in enumerate(rows[:TITLE_LINES])}
    (start, _), names = find_header(starts, options.no_header, wanted)
    start += not options.no_header
    table = text_table(names, to_columns(iter(rows[start:]), len(names)), options)
    for name, *column in zip(names, *values[start:], strict=True):
        if any(isinstance(value, float) and value % 1 for value in column):
            table.declared[name] = replace(table.of(name), decimal=decimal)
    return table
