"""Rows of a text table that would pass for data: units, totals and a second header."""

import re
from argparse import Namespace

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.names import listing, quote, warn
from jaxtree._cli.reading.table import Table, named
from jaxtree._cli.reading.text import BLANKS, DASHES, FEW_VALUES, Text, some
from jaxtree._storage.spelling import Reading

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")
# A word or a sign, perhaps squared or cubed. A spreadsheet's errors start with #.
_UNIT = re.compile(r"[^\d#]+[23]?\W?")


def text_table(names: list[str], cells: list[pa.ChunkedArray], options: Namespace) -> Table:
    """Without a first row of units and a last one of totals. Each gets a warning."""
    if units := {} if options.no_header else _units(names, cells, options):
        warn(f"Dropped the row of units under the header: {listing(list(units.values()))}.")
        cells = [column[1:] for column in cells]
    columns = named(names, _without_totals(cells))
    same = pa.scalar(len(columns) > 1 and not all(map(str.isdigit, columns)))
    for name, column in columns.items():
        if not some(same := pc.and_(same, pc.equal(column, name))):
            return Table(columns, declared={name: Reading(unit=units[name]) for name in units})
    raise ValueError(f"Data row {pc.index(same, True).as_py() + 1} repeats the header; remove it.")


def _units(names: list[str], cells: list[pa.ChunkedArray], options: Namespace) -> dict[str, str]:
    """The first row, if it has words above columns of numbers and nothing else."""
    units = {}
    for name, column in zip(names, cells, strict=True):
        top = Text(name, column[:FEW_VALUES]).without((*BLANKS, *DASHES, *(options.missing or ())))
        if len(column) > 1 and len(cells) > 1 and (cell := top.cells[0].as_py()):
            below = top.holding(top.cells[1:])
            if not _UNIT.fullmatch(cell) or below.share(r"\PL*\d.*") <= 0.5:
                return {}
            units[name] = re.sub(r"^[(\[](.+)[)\]]$", r"\1", cell)
    return units


def _without_totals(cells: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """The last row that has any cells starts with a word such as Total, as no other row does."""
    ends = [pc.max(pc.indices_nonzero(column.is_valid())).as_py() or 0 for column in cells]
    column, row = cells[ends.index(max(ends))], max(ends)
    label = column[row].as_py() if row > 1 and ends.count(row) > 1 else ""
    if not _TOTAL.fullmatch(label) or pc.index(column, label).as_py() < row:
        return cells
    why = "as a row of totals. If it is data, move it up."
    warn(f"Dropped data row {row + 1}, {quote(label)}, {why}")
    return [column[:row] for column in cells]
