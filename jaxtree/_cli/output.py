"""Writing results without harm to the user's files or spreadsheet."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

# A spreadsheet evaluates a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Rows turned into Python objects at a time, which keeps memory flat.
_CHUNK_ROWS = 65_536


def check_destination(path: str, *inputs: str) -> None:
    """Refuse before the work starts, rather than after."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder; name a file in it.")
    if not Path(path).parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
    if os.path.isfile(path) and any(os.path.samefile(path, source) for source in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten; name another file.")


def write_csv(file: TextIO, columns: Sequence[tuple[str, Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_as_text(name) for name, _ in columns)
    for start in range(0, len(columns[0][1]), _CHUNK_ROWS):
        chunks = (_cells(values[start : start + _CHUNK_ROWS]) for _, values in columns)
        writer.writerows(zip(*chunks, strict=True))


def _cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.tolist()
    return [value if value is None else _as_text(str(value)) for value in values]


def _as_text(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
