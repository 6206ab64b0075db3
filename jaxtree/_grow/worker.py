"""One device's share of a growth: a block of columns, for all rows."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.entries import Entries
from jaxtree._grow.problem import Problem, weightless_rows
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array, Host

# Blocks are padded to a multiple of this many columns, so that similar tables share kernels.
WIDTH_STEP = 4


class Block(NamedTuple):
    """Numeric columns that stages take together. The last repeats to fill the width."""

    columns: Annotated[Host, "width"]
    real: Annotated[Host, "width"]


class Bins(NamedTuple):
    """A block's bins. They decide speed, never the tree."""

    of_row: Annotated[Array, "rows width"]
    by_column: Annotated[Array, "rows width"]
    # Whether a bin holds just one value, and that value's key.
    single: Annotated[Host, "width bins"]
    key: Annotated[Host, "width bins"]


@dataclass(eq=False)
class Worker:
    """Column numbers are the worker's own; `span` says where they lie in the table."""

    ops: Ops
    span: slice
    matrix: Annotated[Array, "rows columns"]
    n_categories: Annotated[Host, "columns"]
    categorical: Annotated[Host, "columns"]
    has_missing: bool
    entries: Entries = field(init=False)
    bins: list[Bins] = field(default_factory=list)
    # Each categorical cell's place among all the categorical columns' codes.
    category_ids: Annotated[Array, "categorical rows"] | None = None
    # For C4.5's thresholds: each column's keys in order.
    sorted_keys: Annotated[Array, "columns rows"] | None = None
    blocks: list[Block] = field(init=False)

    def __post_init__(self) -> None:
        self.blocks = blocks_of(np.flatnonzero(~self.categorical), self.ops.sizes.columns)

    @property
    def n_columns(self) -> int:
        return len(self.categorical)

    @property
    def n_bins(self) -> int:
        return self.bins[0].single.shape[1]

    def start(self, problem: Problem) -> None:
        """List the rows of positive weight as the root's entries."""
        ops, absent = self.ops, weightless_rows(problem)
        y = ops.place(problem.y)
        row = ops.run(_list_rows, None if absent is None else ops.place(absent), size=len(y))
        fraction = ops.xp.ones(len(row)) if problem.blends else None
        weight = None if problem.weight is None else ops.place(problem.weight)
        self.entries = Entries(row, fraction, y, weight)


def blocks_of(columns: Annotated[Host, "columns"], most: int) -> list[Block]:
    """As few blocks of one width as hold the columns."""
    if not len(columns):
        return []
    width = -(-len(columns) // -(-len(columns) // most))
    if width > WIDTH_STEP // 2 and most >= WIDTH_STEP:
        width = -(-width // WIDTH_STEP) * WIDTH_STEP
    places = np.arange(-(-len(columns) // width) * width).reshape(-1, width)
    return [Block(columns.take(at, mode="clip"), at < len(columns)) for at in places]


def any_missing(ops: Ops, matrix: Annotated[Array, "rows columns"]) -> bool:
    step = max(1, 8 * ops.sizes.cells // max(matrix.shape[1], 1))
    pieces = [matrix] if ops.xp is not np else np.split(matrix, range(step, len(matrix), step))
    return any(ops.fetch(ops.map(lambda piece: ops.run(_any_nan, piece), pieces)))


def _any_nan(ops: Ops, values: Array) -> Array:
    return ops.xp.isnan(values).any()


def _list_rows(ops: Ops, absent: Annotated[Array, "rows"] | None, size: int) -> Array:
    if absent is None:
        return ops.xp.arange(size, dtype=np.int32)
    return ops.compact(~absent, size).astype(np.int32)
