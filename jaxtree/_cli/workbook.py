"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import re
import warnings
from argparse import Namespace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any
from zipfile import BadZipFile

from jaxtree._cli.names import Wanted, listing, match, quote
from jaxtree._cli.rows import TITLE_LINES, find_header, text_columns, to_columns
from jaxtree._cli.table import Table
from jaxtree._cli.text import UNSAVED
from jaxtree._export.formatting import number


def read_sheet(content: bytes, options: Namespace, wanted: Wanted) -> Table:
    """The first visible sheet or, if that lacks the wanted columns, the only one that has them."""
    book = _open(content, options, data_only=False)
    titles = [sheet.title for sheet in book.worksheets]
    shown = [title for title in titles if book[title].sheet_state == "visible"] or titles
    if options.sheet is not None:
        if not (found := match([options.sheet], titles)):
            absent = quote(options.sheet)
            raise ValueError(f"The workbook has no sheet {absent}. It has {listing(titles)}.")
        shown = [titles[found[options.sheet]]]
    fitting = [title for title in shown if _names_all(book[title], wanted)]
    title = fitting[0] if len(fitting) == 1 and not options.no_header else shown[0]
    if title != shown[0]:
        warnings.warn(f"The table is taken from sheet {quote(title)}.", stacklevel=1)

    sheet = book[title]
    if formulas := [cell.coordinate for row in sheet.rows for cell in row if cell.data_type == "f"]:
        sheet = _open(content, options, data_only=True)[title]
    for cell in (sheet[place] for place in formulas):
        # A formula that gave empty text has that for its type.
        if cell.value is None and cell.data_type == "n":
            cell.value = UNSAVED
    cells = [list(row) for row in sheet.rows]
    for merged in sheet.merged_cells.ranges:
        for row, column in merged.cells:
            cells[row - 1][column - 1] = merged.start_cell
    try:
        return _table(cells, options, wanted)
    except ValueError as error:
        others = f" (--sheet picks one of {listing(titles)})" if titles[1:] else ""
        raise ValueError(f"In sheet {quote(title)}{others}: {error}") from None


def _open(content: bytes, options: Namespace, data_only: bool) -> Any:
    import openpyxl

    # It warns of styles and extensions that it would lose in saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        # Its faster `read_only` does not tell which cells are merged.
        return openpyxl.load_workbook(io.BytesIO(content), data_only=data_only)
    except (BadZipFile, KeyError):
        raise ValueError(f"{options.data} is no .xlsx workbook; save it as one.") from None


def _names_all(sheet: Any, wanted: Wanted) -> bool:
    top = islice(sheet.values, TITLE_LINES)
    return any(len(match(wanted.names, [*map(str, row)])) == len(wanted.names) for row in top)


def _table(cells: list[list[Any]], options: Namespace, wanted: Wanted) -> Table:
    decimal = options.decimal or "."
    rows = [[_spelled(cell, decimal) for cell in row] for row in cells]
    while rows and not any(rows[-1]):
        rows.pop()
    starts = {(line, ""): row for line, row in enumerate(rows[:TITLE_LINES])}
    (start, _), names = find_header(starts, options.no_header, wanted)
    start += not options.no_header
    columns = text_columns(names, to_columns(iter(rows[start:]), len(names)))
    decimals = {
        name: decimal
        for name, column in zip(names, zip(*cells[start:], strict=True), strict=True)
        if any(isinstance(cell.value, float) for cell in column)
    }
    return Table(columns, decimals=decimals)


def _spelled(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return number(value).replace(".", decimal)
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta())}{hours}{str(rest).removeprefix('0')}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
