"""Histograms of large nodes: count the smaller sibling and subtract for the larger.

They are cumulative over the bins, so a bin's entry is everything left of its upper edge.
"""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.entries import Entries, Runs, entries_in, pad_all, read_amounts, runs_for
from jaxtree._grow.nodes import NO_SLOT, Kin, select
from jaxtree._grow.statistics import Frame, Layout
from jaxtree._grow.tiles import Tile, cut_runs
from jaxtree._grow.worker import Worker
from jaxtree._kernels.ops import BEYOND, Ops
from jaxtree._typing import Array, Host

# One array per block of columns.
Histograms = list[Annotated[Array, "slots stats width bins"]]


class Plan(NamedTuple):
    """Slot i is node i's; the slots after those are for siblings that are not searched here."""

    n_slots: int
    # The stretches of entries to count, each in the frame of a node.
    slot: Annotated[Host, "counted"]
    start: Annotated[Host, "counted"]
    size: Annotated[Host, "counted"]
    frame_of: Annotated[Host, "counted"]
    # Rows: the slot to fill, the parent's slot and the sibling's.
    subtractions: Annotated[Host, "3 derived"]


def plan_histograms(start: Host, size: Host, kin: Kin) -> Plan:
    n_nodes = len(start)
    derived = np.flatnonzero(kin.parent_slot != NO_SLOT)
    counted = np.flatnonzero(kin.parent_slot == NO_SLOT)
    by_start = start.argsort()
    sibling = by_start.take(start[by_start].searchsorted(kin.start[derived]), mode="clip")
    absent = start[sibling] != kin.start[derived]
    extra = derived[absent]
    sibling[absent] = n_nodes + np.arange(len(extra))
    return Plan(
        n_nodes + len(extra),
        slot=np.concatenate([counted, sibling[absent]]),
        start=np.concatenate([start[counted], kin.start[extra]]),
        size=np.concatenate([size[counted], kin.size[extra]]),
        frame_of=np.concatenate([counted, extra]),
        subtractions=np.stack([derived, kin.parent_slot[derived], sibling]),
    )


def batch_slots(worker: Worker, layout: Layout, wanted: int) -> int:
    """How many nodes' histograms one call takes."""
    per_node = worker.n_bins * layout.width * len(worker.blocks[0].columns)
    most = 1 << max(worker.ops.sizes.edges // per_node, 1).bit_length() - 1
    return min(most, worker.ops.batch(wanted))


def count_histograms(
    worker: Worker, layout: Layout, plan: Plan, frame: Frame, parents: Histograms | None
) -> Histograms:
    if not worker.blocks:
        return []
    ops, width = worker.ops, len(worker.blocks[0].columns)
    shape = (ops.slots(plan.n_slots), layout.width, width, worker.n_bins)
    histograms = [ops.xp.zeros(shape, layout.dtype) for _ in worker.blocks]
    slots = batch_slots(worker, layout, len(plan.slot))

    def count(job: tuple[int, Tile]) -> None:
        block, tile = job
        runs, size = runs_for(ops, tile.start, tile.length)
        frames = pad_all(ops, select(frame, plan.frame_of[tile.runs]))
        arrays = (worker.bins[block].of_row, worker.entries, runs, frames)
        counts = ops.run(_count, *arrays, layout=layout, shape=(slots, worker.n_bins), size=size)
        slot = ops.pad(plan.slot[tile.runs], BEYOND, slots)[:slots]
        histograms[block] = ops.update(_add, histograms[block], slot, counts)

    def subtract(job: tuple[int, int]) -> None:
        assert parents is not None
        block, first = job
        which = ops.pad(plan.subtractions[:, first : first + slots], BEYOND, slots)[:, :slots]
        histograms[block] = ops.update(_subtract, histograms[block], parents[block], which)

    blocks = range(len(worker.blocks))
    rows = 1 << max(ops.sizes.cells // width, 1).bit_length() - 1
    tiles = cut_runs(ops, plan.start, plan.size, rows, slots)
    ops.map(count, [(block, tile) for block in blocks for tile in tiles])
    firsts = range(0, plan.subtractions.shape[1], slots)
    ops.map(subtract, [(block, first) for block in blocks for first in firsts])
    return histograms


def _count(
    ops: Ops,
    bins: Annotated[Array, "rows width"],
    entries: Entries,
    runs: Runs,
    frame: Frame,
    layout: Layout,
    shape: tuple[int, int],
    size: int,
) -> Annotated[Array, "slots stats width bins"]:
    picked = entries_in(ops, entries, runs, size)
    amounts = read_amounts(ops, layout, picked, frame, runs.length)
    slot, terms = ops.owners(runs.length, size), layout.terms(amounts)
    return ops.histogram(bins, picked.row, slot, terms, (*shape, layout.width), layout.dtype)


def _add(ops: Ops, histograms: Array, slot: Array, counts: Array) -> Array:
    return ops.accumulate(histograms, slot, counts)


def _subtract(ops: Ops, histograms: Array, parents: Array, which: Array) -> Array:
    slot, parent, sibling = which
    return ops.put(histograms, slot, ops.take(parents, parent) - ops.take(histograms, sibling))
