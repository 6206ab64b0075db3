"""C4.5's fractional rows: a node's share of the entries that its parent could not route.

The share is copied out only when the node comes to be split, onto a stack, so memory stays
bounded however the rows multiply.
"""

from typing import Annotated

import numpy as np

from jaxtree._grow.entries import Runs, runs_for
from jaxtree._grow.measure import class_summary, measure
from jaxtree._grow.nodes import Nodes, Shared, Summary
from jaxtree._grow.problem import Problem
from jaxtree._grow.team import Team
from jaxtree._grow.tiles import cut_runs
from jaxtree._kernels.ops import Ops
from jaxtree._ragged import starts
from jaxtree._typing import Array, Host


def blend_summaries(own: Summary, missing: Summary, share: Annotated[Host, "nodes"]) -> Summary:
    """The summaries of nodes that also take a share, possibly 0, of their parent's missing."""
    takes = share > 0
    return class_summary(
        "entropy",
        own.n_rows + missing.n_rows * takes,
        own.raw + missing.raw * share,
        own.counts + missing.counts * takes,
    )


def copy_out(team: Team, problem: Problem, nodes: Nodes, top: int) -> tuple[Nodes, int]:
    """Give each node with a share its own entries from `top` on; return the new top too."""
    shared = nodes.shared
    if shared is None or not shared.size.any():
        return nodes, top
    moves = np.flatnonzero(shared.size)
    start, size = nodes.start.copy(), nodes.size + shared.size
    start[moves] = top + starts(size[moves])
    source, length, share = (
        np.stack(pair, 1)[moves].ravel()
        for pair in (
            (nodes.start, shared.start),
            (nodes.size, shared.size),
            (np.ones(len(size)), shared.share),
        )
    )
    for worker in team.workers:
        ops, done = worker.ops, top
        state = worker.entries.row, worker.entries.fraction
        while len(state[0]) < top + length.sum():
            state = ops.run(_double, state)
        for tile in cut_runs(ops, source, length, ops.sizes.rows):
            runs, capacity = runs_for(ops, tile.start, tile.length)
            target = runs_for(ops, np.array([done]), tile.length.sum(keepdims=True))[0]
            state = ops.update(_copy, state, runs, ops.pad(share[tile.runs]), target, size=capacity)
            done += int(tile.length.sum())
        worker.entries = worker.entries._replace(row=state[0], fraction=state[1])

    # The parent's frame still holds them, as they are a part of its entries.
    framing, total, _, _ = measure(team.workers[0], problem, start, size, nodes.framing)
    none = Shared(*(np.zeros_like(array) for array in shared))
    return nodes._replace(start=start, size=size, framing=framing, total=total, shared=none), done


def _double(ops: Ops, state: tuple[Array, Array]) -> tuple[Array, ...]:
    return tuple(ops.xp.pad(array, (0, len(array))) for array in state)


def _copy(
    ops: Ops, state: tuple[Array, Array], runs: Runs, share: Array, target: Runs, size: int
) -> tuple[Array, Array]:
    row, fraction = state
    rows = ops.take_runs(row, *runs, size)
    scaled = ops.take_runs(fraction, *runs, size) * ops.repeat(share, runs.length, size)
    return ops.put_runs(row, *target, rows), ops.put_runs(fraction, *target, scaled)
