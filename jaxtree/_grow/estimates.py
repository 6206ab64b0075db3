"""Whether a GPU would repay compiling and sending a table. `make gpu` measures the constants."""

import math
from typing import NamedTuple

from jaxtree._grow.shared.problem import Job

# For one cell in one level, on one thread of the core: from the benchmarks' case A12.
CORE_CELL_SECONDS = 1.8e-9
# A drawn column costs about as much as so many others, on both: no sibling spares its counting.
DRAWN_COST = 6
# For the same cell on an H100, as `benchmarks.h100` estimates it.
GPU_CELL_SECONDS = 4e-11
# The host's planning, for any fit and for each leaf that it may have, as that measures it.
PLANNING_SECONDS = 0.1
PLANNING_LEAF_SECONDS = 2e-6
# From pageable memory over PCIe 5; not measured.
SENDING_BYTE_SECONDS = 1e-10
# A first fit's programs on one core. More cores leave time for the GPU to start.
COMPILING_SECONDS = 8.0


class Work(NamedTuple):
    """Of all the trees of a job."""

    # Counted once for each level.
    cells: float
    # At most. The host searches categories, so each such column counts them once more.
    leaves: float
    bytes: int


def work_of(job: Job) -> Work:
    matrix, options = job.data.matrix, job.options
    sizes = [len(matrix) if root.rows is None else len(root.rows) for root in job.roots]
    n_trees, size = job.n_trees or len(sizes), sum(sizes) / len(sizes)
    leaves = min(max(size / options.min_samples_leaf, 2), options.max_leaf_nodes or math.inf)
    levels = min(math.log2(leaves), options.max_depth or math.inf)
    columns = min(matrix.shape[1], DRAWN_COST * (options.max_features or math.inf))
    return Work(
        cells=n_trees * size * levels * columns,
        leaves=n_trees * 2**levels * (1 + int(job.data.schema.categorical.sum())),
        bytes=len(matrix) * matrix.shape[1] * matrix.dtype.itemsize,
    )


def gpu_saving(work: Work, n_threads: int) -> float:
    """The seconds that a GPU saves once its programs are compiled; negative if it loses."""
    planning = PLANNING_SECONDS + work.leaves * PLANNING_LEAF_SECONDS
    on_gpu = planning + work.bytes * SENDING_BYTE_SECONDS + work.cells * GPU_CELL_SECONDS
    return work.cells * CORE_CELL_SECONDS / n_threads - on_gpu
