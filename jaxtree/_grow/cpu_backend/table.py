"""The table that growths on the CPU share, and the sizes of their steps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.backend import Budget
from jaxtree._grow.cpu_backend.binning import MAX_BINS, make_bins, no_bins
from jaxtree._grow.cpu_backend.cells import as_cells
from jaxtree._grow.cpu_backend.codes import read_codes
from jaxtree._grow.cpu_backend.node_stats import read_targets
from jaxtree._grow.cpu_backend.state import TableArrays
from jaxtree._grow.cpu_backend.steps import CpuBackend
from jaxtree._grow.cpu_backend.workers import Workers, count_cells
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Problem, Root, pose
from jaxtree._kernels.loops import announced_compiling
from jaxtree._kernels.threads import thread_pool

# Up to this many rows, sorting a node costs less than counting and bounding its bins. Sorting is
# paid once for a whole subtree, so it pays sooner where the tree may grow deep.
SMALL_NODE = 128
SMALL_NODE_OF_DEEP_TREE = 512
DEEP_TREE = 20
# A table with fewer rows than this would not repay its bins.
MIN_BINNED_ROWS = 2000
# With more statistics than this, bins get too dear and their bounds too loose.
MAX_BINNED_WIDTH = 34
# A bin costs a sum per statistic in every node, so a table with few rows for each gets fewer.
FEW_BINS = 64
FEW_ROWS_PER_STATISTIC = 1 << 13
# One node's histograms may take this much.
MAX_HISTOGRAM_BYTES = 1 << 27
# Per step and thread: about a core's share of the last cache.
HISTOGRAM_BYTES = 1 << 23
SORTED_CELLS = 1 << 22
# Per step: values in the host's tables by node.
STEP_VALUES = 1 << 22
NO_LIMIT = 1 << 40


@dataclass(frozen=True, eq=False)
class CpuTable:
    """See `backend.BinnedTable`."""

    problem: Problem
    arrays: TableArrays
    workers: Workers

    def start(self, problem: Problem, roots: Sequence[Root]) -> CpuBackend:
        return CpuBackend(problem, self.arrays, self.workers, self._budget(problem), roots)

    def _budget(self, problem: Problem) -> Budget:
        options, layout, threads = problem.options, problem.layout, max(self.workers.count, 2)
        n_columns = len(problem.data.schema.columns)
        n_searched = options.max_features or max(len(self.arrays.numeric), 1)
        small, large_nodes = NO_LIMIT, 1
        if self.arrays.n_bins and _can_bound(problem):
            is_deep = options.max_depth is None or options.max_depth >= DEEP_TREE
            small = SMALL_NODE_OF_DEEP_TREE if is_deep and not options.max_features else SMALL_NODE
            small = small * min(self.arrays.n_bins * 4, MAX_BINS) // MAX_BINS
            node_bytes = _histogram_bytes(problem, n_searched, self.arrays.n_bins)
            large_nodes = max(HISTOGRAM_BYTES * threads // node_bytes, 2)

        is_sparse, draws = len(self.arrays.cells.indptr) > 0, options.draws
        keeps_order = not (is_sparse or draws)
        entries = SORTED_CELLS * threads // n_searched + 1 if keeps_order else NO_LIMIT
        if problem.blends:
            # Steps are copied out, each level on top of the last.
            entries = min(entries, problem.n_rows // 4 + (1 << 16))
        skips_zeros = is_sparse and not draws and options.criterion != "absolute_error"
        per_node = layout.width + (1 if skips_zeros else n_columns)
        return Budget(small, large_nodes, max(STEP_VALUES // per_node, 1), entries)


@contextmanager
def open_cpu_table(
    data: Dataset,
    options: Options,
    rules: CutRules,
    roots: Sequence[Root],
    n_threads: int,
    verbose: bool,
) -> Iterator[CpuTable]:
    """Its threads live as long as the context."""
    if not isinstance(data.matrix, SparseMatrix):
        data = replace(data, matrix=np.asarray(data.matrix))
    cells = as_cells(data.matrix)
    # The minimum of values with a NaN among them is NaN.
    has_missing = rules.missing_apart and any(np.isnan(own.min(initial=0)) for own in cells[:2])
    problem = pose(data, options, rules, roots, has_missing)
    n_entries = int(problem.sizes(roots).sum())
    cells_per_row = data.matrix.shape[1] * max(problem.layout.n_sums // 3, 1)
    compiled = count_cells(n_entries * cells_per_row)

    with (
        thread_pool(n_threads) as pool,
        announced_compiling() if verbose and compiled else nullcontext(),
    ):
        workers = Workers(pool, n_threads if compiled else 1, compiled, cells_per_row)
        numeric, bins = np.flatnonzero(~data.schema.categorical), no_bins()
        if n_bins := _bin_count(problem, len(numeric)):
            bins = make_bins(workers, data.matrix, cells, numeric, n_bins)
        arrays = TableArrays(
            cells=cells,
            numeric=numeric,
            bins=bins,
            n_bins=int(bins.grid.n_bins.max(initial=0)),
            codes=read_codes(workers, cells, data.schema, len(data.y)),
            targets=read_targets(problem),
        )
        yield CpuTable(problem, arrays, workers)


def _bin_count(problem: Problem, n_numeric: int) -> int:
    """The most bins that a column gets; 0 if every node is to be sorted."""
    width = problem.layout.width
    n_bins = FEW_BINS if problem.n_rows < FEW_ROWS_PER_STATISTIC * width else MAX_BINS
    suits = (
        _can_bound(problem)
        and not isinstance(problem.data.matrix, SparseMatrix)
        and problem.n_rows >= MIN_BINNED_ROWS
        and width <= MAX_BINNED_WIDTH
        and 0 < _histogram_bytes(problem, n_numeric, n_bins) <= MAX_HISTOGRAM_BYTES
    )
    return n_bins if suits else 0


def _can_bound(problem: Problem) -> bool:
    options = problem.options
    return problem.criterion.bounded and not options.by_ratio and options.splitter != "random"


def _histogram_bytes(problem: Problem, n_columns: int, n_bins: int) -> int:
    return n_columns * n_bins * problem.layout.width * np.dtype(problem.layout.dtype).itemsize
