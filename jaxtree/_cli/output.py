"""Writing results without harm to the user's files or spreadsheet."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from jaxtree._export.formatting import escape, number
from jaxtree._storage.atomic import replacing

# A spreadsheet evaluates a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Such as @ann or +44 20 7946: it can call no function and follow no link.
_IDENTIFIER = re.compile(r"[\w .@+-]+")
# Rows turned into Python objects at a time, which keeps memory flat.
_CHUNK_ROWS = 65_536

Columns = Sequence[tuple[str, Any]]


def check_destination(path: str, *inputs: str) -> None:
    """Refuse before the work starts, rather than after."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder; name a file in it.")
    if not Path(path).parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
    if os.path.isfile(path) and any(os.path.samefile(path, source) for source in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten; name another file.")


@contextmanager
def text_output(path: str | None) -> Iterator[TextIO]:
    """Standard output, or a file that takes the place of `path` once it is whole."""
    if not path:
        yield sys.stdout
        return
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        yield text
        text.detach()


def write_csv(file: TextIO, columns: Columns, kept: Columns = (), *, escaped: bool) -> None:
    """The `kept` Arrow columns come first. `escaped` spells out control codes."""
    shown = escape if escaped else str

    def cells(values: Any) -> list[Any]:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            return values.tolist()
        return [value if value is None else _as_text(shown(str(value))) for value in values]

    def copied(values: Any) -> list[str]:
        texts = (number(cell) if isinstance(cell, float) else cell for cell in values.to_pylist())
        return ["" if text is None else _as_text(shown(str(text)), _IDENTIFIER) for text in texts]

    # `csv` quotes a carriage return only if its own line end has one.
    unix_lines = SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(unix_lines, lineterminator="\r\n")
    writer.writerow(cells(name for name, _ in (*kept, *columns)))
    for start in range(0, len(columns[0][1]), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        parts = [copied(values[chunk]) for _, values in kept]
        parts += [cells(values[chunk]) for _, values in columns]
        writer.writerows(zip(*parts, strict=True))


def _as_text(cell: str, harmless: re.Pattern[str] = _NUMBER) -> str:
    return "'" + cell if _FORMULA.match(cell) and not harmless.fullmatch(cell) else cell
