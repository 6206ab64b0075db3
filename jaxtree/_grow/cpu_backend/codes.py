"""The categorical columns' codes, a column at a time."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int64, UInt32

from jaxtree._grow.cpu_backend.cells import Cells, dense_cell
from jaxtree._grow.cpu_backend.workers import Workers
from jaxtree._kernels.loops import loop
from jaxtree._schema import Schema
from jaxtree._typing import Host

CELL_COST = 2


class CategoryCodes(NamedTuple):
    """Missing has the code after the column's last."""

    # Each column's row of `of_row`; -1 for a numeric one.
    lane: Int64[Host, "columns"]
    n_codes: Int64[Host, "columns"]
    of_row: UInt32[Host, "categorical rows"]


def read_codes(workers: Workers, cells: Cells, schema: Schema, n_rows: int) -> CategoryCodes:
    columns, lane = np.flatnonzero(schema.categorical), np.full(len(schema.columns), -1)
    lane[columns] = np.arange(len(columns))
    codes = CategoryCodes(
        lane, schema.n_categories + 1, np.empty((len(columns), n_rows), np.uint32)
    )
    if len(columns):
        tasks = workers.split(np.array([codes.of_row.size * CELL_COST]), n_rows)
        workers.run(_read_codes, tasks, cells, columns, codes)
    return codes


@loop
def _read_codes(
    first: int, stop: int, cells: Cells, columns: Int64[Host, "categorical"], codes: CategoryCodes
) -> None:
    for row in range(first, stop):
        for lane in range(len(columns)):
            value = dense_cell(cells, row, columns[lane])
            codes.of_row[lane, row] = value if value == value else codes.n_codes[columns[lane]] - 1
