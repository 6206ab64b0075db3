"""Starting a growth: the per-row state, the bins and the root."""

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow import many_classes
from jaxtree._grow.bins import bin_count, make_bins
from jaxtree._grow.draws import mix
from jaxtree._grow.frames import coarse_framing
from jaxtree._grow.frontier import Budget
from jaxtree._grow.measure import measure
from jaxtree._grow.nodes import NO_SLOT, Kin, Nodes, Shared
from jaxtree._grow.options import Options
from jaxtree._grow.problem import Problem, pose
from jaxtree._grow.tallies import number_categories
from jaxtree._grow.team import Team
from jaxtree._grow.thresholds import sort_columns
from jaxtree._grow.worker import Worker

# Up to this many rows, and two for each bin, sorting a node costs less than scoring its bins.
SMALL_NODE = 256
# A table with fewer rows than this would not repay its bins and their kernels.
MIN_BINNED_ROWS = 2000
# Wider than this, one node's histograms are not worth their memory, and every node is sorted.
MAX_HISTOGRAM_BYTES = 1 << 27
# Per step: values in the tables by (column, node), and statistics in the tallies.
STEP_CANDIDATES = 1 << 22
STEP_TALLIES = 1 << 25


def begin(team: Team, data: Dataset, options: Options) -> tuple[Problem, Nodes, Budget]:
    """The problem, its root, and the size of its steps."""
    has_missing = any(team.gather([worker.has_missing for worker in team.workers]))
    problem = pose(team.workers[0].ops, data, options, has_missing)
    n_bins = bin_count(problem.n_rows, problem.layout.width)
    budget = _budget(team, problem, n_bins)
    binned = budget.histograms > 0 and problem.n_rows >= max(MIN_BINNED_ROWS, budget.small)

    def prepare(worker: Worker) -> None:
        worker.start(problem)
        if worker.categorical.any():
            worker.category_ids = number_categories(worker)
        if binned:
            worker.bins = make_bins(worker, len(data.y), n_bins)
        if options.criterion == "c45":
            worker.sorted_keys = sort_columns(worker, problem.n_rows)

    team.each(prepare)
    zero, size = np.zeros(1, np.int64), np.full(1, problem.n_rows)
    measured = measure(team.workers[0], problem, zero, size, coarse_framing(problem.layout))
    drawn = options.max_features is not None and options.max_features < len(data.schema.columns)
    root = Nodes(
        zero,
        size,
        measured.framing,
        measured.total,
        measured.summary,
        number=zero,
        depth=zero,
        kin=Kin(zero + NO_SLOT, zero, zero) if binned else None,
        shared=Shared(zero, zero, np.zeros(1)) if problem.blends else None,
        path=mix(np.zeros(1, np.uint64), zero + options.seed) if drawn else None,
        priority=None if options.max_leaf_nodes is None else np.full(1, np.inf),
        bounds=None if options.monotonic is None else np.array([[-np.inf], [np.inf]]),
    )
    return problem, root, budget


def _budget(team: Team, problem: Problem, n_bins: int) -> Budget:
    """It must come out the same in every process."""
    layout, schema, sizes = problem.layout, problem.data.schema, team.workers[0].ops.sizes
    n_columns, n_categorical = len(schema.columns), int(schema.categorical.sum())
    columns = min(n_columns - n_categorical, -(-n_columns // len(team.devices)))
    node_bytes = columns * n_bins * layout.width * np.dtype(layout.dtype).itemsize
    histograms = 0
    small = min(SMALL_NODE, 2 * n_bins)
    if many_classes.suits(problem.criterion, problem.n_rows):
        # Its scan costs the same for any classes, while bins get dearer and their bounds looser.
        small = layout.n_classes**2 * SMALL_NODE // many_classes.FEW_CLASSES**2
    if problem.criterion.bounded and 0 < node_bytes <= MAX_HISTOGRAM_BYTES:
        histograms = max(2, sizes.histograms // node_bytes)
    # Steps of C4.5 are copied out, each level on top of the last.
    entries = problem.n_rows // 4 + sizes.rows if problem.blends else 1 << 40
    if n_categorical:
        entries = min(entries, max(STEP_TALLIES // (n_categorical * layout.width), 1))
    nodes = max(STEP_CANDIDATES // (n_columns + layout.width), 1)
    return Budget(small, histograms, nodes, entries)
