"""A forest's predictions for a whole table: the mean of its trees' values, added in their order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import Any, Unpack

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._data.dataset import Matrix
from jaxtree._data.jax_arrays import to_host
from jaxtree._forest.forest import Forest, Member
from jaxtree._forest.packing import leaf_values
from jaxtree._kernels.devices import thread_count
from jaxtree._kernels.native import aligned_matrix, core, is_built
from jaxtree._predict import batch
from jaxtree._predict.memo import per_tree
from jaxtree._predict.placement import Placement

# Fewer walks than this take less time than counting the cores.
SHARED_WALKS = 1 << 13
# Values from here on are added at this scale, so that their sum stays finite.
HUGE_VALUE = 2.0**990
HUGE_SCALE = 2.0**-32


def mean_values(
    forest: Forest, matrix: Matrix, **placement: Unpack[Placement]
) -> Float64[np.ndarray, "rows outputs classes"]:
    total, n_trees = np.zeros((len(matrix), *forest.value_shape)), len(forest.members)
    if is_built() or placement.get("backend") != "jax":
        threads = (
            thread_count(placement.get("n_jobs")) if len(matrix) * n_trees > SHARED_WALKS else 1
        )
        _native_forest(forest).add_values(aligned_matrix(to_host(matrix)), None, total, threads)
    else:
        for tree in forest.trees():
            total += batch.values(tree, matrix, **placement) * summing_scale(forest)
    total /= n_trees * summing_scale(forest)
    return total


def out_of_bag_values(
    forest: Forest, matrix: Matrix, **placement: Unpack[Placement]
) -> Float64[np.ndarray, "rows outputs classes"]:
    """The mean over the trees whose samples lack the row; NaN if there are none."""
    matrix, threads = aligned_matrix(to_host(matrix)), thread_count(placement.get("n_jobs"))
    total, n_trees = np.zeros((len(matrix), *forest.value_shape)), np.zeros(len(matrix), np.int32)

    def left_out(member: Member) -> Int[np.ndarray, "some"]:
        return np.flatnonzero(member.counts() == 0)

    with ThreadPoolExecutor(threads, "jaxtree") as pool:
        for first in range(0, len(forest.members), threads):
            members = forest.members[first : first + threads]
            for index, rows in enumerate(pool.map(left_out, members), first):
                n_trees[rows] += 1
                if is_built():
                    native = _native(forest, forest.members[index : index + 1])
                    native.add_values(matrix, rows, total, threads)
                elif len(rows):
                    values = batch.values(
                        forest.tree(index), matrix.take(rows, axis=0), **placement
                    )
                    total[rows] += values * summing_scale(forest)
    return total / (np.where(n_trees > 0, n_trees, np.nan) * summing_scale(forest))[:, None, None]


@per_tree
def summing_scale(forest: Forest) -> float:
    """A power of two for the values, which changes no digit of their mean."""
    if forest._classes is not None:
        return 1.0
    largest = max(np.abs(member.packed.raw_value).max() for member in forest.members)
    return HUGE_SCALE if float(largest) >= HUGE_VALUE else 1.0


@per_tree
def _native_forest(forest: Forest) -> Any:
    return _native(forest, forest.members)


def _native(forest: Forest, members: Sequence[Member]) -> Any:
    """The core's copy of these trees, which it has checked."""
    has_classes, scale = forest._classes is not None, summing_scale(forest)
    trees = ((each.packed, leaf_values(each.packed, has_classes) * scale) for each in members)
    n_nodes = sum(len(each.packed.feature) for each in members)
    return core().Forest(trees, len(forest._schema.columns), prod(forest.value_shape), n_nodes)
