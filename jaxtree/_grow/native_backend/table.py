"""The table that growths on the native core share, and the sizes of their bins and steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt64

from jaxtree._data.dataset import Dataset
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.native_backend.steps import NativeBackend
from jaxtree._grow.shared.backend import Budget
from jaxtree._grow.shared.grown import Groupings, Grown, NodeRecords, SplitRecords
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Problem, Root, make_problem
from jaxtree._kernels.native import aligned, aligned_matrix, core
from jaxtree._typing import Host

# Up to this many rows, sorting a node costs less than counting and bounding its bins. Sorting is
# paid once for a whole subtree, so it pays sooner where the tree may grow deep.
SMALL_NODE = 128
SMALL_NODE_OF_DEEP_TREE = 512
DEEP_TREE = 20
# A table with fewer rows than this would not repay its bins.
MIN_BINNED_ROWS = 2000
# With more statistics than this, bins get too dear and their bounds too loose.
MAX_BINNED_WIDTH = 34
# As many as a byte can name. A bin costs a sum per statistic in every node, so a table with few
# rows for each gets fewer.
MAX_BINS = 256
FEW_BINS = 64
FEW_ROWS_PER_STATISTIC = 1 << 13
# One node's histograms may take this much.
MAX_HISTOGRAM_BYTES = 1 << 27
# For a step of the level loop. Per thread: about a core's share of the last cache.
HISTOGRAM_BYTES = 1 << 23
SORTED_CELLS = 1 << 22
# Values in the host's tables by node.
STEP_VALUES = 1 << 22
# For a batch of a forest's trees, per thread. A row may make a node, with so many values beside its
# statistics.
BATCH_VALUES = 1 << 21
NODE_VALUES = 6
MOST_ROOTS = 32
NO_LIMIT = 1 << 40


class Tuning(NamedTuple):
    """What decides the core's speed, and never the tree."""

    n_threads: int
    # The most that a column gets; 0 if every node is to be sorted.
    n_bins: int
    # Less work than so many nanoseconds does not repay waking a thread.
    least_task: float = 60_000
    # For `benchmarks.stages`.
    is_timed: bool = False


@dataclass(frozen=True, eq=False)
class NativeTable:
    """See `backend.BinnedTable` and `backend.GrowsTrees`."""

    problem: Problem
    tuning: Tuning
    native: Any

    def start(self, problem: Problem, roots: Sequence[Root]) -> NativeBackend:
        budget, roots = self._budget(problem), self._listed(roots)
        steps = core().Steps(self.native, problem, roots, budget.small)
        return NativeBackend(steps, problem, roots, budget)

    def roots_at_once(self, root: Root) -> int:
        values = int(self.problem.sizes([root])[0]) * (self.problem.layout.width + NODE_VALUES)
        return self.tuning.n_threads * min(max(BATCH_VALUES // values, 1), MOST_ROOTS)

    def grow_trees(
        self,
        roots: Sequence[Root],
        paths: UInt64[Host, "roots"],
        report: Callable[[int, int], None] | None,
    ) -> list[Grown]:
        small = self._small_node(self.problem)
        grown = self.native.grow_trees(self.problem, self._listed(roots), paths, small, report)
        return [self._as_records(fields) for fields in grown]

    def _listed(self, roots: Sequence[Root]) -> Sequence[Root]:
        """To the core, a root that lists no rows has them all, whatever they weigh."""
        data = self.problem.data
        if self.problem.n_rows == len(data.y):
            return roots
        weighed = np.flatnonzero(np.asarray(data.weight))
        return [root._replace(rows=weighed) if root.rows is None else root for root in roots]

    def _as_records(self, fields: dict[str, Host]) -> Grown:
        def by_node(name: str, *shape: int) -> Host:
            return np.moveaxis(fields[name].reshape(len(fields["parent"]), *shape), 0, -1)

        n_outputs, n_classes = self.problem.layout[:2]
        nodes = NodeRecords(
            parent=fields["parent"],
            n_rows=fields["n_rows"],
            weight=fields["weight"],
            impurity=fields["impurity"],
            raw=by_node("raw", n_outputs, max(n_classes, 1)),
            counts=by_node("counts", n_outputs, n_classes),
            bounds=by_node("bounds", 2) if len(fields["bounds"]) else None,
        )
        return Grown(
            nodes,
            SplitRecords(*(fields[name] for name in SplitRecords._fields)),
            Groupings(fields["category_node"], fields["category_code"], fields["category_branch"]),
        )

    def _small_node(self, problem: Problem) -> int:
        options, n_bins = problem.options, self.tuning.n_bins
        if not (n_bins and _can_bound(problem)):
            return NO_LIMIT
        is_deep = options.max_depth is None or options.max_depth >= DEEP_TREE
        return SMALL_NODE_OF_DEEP_TREE if is_deep and not options.max_features else SMALL_NODE

    def _budget(self, problem: Problem) -> Budget:
        options, matrix, threads = problem.options, problem.data.matrix, self.tuning.n_threads
        n_searched = options.max_features or matrix.shape[1]
        node_bytes = _histogram_bytes(problem, n_searched, max(self.tuning.n_bins, 1))
        large_nodes = max(HISTOGRAM_BYTES * threads // node_bytes, 2)

        is_sparse = isinstance(matrix, SparseMatrix)
        draws = options.max_features is not None or options.splitter == "random"
        entries = NO_LIMIT if is_sparse or draws else SORTED_CELLS * threads // n_searched
        if problem.blends:
            # Steps are copied out, each level on top of the last.
            entries = min(entries, problem.n_rows // 4 + (1 << 16))
        skips_zeros = is_sparse and not draws and options.criterion != "absolute_error"
        per_node = problem.layout.width + (1 if skips_zeros else matrix.shape[1])
        small_nodes = max(STEP_VALUES // per_node, 1)
        return Budget(self._small_node(problem), large_nodes, small_nodes, max(entries, 1))


@contextmanager
def open_native_table(
    data: Dataset, options: Options, rules: CutRules, roots: Sequence[Root], n_threads: int
) -> Iterator[NativeTable]:
    """Its threads live as long as the context."""
    data = replace(data, matrix=aligned_matrix(data.matrix))
    cells = data.matrix.data if isinstance(data.matrix, SparseMatrix) else data.matrix
    # The minimum of values with a NaN among them is NaN.
    has_missing = rules.missing_apart and bool(np.isnan(cells.min(initial=0)))
    problem = make_problem(data, options, rules, roots, has_missing)
    weight = None
    if problem.reads_weights:
        weight = np.ldexp(np.asarray(data.weight), problem.weight_shift)
    tuning = tune(problem, n_threads)
    native = core().Table(problem, data.matrix, aligned(np.asarray(data.y)), weight, tuning)
    with closing(native):
        yield NativeTable(problem, tuning, native)


def tune(problem: Problem, n_threads: int) -> Tuning:
    width, n_numeric = problem.layout.width, int((~problem.data.schema.categorical).sum())
    n_bins = FEW_BINS if problem.n_rows < FEW_ROWS_PER_STATISTIC * width else MAX_BINS
    suits = (
        _can_bound(problem)
        and not isinstance(problem.data.matrix, SparseMatrix)
        and problem.n_rows >= MIN_BINNED_ROWS
        and width <= MAX_BINNED_WIDTH
        and 0 < _histogram_bytes(problem, n_numeric, n_bins) <= MAX_HISTOGRAM_BYTES
    )
    return Tuning(n_threads, n_bins if suits else 0)


def _can_bound(problem: Problem) -> bool:
    options = problem.options
    return problem.criterion.bounded and not options.by_ratio and options.splitter != "random"


def _histogram_bytes(problem: Problem, n_columns: int, n_bins: int) -> int:
    return n_columns * n_bins * problem.layout.width * np.dtype(problem.layout.dtype).itemsize
