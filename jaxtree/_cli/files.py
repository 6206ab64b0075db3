"""A data file as named Arrow columns. DuckDB parses text; its result is checked, never trusted.

Text is first copied to a scratch file as plain UTF-8. That settles encodings and line endings,
lets a pipe be read, and keeps the user's path from DuckDB, which would take it for a pattern or
a URL.
"""

import gzip
import io
import shutil
import tempfile
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from jaxtree._cli.names import absence, listing, match, quote

# Lines that may stand above the header: more than any report's title block.
_TITLE_LINES = 50
# Lines from which DuckDB detects the delimiter.
_SAMPLE_LINES = 30
_DIALECT = """header=false, comment='', quote='"', escape='"'"""
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.ChunkedArray]
    # Parquet's columns have types. A text file's are trimmed strings, null where empty.
    typed: bool


@dataclass(frozen=True)
class _Header:
    # Counted from 0.
    line: int
    delimiter: str
    names: list[str]

    @property
    def is_full(self) -> bool:
        """Unlike a title, which is one cell or a few among empty ones."""
        return sum(map(bool, self.names)) >= max(2, (len(self.names) + 1) // 2)


@cache
def database() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


def read_file(options: Namespace, wanted: Sequence[str], role: str) -> Table:
    """The table in `options.data`, whose header is the row that names the `wanted` columns."""
    with open(options.data, "rb") as file:
        magic = file.peek(4)[:4]
        if magic in _WORKBOOKS:
            raise ValueError(f"{options.data} is a workbook or an archive; save the table as CSV.")
        if magic == b"PAR1":
            return _read_parquet(file)
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        stream: Any = gzip.open(file) if options.data.endswith(".gz") else file  # noqa: SIM115
        try:
            with (
                io.TextIOWrapper(stream, encoding) as text,
                tempfile.TemporaryDirectory() as folder,
            ):
                return _read_text(text, Path(folder, "table.csv"), options.delimiter, wanted, role)
        except UnicodeError as error:
            raise ValueError(
                f"{options.data} is not {options.encoding} text ({error}). Name its encoding, as "
                "in --encoding cp1252 (Windows) or --encoding utf-16."
            ) from None


def _read_parquet(file: Any) -> Table:
    table = pyarrow.parquet.ParquetFile(file).read()
    # pandas stores an unnamed index under such a name.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Table(_named(names, table.columns), typed=True)


def _read_text(
    text: TextIO, scratch: Path, delimiter: str | None, wanted: Sequence[str], role: str
) -> Table:
    lines = list(islice(text, _TITLE_LINES + _SAMPLE_LINES))
    if lines and "\0" in lines[0]:
        raise UnicodeError("it starts with zero bytes")
    header = _find_header(lines, scratch, delimiter, wanted, role)
    with open(scratch, "w", encoding="utf-8", newline="") as copy:
        copy.writelines(lines[header.line :])
        shutil.copyfileobj(text, copy)
    rows = _parse(scratch, header)[1:]
    columns = [pc.utf8_trim_whitespace(column) for column in rows.columns]
    columns = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
    table = Table(_named(header.names[: len(columns)], columns), typed=False)
    _refuse_repeated_header(table)
    return table


def _find_header(
    lines: list[str], scratch: Path, delimiter: str | None, wanted: Sequence[str], role: str
) -> _Header:
    candidates = []
    for header in _possible_headers(lines, scratch, delimiter):
        found = match(wanted, header.names)
        if len(found) == len(wanted) and header.is_full:
            return header
        candidates.append(((len(found), header.is_full), header))
    if not candidates:
        raise ValueError("The file is empty.")
    header = max(candidates, key=itemgetter(0))[1]
    found = match(wanted, header.names)
    if absent := [name for name in wanted if name not in found]:
        hint = "" if header.is_full else " If that is several columns, pass --delimiter."
        raise ValueError(absence(absent, list(filter(None, header.names)), role) + hint)
    return header


def _possible_headers(lines: list[str], scratch: Path, delimiter: str | None) -> Iterator[_Header]:
    """Each line, read with those below it and then, since they may be broken, alone."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for count in (_SAMPLE_LINES, 1) if line.strip() else ():
            scratch.write_text("".join(lines[number:][:count]), "utf-8", newline="")
            yield _Header(number, *_first_row(scratch, delimiter))


def _first_row(path: Path, delimiter: str | None) -> tuple[str, list[str]]:
    """The delimiter and the cells. Ignoring errors makes DuckDB fit the dialect to this row."""
    source = f"?, {_DIALECT}, all_varchar=true, ignore_errors=true"
    try:
        if delimiter is None:
            query = database().execute(f"select Delimiter from sniff_csv({source})", [str(path)])
            [(delimiter,)] = query.fetchall()
        query = database().execute(f"from read_csv({source}, delim=?)", [str(path), delimiter])
    except duckdb.InvalidInputException:
        return "", []
    return delimiter, [(cell or "").strip() for row in query.fetchall()[:1] for cell in row]


def _parse(path: Path, header: _Header) -> pa.Table:
    """Every row as text, the header first. A line that does not fit it is refused."""
    width = max(position for position, name in enumerate(header.names) if name) + 1
    with database().cursor() as session:
        rows = session.sql(
            f"from read_csv(?, {_DIALECT}, delim=?, columns=?, auto_detect=false, "
            "store_rejects=true)",
            params=[str(path), header.delimiter, {f"c{i}": "VARCHAR" for i in range(width)}],
        ).to_arrow_table()
        rejects = session.execute("select line, error_type, csv_line from reject_errors order by 1")
        for number, fault, line in rejects.fetchall():
            if line.replace(header.delimiter, "").strip():
                raise _misfit(header, header.line + number, fault, line.strip(), width)
    return rows


def _misfit(header: _Header, number: int, fault: str, line: str, width: int) -> ValueError:
    cause = {
        "MISSING COLUMNS": f"has fewer fields than the header's {width}",
        "TOO MANY COLUMNS": f"has more fields than the header's {width}",
        "UNQUOTED VALUE": "has a quotation mark that does not close its field",
    }.get(fault, f"cannot be read ({fault.lower()})")
    return ValueError(
        f"Line {number} {cause}: {quote(line)}. Correct or remove it; or, if fields are not "
        f"separated by {header.delimiter!r}, pass --delimiter (and --decimal for decimal commas)."
    )


def _named(names: list[str], columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"Several columns are called {listing(twice)}; give each its own name.")
    if not len(columns[0]):
        raise ValueError("The table has a header but no rows.")
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.null_count < len(column):
            warnings.warn(f"Column {position} has no name and is left out.", stacklevel=1)
    return {name: column for name, column in zip(names, columns, strict=True) if name}


def _refuse_repeated_header(table: Table) -> None:
    """Files joined end to end have one, and it would pass for a row of categories."""
    same = pa.scalar(len(table.columns) > 1)
    for name, column in table.columns.items():
        same = pc.and_(same, pc.equal(column, name))
        if not pc.any(same).as_py():
            return
    raise ValueError(f"Data row {pc.index(same, True).as_py() + 1} repeats the header; remove it.")
