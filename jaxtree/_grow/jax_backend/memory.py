"""Refusing a fit that a device cannot hold, before anything is allocated."""

import math
from typing import Any

import jax

from jaxtree._grow.jax_backend.capacities import MAX_ENTRIES, USUAL_WIDTH, with_row_count
from jaxtree._grow.jax_backend.growth import ShardGrowth
from jaxtree._grow.jax_backend.search import lanes_of
from jaxtree._kernels.devices import Device

# The temporaries of each program, in bytes for each of its items. `benchmarks.h100` and the tests
# hold the compiled programs to these.
PER_PLACED_BYTE = 8
PER_COUNTED_CELL = 16
PER_PAGE_STATISTIC = 128
PER_ROUTED_STATISTIC = 48
PER_SORTED_CELL = 96
PER_SCORED_STATISTIC = 96


class DeviceMemoryError(MemoryError):
    """It is the device that lacks the memory, and not the host."""


def held_bytes(growth: ShardGrowth) -> int:
    """What stays on the device from one call to the next."""
    capacities = growth.capacities
    state = growth.shard.cells, growth.targets, growth.entries, growth.workspace
    # Routed entries wait for their move, with a byte for the side and some padding.
    held = _bytes(state) + 2 * (_bytes(growth.entries) + growth.entries.row.shape[0])
    if growth.workspace is not None:
        large_nodes = capacities.entries // capacities.small
        depth, n_roots = growth.problem.options.max_depth, growth.n_roots
        if depth is not None and depth < 32 and not growth.problem.options.multiway:
            large_nodes = min(large_nodes, n_roots << depth)
        # A step and its parents, and one more step for each level that was taken in parts.
        steps = 2 + max(large_nodes // capacities.large_nodes, 1).bit_length() - 1
        nodes = min(large_nodes, capacities.large_nodes) + capacities.slots
        held += steps * nodes * capacities.node_bytes
    return held


def program_bytes(growth: ShardGrowth) -> int:
    """The most that one call takes beside that. One column of a root may be sorted whole."""
    capacities, shard, layout = growth.capacities, growth.shard, growth.problem.layout
    piece = shard.piece_rows * shard.cells.keys.shape[1] * shard.dtype.itemsize
    routed = max(capacities.long_runs.size, capacities.short_runs.size)
    needs = [PER_PLACED_BYTE * piece, PER_ROUTED_STATISTIC * routed * layout.width]
    if len(shard.numeric):
        lanes = lanes_of(growth, None)
        longest = capacities.sorting_one(shard.cells.keys.shape[0])
        cells = max(longest.size, lanes * capacities.sorting(lanes).size)
        scored = min(cells * layout.width, 2 * capacities.tuning.sorted_cells * USUAL_WIDTH)
        targets = 0 if layout.n_classes else PER_ROUTED_STATISTIC * cells * layout.n_outputs
        needs.append(PER_SORTED_CELL * cells + PER_SCORED_STATISTIC * scored + targets)
    if growth.workspace is not None:
        added = layout.n_outputs if layout.n_classes else with_row_count(layout).width
        needs.append(PER_COUNTED_CELL * capacities.counting.size * capacities.columns * added)
        needs.append(PER_PAGE_STATISTIC * math.prod(growth.workspace.counts.shape[1:]))
    return max(needs)


def check_free(device: Device, needed: int) -> None:
    stats = device.memory_stats() or {}
    free = stats.get("bytes_limit", math.inf) - stats.get("bytes_in_use", 0)
    if needed > free:
        raise DeviceMemoryError(
            f"Fitting this table needs {needed / 2**30:.1f} GiB on {device}, which has "
            f"{free / 2**30:.1f} GiB free. Pass device='cpu' or a list of more devices, "
            "convert the table to float32, or fit on fewer rows or columns."
        )


def check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise ValueError(
            f"The trees that are grown together hold {count:,} rows, and the limit of the JAX "
            f"back end is {MAX_ENTRIES:,}. Fit on fewer rows, or with fewer folds."
        )


def _bytes(arrays: Any) -> int:
    return sum(math.prod(one.shape) * one.dtype.itemsize for one in jax.tree.leaves(arrays))
