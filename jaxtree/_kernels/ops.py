"""The primitives that the engine is written in.

A *stage* is a function of these primitives. The accelerator form compiles a stage whole, on
padded shapes. The CPU form runs it as it stands, on exact shapes, and compiles only the kernels
that it calls, on a few fixed shapes.

Work is laid out in *runs*: `length[i]` consecutive items belong to run i, on the last axis.
Padding belongs to a spare last run, whose results are dropped, so stages need no masks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import jax
import numpy as np

from jaxtree._typing import Array, Host

T = TypeVar("T")
R = TypeVar("R")
Reduction = Literal["add", "maximum", "minimum"]
# One addition per entry: which statistic, and how much (None is 1). Amounts with a leading axis
# go to that statistic and the ones after it.
Term = tuple[Array, Array | None]

# Where the spare run starts: reads from here are clipped and writes are dropped.
BEYOND = 1 << 60


@dataclass(frozen=True)
class Sizes:
    """How much work goes into one call. No size changes the tree."""

    # Rows to route or measure.
    rows: int
    # Cells to bin or count, to search for open bins, and to tally by category.
    cells: int
    open_cells: int
    tally: int
    # Cells to sort, and the most before a long node takes fewer columns at a time.
    sort: int
    long_sort: int
    # Statistics (cells × width) to score in a sorted scan.
    scan: int
    # Statistics (bins × width) to score at the edges.
    edges: int
    # Columns in a block.
    columns: int
    # Bytes of histograms in one step.
    histograms: int


@dataclass(frozen=True)
class Ops(ABC):
    """One form of the primitives. Both forms give identical results."""

    xp: ClassVar[ModuleType]
    device: jax.Device
    sizes: Sizes

    @contextmanager
    def scope(self) -> Iterator[None]:
        """The settings that stages assume. They hold for one thread."""
        with (
            jax.enable_x64(True),
            jax.default_device(self.device),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            # Empty sides divide by zero before they are masked.
            np.errstate(all="ignore"),
        ):
            yield

    # Called from the host.

    @abstractmethod
    def map(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Run independent tasks."""

    @abstractmethod
    def run(self, stage: Callable[..., R], *arrays: Any, **static: Any) -> R:
        """Call `stage(self, *arrays, **static)`."""

    @abstractmethod
    def update(self, stage: Callable[..., R], target: R, *arrays: Any, **static: Any) -> R:
        """As `run`, for a stage that returns its first argument changed in place."""

    @abstractmethod
    def fetch(self, arrays: T) -> T:
        """Bring a pytree to the host. Nothing else does."""

    @abstractmethod
    def place(self, array: Annotated[Array, "rows ..."]) -> Array:
        """Put per-row data where stages read it; rows of padding may follow."""

    @abstractmethod
    def capacity(self, count: int) -> int:
        """The length of an axis that holds `count` items."""

    @abstractmethod
    def pad(self, table: Annotated[Host, "... runs"], fill: float = 0, least: int = 0) -> Host:
        """Ready a table with a column per run for a stage."""

    @abstractmethod
    def slots(self, count: int) -> int:
        """The length of an axis that holds `count` nodes' histograms."""

    def by_column(self, matrix: Annotated[Array, "rows columns"]) -> Array:
        """The same matrix, laid out for reading one column at a time."""
        return matrix

    def share(self, count: int, most: int) -> int:
        """How many of `count` items a task should take, if it can take `most`."""
        return most

    def batch(self, count: int) -> int:
        """How many of `count` nodes' histograms a kernel would best take at once."""
        return self.slots(count)

    # Called from stages.

    def positions(
        self, start: Annotated[Array, "runs"], length: Annotated[Array, "runs"], size: int
    ) -> Annotated[Array, "size"]:
        """`start[i], start[i] + 1, ...` for each run."""
        return self.repeat(start - length.cumsum() + length, length, size) + self.xp.arange(size)

    def owners(self, length: Annotated[Array, "runs"], size: int) -> Annotated[Array, "size"]:
        """The run of each item."""
        return self.repeat(self.xp.arange(len(length)), length, size)

    def take_runs(
        self, array: Array, start: Annotated[Array, "runs"], length: Array, size: int
    ) -> Annotated[Array, "size"]:
        """`array[start[i]:][:length[i]]` for each run, end to end."""
        return self.take(array, self.positions(start, length, size))

    def put_runs(
        self, array: Array, start: Annotated[Array, "runs"], length: Array, values: Array
    ) -> Array:
        """The reverse of `take_runs`, in place."""
        return self.put(array, self.positions(start, length, len(values)), values)

    def take_slab(
        self, matrix: Annotated[Array, "rows columns"], first: Array, size: int, columns: Array
    ) -> Annotated[Array, "size width"]:
        """`take_block` of the rows from `first` on; the matrix's last row repeats to fill it."""
        rows = self.xp.minimum(first + self.xp.arange(size), len(matrix) - 1)
        return self.take_block(matrix, rows, columns)

    def put_slab(self, matrix: Array, first: Array, values: Annotated[Array, "size _"]) -> Array:
        """Overwrite the rows from `first` on, as far as there are any, in place."""
        return self.put(matrix, first + self.xp.arange(len(values)), values)

    @abstractmethod
    def repeat(
        self, table: Annotated[Array, "... runs"], length: Annotated[Array, "runs"], size: int
    ) -> Annotated[Array, "... size"]:
        """Each run's value, for each of its items."""

    @abstractmethod
    def reduce_runs(
        self, how: Reduction, values: Annotated[Array, "... size"], length: Annotated[Array, "runs"]
    ) -> Annotated[Array, "... runs"]:
        """Reduce each run. None but the spare ones may be empty."""

    @abstractmethod
    def first_in_runs(
        self, mask: Annotated[Array, "columns size"], length: Annotated[Array, "runs"]
    ) -> Annotated[Array, "columns runs"]:
        """The first marked item of each run; some valid index where none is."""

    @abstractmethod
    def take(self, array: Array, index: Array, axis: int = 0) -> Array:
        """Gather along an axis."""

    @abstractmethod
    def take_cells(
        self, matrix: Annotated[Array, "rows columns"], rows: Array, columns: Array
    ) -> Array:
        """`matrix[rows, columns]`."""

    @abstractmethod
    def take_block(
        self,
        matrix: Annotated[Array, "rows columns"],
        rows: Annotated[Array, "size"],
        columns: Annotated[Array, "width"],
    ) -> Annotated[Array, "size width"]:
        """The given columns, which never descend, of the given rows."""

    @abstractmethod
    def put(self, array: Array, index: Array, values: Array) -> Array:
        """`array[index] = values`, in place."""

    @abstractmethod
    def accumulate(self, array: Array, index: Array, values: Array) -> Array:
        """`array[index] += values` in place, for distinct indices; safe among tasks."""

    @abstractmethod
    def segment_sum(
        self, index: Annotated[Array, "size"], amount: Annotated[Array, "size"] | None, count: int
    ) -> Annotated[Array, "count"]:
        """Sum integers by index, as int64. An amount of None counts."""

    @abstractmethod
    def histogram(
        self,
        bins: Annotated[Array, "rows columns"],
        rows: Annotated[Array, "size"],
        slot: Annotated[Array, "size"],
        terms: Sequence[Term],
        shape: tuple[int, int, int],
        dtype: type,
    ) -> Annotated[Array, "slots stats columns bins"]:
        """Add the rows' terms by slot, bin and column, cumulatively over the bins."""

    @abstractmethod
    def compact(self, mask: Annotated[Array, "items"], size: int) -> Annotated[Array, "size"]:
        """The indices of the marked items; padding is BEYOND."""

    @abstractmethod
    def sort_runs(
        self, keys: Annotated[Array, "columns size"], length: Annotated[Array, "runs"]
    ) -> tuple[Annotated[Array, "columns size"], Annotated[Array, "columns size"]]:
        """The stable order within each run, and which sorted items end a stretch of equal keys."""

    @abstractmethod
    def partition(
        self, branch: Annotated[Array, "size"], length: Array, first: Array, count: int
    ) -> tuple[Annotated[Array, "size"], Annotated[Array, "count"]]:
        """The stable order by branch, padding last, and how many items each (run, branch) has.

        Run i has at least two branches, and their counts begin at `first[i]`.
        """

    @abstractmethod
    def distinct(
        self, ids: Annotated[Array, "size"], bound: int
    ) -> tuple[Array, Annotated[Array, "size"]]:
        """The distinct ids, all below `bound`, sorted and padded with BEYOND; each id's place."""

    @abstractmethod
    def search(self, known: Annotated[Array, "n"], ids: Array) -> Array:
        """How many of the sorted `known` lie below each id."""

    def look_up(
        self, known: Annotated[Array, "n"], values: Annotated[Array, "n"], ids: Array
    ) -> Array:
        """The value of each id, which is among the sorted `known`."""
        return self.take(values, self.search(known, ids))

    @abstractmethod
    def in_chunks(
        self, step: Callable[[T, Any], tuple[T, R]], carry: T, arrays: Any, size: int, chunk: int
    ) -> R:
        """Thread `carry` through `step`, over pieces of the last axis of a pytree.

        `chunk`, a power of two, is the longest piece.
        """

    def fuse(
        self, formula: Callable[[Any, T], R], static: Hashable, arrays: T, chunk: int | None = None
    ) -> R:
        """`formula(static, arrays)` as one kernel.

        With a `chunk`, the formula is elementwise on a last axis of any length up to that.
        """
        return formula(static, arrays)
