"""Scoring all bin edges, and finding the bins that could hold the best cut."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxtree._grow.candidates import Query, for_columns
from jaxtree._grow.criteria import Criterion
from jaxtree._grow.cuts import Limits, bin_bounds, cut_scores
from jaxtree._grow.histograms import Histograms, batch_slots
from jaxtree._grow.nodes import join, select
from jaxtree._grow.worker import Worker
from jaxtree._kernels.ops import Ops
from jaxtree._typing import Array, Host


class OpenBins(NamedTuple):
    """Bins whose reach ties with the best edge of their node, or beats it."""

    node: Annotated[Array, "open"]
    block: Annotated[Array, "open"]
    # The column within the block.
    lane: Annotated[Array, "open"]
    bin: Annotated[Array, "open"]
    # The bound; for a bin of one value, the score of its edge.
    reach: Annotated[Array, "open"]
    left: Annotated[Array, "stats open"]
    inside: Annotated[Array, "stats open"]
    missing: Annotated[Array, "stats open"]


class Batch(NamedTuple):
    """Nodes whose edges are scored in one call; each array ends in (nodes, 1 or width, 1)."""

    total: Array
    limits: Limits
    span: Array | None
    wanted: Array


def open_floor(criterion: Criterion, incumbent: Array, tie_scale: Array) -> Array:
    """The least reach that can matter: columns tie with the best, and cuts with their column."""
    floor = incumbent
    # A third tie covers the rounding between one kernel's score and another's.
    for _ in range(3):
        floor = criterion.tie_floor(floor, tie_scale)
    return incumbent.__array_namespace__().where(incumbent > -np.inf, floor, -np.finfo(float).max)


def score_edges(
    worker: Worker,
    criterion: Criterion,
    query: Query,
    histograms: Histograms,
    wanted: Annotated[Host, "columns nodes"],
    directions: Host | None,
) -> tuple[Annotated[Host, "nodes"], OpenBins]:
    """Each node's best edge in this worker's columns, and the bins that are open against it."""
    ops, n_nodes = worker.ops, len(query.size)
    slots = batch_slots(worker, criterion.layout, n_nodes)

    def task(job: tuple[int, int]) -> tuple[Host, OpenBins]:
        block, first = job
        columns, real = worker.blocks[block]
        places = first + np.arange(slots)
        nodes = np.minimum(places, n_nodes - 1)
        part = select(query, nodes)
        limits = for_columns(part.limits, directions, columns[:, None])
        chosen = wanted[columns][:, nodes] & real[:, None] & (places < n_nodes)
        batch = Batch(part.total[:, None], limits, part.frame.span, chosen)
        batch = jax.tree.map(lambda array: np.atleast_2d(array).swapaxes(-1, -2)[..., None], batch)
        single = worker.bins[block].single
        arrays = (histograms[block], nodes, None if single.all() else single, batch, part.tie_scale)
        best, reach, is_open, count = ops.run(
            _edges, *arrays, criterion=criterion, has_missing=worker.has_missing
        )
        best, count = ops.fetch((best, count))
        size = ops.capacity(int(count))
        listed = ops.fetch(ops.run(_list_open, histograms[block], nodes, reach, is_open, size=size))
        return best, select(listed, slice(count))._replace(block=np.full(count, block))

    jobs = [(b, first) for b in range(len(worker.blocks)) for first in range(0, n_nodes, slots)]
    best, listed = zip(*ops.map(task, jobs), strict=True)
    return np.reshape(best, (len(worker.blocks), -1)).max(0)[:n_nodes], join(listed)


def _edges(
    ops: Ops,
    histograms: Array,
    nodes: Annotated[Array, "nodes"],
    single: Annotated[Array, "width bins"] | None,
    batch: Batch,
    tie_scale: Annotated[Array, "nodes"],
    criterion: Criterion,
    has_missing: bool,
) -> tuple[Array, Array, Array, Array]:
    """`single` is None where every bin holds one value."""
    arrays = ops.take(histograms, nodes), single, batch
    edge, reach = ops.fuse(_edges_and_bounds, (criterion, has_missing), arrays)
    best, reach = edge.max((1, 2)), edge if reach is None else reach
    is_open = reach >= open_floor(criterion, best, tie_scale)[:, None, None]
    return best, reach, is_open, ops.xp.count_nonzero(is_open)


def _edges_and_bounds(
    static: tuple[Criterion, bool],
    arrays: tuple[Annotated[Array, "nodes stats width bins"], Array | None, Batch],
) -> tuple[Annotated[Array, "nodes width bins"], Annotated[Array, "nodes width bins"] | None]:
    """The score of each bin's upper edge, and the bin's reach."""
    (criterion, has_missing), (histograms, single, batch) = static, arrays
    layout, running = criterion.layout, jnp.moveaxis(histograms, 1, 0)
    # The missing values' bin stays in as an empty one, since whole rows vectorise best.
    before = jnp.concatenate([running[..., :1], running[..., :-1]], -1)
    missing = running[..., :1] if has_missing else None
    left, through = (side if missing is None else side - missing for side in (before, running))
    used = batch.wanted & (layout.weight(through) > layout.weight(left))
    edge = cut_scores(criterion, through, batch.total, missing, batch.limits)[0]
    edge = jnp.where(used, edge, -jnp.inf)
    if single is None:
        return edge, None
    bound = bin_bounds(criterion, left, through, batch.total, missing, batch.limits, batch.span)
    return edge, jnp.where(used & ~single, jnp.maximum(edge, bound), edge)


def _list_open(
    ops: Ops, histograms: Array, nodes: Array, reach: Array, is_open: Array, size: int
) -> OpenBins:
    cell = ops.xp.minimum(ops.compact(is_open.ravel(), size), is_open.size - 1)
    node, lane, bin_ = ops.xp.unravel_index(cell, reach.shape)
    node = nodes[node]
    missing, before, after = (histograms[node, :, lane, at].T for at in (0 * bin_, bin_ - 1, bin_))
    return OpenBins(
        node, node, lane, bin_, reach.ravel()[cell], before - missing, after - before, missing
    )
