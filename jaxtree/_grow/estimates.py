"""Whether a GPU would repay compiling and sending a table. `make gpu` measures the constants."""

import math
from typing import NamedTuple

from jaxtree._grow.jax_backend.opening import Job

# For one cell in one level, on one thread of the core: from the benchmarks' case A12.
CORE_CELL_SECONDS = 1.8e-9
# The rest are estimates, from `benchmarks.h100`. For the same cell on the device:
GPU_CELL_SECONDS = 3e-11
# The host's planning, for any fit and for each leaf.
PLANNING_SECONDS = 0.05
PLANNING_LEAF_SECONDS = 3e-6
SENDING_BYTE_SECONDS = 1e-10
# Starting the GPU, and compiling a first fit's programs on few cores.
COMPILING_SECONDS = 8.0


class Work(NamedTuple):
    """Of all the trees of a job."""

    # A row in a level is one visit. The core reads its drawn columns, and a device all of them.
    drawn_cells: float
    cells: float
    leaves: float
    bytes: int


def work_of(job: Job) -> Work:
    matrix, options = job.data.matrix, job.options
    sizes = [len(matrix) if root.rows is None else len(root.rows) for root in job.roots]
    n_trees, size = job.n_trees or len(sizes), max(sum(sizes) / len(sizes), 1)
    leaves = min(max(size / options.min_samples_leaf, 2), options.max_leaf_nodes or math.inf)
    levels = min(math.log2(leaves), options.max_depth or math.inf)
    visits, n_columns = n_trees * size * levels, matrix.shape[1]
    return Work(
        drawn_cells=visits * (options.max_features or n_columns),
        cells=visits * n_columns,
        leaves=n_trees * 2**levels,
        bytes=len(matrix) * n_columns * matrix.dtype.itemsize,
    )


def gpu_saving(work: Work, n_threads: int) -> float:
    """The seconds that a GPU saves once its programs are compiled; negative if it loses."""
    planning = PLANNING_SECONDS + work.leaves * PLANNING_LEAF_SECONDS
    on_gpu = planning + work.bytes * SENDING_BYTE_SECONDS + work.cells * GPU_CELL_SECONDS
    return work.drawn_cells * CORE_CELL_SECONDS / n_threads - on_gpu
