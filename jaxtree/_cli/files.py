"""A data file as named Arrow columns, by the reader that its name calls for."""

import gzip
import io
import re
import warnings
from argparse import Namespace
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from jaxtree._cli.names import Wanted, find, listing, match, quote
from jaxtree._cli.rows import TITLE_LINES, Columns, find_header, read_delimited, to_columns
from jaxtree._export.formatting import number

_ATTRIBUTE = re.compile(
    r"""\s*@attribute\s+('(?:\\.|[^'\\])*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|\w+)""", re.IGNORECASE
)


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.ChunkedArray]
    # The columns whose type the file declares. The others are trimmed text, null where empty.
    typed: frozenset[str] = frozenset()
    # What a column's declaration says of the task, should it be the target.
    tasks: dict[str, str] = field(default_factory=dict)

    def chosen(self, given: list[str], role: str) -> list[str]:
        """An item is one name or, if the table has no such column, several with commas between."""
        names = list(self.columns)
        whole = match(given, names)
        parts = [part for item in given for part in ([item] if item in whole else item.split(","))]
        return list(dict.fromkeys(find(parts, names, role)))


def read_file(options: Namespace, wanted: Wanted) -> Table:
    """The table in `options.data`. It is opened here, so no reader takes the name for a URL."""
    suffix = Path(options.data.removesuffix(".gz")).suffix.lower()
    with (gzip.open if options.data.endswith(".gz") else open)(options.data, "rb") as opened:
        file: Any = opened
        if options.sheet is not None or suffix in (".xlsx", ".xlsm"):
            return _text_table(_read_sheet(file, options, wanted))
        # Parquet often has no extension, or another.
        is_parquet = file.peek(4).startswith(b"PAR1")
        if options.no_header and (is_parquet or suffix == ".arff"):
            raise ValueError(f"{options.data} names its columns; leave out --no-header.")
        if is_parquet:
            return _read_parquet(file)
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        try:
            with io.TextIOWrapper(file, encoding, newline="") as text:
                if suffix == ".arff":
                    return _read_arff(text)
                return _text_table(read_delimited(text, options, wanted))
        except UnicodeError as error:
            raise ValueError(
                f"{options.data} is not {options.encoding} text ({error}). Name its encoding, as "
                "in --encoding cp1252 (Windows) or --encoding utf-16. If it is a workbook or an "
                "archive, save the table as CSV or .xlsx."
            ) from None


def _read_parquet(file: BinaryIO) -> Table:
    table = pyarrow.parquet.ParquetFile(file).read()
    # pandas stores an unnamed index under such a name.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Table(_named(names, table.columns), typed=frozenset(names))


def _read_arff(text: TextIO) -> Table:
    import arff

    declared = []

    def plain(line: str) -> str:
        """liac-arff knows no dates, and cuts off an `integer`'s decimals, which Weka keeps."""
        if not (attribute := _ATTRIBUTE.match(line)):
            return re.sub(r"^\s*(@\w+)\t", r"\1 ", line)
        name, kind = attribute.groups()
        declared.append(kind.lower())
        kind = {"date": "string", "integer": "numeric"}.get(kind.lower(), kind)
        return f"@attribute {name} {kind}"

    try:
        content = arff.load(map(plain, text))
    except arff.ArffException as error:
        # Its own `str` fails on a line that holds a %.
        cause = error.message.replace("%d", str(error.line), 1)
        raise ValueError(f"The ARFF file cannot be read. {cause}") from None
    names, columns, tasks = [], [], {}
    for position, (name, kind) in enumerate(content["attributes"]):
        is_number = kind in ("NUMERIC", "REAL")
        cells = [row[position] for row in content["data"]]
        names.append(name)
        columns.append(pa.chunked_array([cells], pa.float64() if is_number else pa.string()))
        tasks[name] = "regression" if is_number else "classification"
    typed = frozenset(name for name, kind in zip(names, declared, strict=True) if kind != "date")
    return Table(_named(names, columns), typed, tasks)


def _read_sheet(file: BinaryIO, options: Namespace, wanted: Wanted) -> Columns:
    import openpyxl

    # It warns of styles and extensions that it would lose in saving.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (BadZipFile, KeyError):
        raise ValueError(f"{options.data} is no .xlsx workbook; save it as one.") from None
    with closing(workbook):
        titles = [sheet.title for sheet in workbook.worksheets]
        shown = (title for title in titles if workbook[title].sheet_state == "visible")
        title = options.sheet or next(shown, titles[0])
        if not (found := match([title], titles)):
            raise ValueError(f"The workbook has no sheet {quote(title)}. It has {listing(titles)}.")
        sheet = workbook.worksheets[found[title]]
        # Some programs record a wrong size, which would cut the table short.
        sheet.reset_dimensions()
        rows = [[_spelled(cell, options.decimal) for cell in row] for row in sheet.values]
    while rows and not any(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    try:
        starts = {(line, ""): row for line, row in enumerate(rows[:TITLE_LINES])}
        (start, _), names = find_header(starts, options.no_header, wanted)
    except ValueError as error:
        others = f" (--sheet picks one of {listing(titles)})" if titles[1:] else ""
        raise ValueError(f"In sheet {quote(sheet.title)}{others}: {error}") from None
    return names, to_columns(iter(rows[start if options.no_header else start + 1 :]), width)


def _spelled(cell: object, decimal: str) -> str:
    """A sheet's cell as a CSV file would hold it."""
    if isinstance(cell, float):
        return number(cell).replace(".", decimal)
    if isinstance(cell, timedelta):
        hours, rest = divmod(cell, timedelta(hours=1))
        return f"{hours}{str(rest).removeprefix('0')}"
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


def _text_table(read: Columns) -> Table:
    columns = _named(*read)
    # Files joined end to end repeat the header, which would pass for a row of categories.
    same = pa.scalar(len(columns) > 1 and not all(map(str.isdigit, columns)))
    for name, column in columns.items():
        same = pc.and_(same, pc.equal(column, name))
        if not pc.any(same).as_py():
            return Table(columns)
    raise ValueError(f"Data row {pc.index(same, True).as_py() + 1} repeats the header; remove it.")


def _named(names: list[str], columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"Several columns are called {listing(twice)}; give each its own name.")
    if not len(columns[0]):
        raise ValueError("The table has a header but no rows.")
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.null_count < len(column):
            warnings.warn(f"Column {position} has no name and is left out.", stacklevel=1)
    return {name: column for name, column in zip(names, columns, strict=True) if name}
