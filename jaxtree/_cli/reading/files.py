"""A data file as a table, by the reader that its name calls for."""

import gzip
import io
import re
from argparse import Namespace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from jaxtree._cli.reading.names import Wanted
from jaxtree._cli.reading.rows import read_delimited
from jaxtree._cli.reading.table import Table, named
from jaxtree._cli.reading.weka import read_arff
from jaxtree._cli.reading.workbook import read_sheet

# Those that a byte-order mark can name. UTF-32's starts with UTF-16's, so it comes first.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")


def read_file(options: Namespace, wanted: Wanted) -> Table:
    """The table in `options.data`. It is opened here, so no reader takes the name for a URL."""
    name = options.data.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    with (gzip.open if name.endswith(".gz") else open)(options.data, "rb") as file:
        content = file.read()
    if options.sheet is not None or suffix in (".xlsx", ".xlsm"):
        return read_sheet(content, options, wanted)
    # Parquet often has no extension, or another.
    is_parquet = content.startswith(b"PAR1") and content.endswith(b"PAR1")
    if options.no_header and (is_parquet or suffix == ".arff"):
        raise ValueError(f"{options.data} names its columns; leave out --no-header.")
    if is_parquet:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
        # pandas stores an unnamed index under such a name.
        names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
        return Table(named(names, table.columns), is_typed=True)
    marked = (name for name in _MARKED if content.startswith("\ufeff".encode(name)))
    encoding = next(marked, options.encoding)
    try:
        # As UTF-8, since `StringIO` would hold four bytes for each letter.
        content = _unfenced(content.decode(encoding).removeprefix("\ufeff")).encode()
    except UnicodeError as error:
        raise ValueError(
            f"{options.data} is not {encoding} text ({error}). Name its encoding, as in --encoding "
            "cp1252 (Windows). If it is a workbook or an archive, save the table as CSV or .xlsx."
        ) from None
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return read_arff(text) if suffix == ".arff" else read_delimited(text, options, wanted)


def _unfenced(text: str) -> str:
    """Without Markdown's fence, which comes along when a table is copied from a page."""
    return fenced[1] if (fenced := re.fullmatch(r"(?s)\s*```\w*(.*)```\s*", text)) else text
