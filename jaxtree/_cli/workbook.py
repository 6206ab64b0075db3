"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import re
import warnings
from argparse import Namespace
from datetime import datetime, timedelta
from itertools import chain, islice, product
from types import SimpleNamespace
from typing import Any
from zipfile import BadZipFile

from jaxtree._cli.names import Wanted, listing, match, quote
from jaxtree._cli.rows import TITLE_LINES, find_header, text_columns, to_columns
from jaxtree._cli.table import Table
from jaxtree._cli.text import UNSAVED
from jaxtree._export.formatting import number


def read_sheet(content: bytes, options: Namespace, wanted: Wanted) -> Table:
    """The first visible sheet or, if that lacks the wanted columns, the only one that has them."""
    book = _open(content, options, data_only=True)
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

    cells = _cells(book[title], content, options)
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
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
    except (BadZipFile, KeyError):
        raise ValueError(f"{options.data} is no .xlsx workbook; save it as one.") from None
    for sheet in book.worksheets:
        # Some programs record a wrong size, which would cut the table short.
        sheet.reset_dimensions()
    return book


def _cells(sheet: Any, content: bytes, options: Namespace) -> list[list[Any]]:
    """Rows of one length, with merged cells filled and formulas without a value marked."""
    from openpyxl.cell.read_only import EMPTY_CELL
    from python_calamine import load_workbook

    cells = [list(row) for row in sheet.rows]
    # A formula that gave empty text has that for its type.
    blanks = (cell for row in cells for cell in row if cell.value is None and cell.data_type == "n")
    if places := {(cell.row, cell.column) for cell in blanks if cell is not EMPTY_CELL}:
        for cell in chain.from_iterable(_open(content, options, data_only=False)[sheet.title].rows):
            if cell.data_type == "f" and (cell.row, cell.column) in places:
                cells[cell.row - 1][cell.column - 1] = SimpleNamespace(value=UNSAVED)
    while cells and all(cell.value in (None, "") for cell in cells[-1]):
        cells.pop()
    width = max(map(len, cells), default=0)
    cells = [row + [EMPTY_CELL] * (width - len(row)) for row in cells]
    # openpyxl tells these only if it holds the whole workbook in memory.
    merged = load_workbook(io.BytesIO(content)).get_sheet_by_name(sheet.title).merged_cell_ranges
    for (top, left), (bottom, right) in merged or []:
        for row, column in product(cells[top : bottom + 1], range(left, min(right + 1, width))):
            row[column] = cells[top][left]
    return cells


def _names_all(sheet: Any, wanted: Wanted) -> bool:
    top = islice(sheet.values, TITLE_LINES)
    return any(len(match(wanted.names, [*map(str, row)])) == len(wanted.names) for row in top)


def _table(cells: list[list[Any]], options: Namespace, wanted: Wanted) -> Table:
    decimal = options.decimal or "."
    rows = [[_spelled(cell, decimal) for cell in row] for row in cells]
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
