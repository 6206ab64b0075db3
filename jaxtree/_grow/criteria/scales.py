"""Choosing the fixed-point scales that turn rows into integers.

One scale for the whole tree would let an outlier erase the other targets, and a heavy row the
light ones. So a node keeps its parent's scale, which makes subtraction exact, only while its own
rows still fill a good part of it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._typing import Host

# A scale is kept while the targets' range and the heaviest weight stay above this share of its
# own: four bits lost at most, and next to no node of plain data is counted afresh.
KEEP_ABOVE = 1 / 16
# Fractional weights total under 2 ** WEIGHT_BITS, and weight × span under 2 ** SUM_BITS.
WEIGHT_BITS = 60
SUM_BITS = 61
# The first count of a root: weights of at most 1, times this, cannot overflow.
COARSE_UNIT = 2.0**30
# The largest power of two that a factor may be.
MAX_EXPONENT = 1023


class FixedPointScale(NamedTuple):
    """How a node's rows become integers. `unit`, `factor` and `span` are powers of two."""

    # q = weight · unit; 1 unless the weights are fractional.
    unit: Float64[Host, "nodes"]
    # z = (y - centre) · factor, and |z| <= span. Classes have no targets, and a span of 1.
    centre: Float64[Host, "targets nodes"]
    factor: Float64[Host, "nodes"]
    span: Float64[Host, "nodes"]
    # What it was made for: the largest |y - centre|, and the heaviest weight.
    extent: Float64[Host, "nodes"]
    heaviest: Float64[Host, "nodes"]


class NodeStats(NamedTuple):
    """What nodes' rows add up to. Fields that the layout has no use for are None."""

    total: Int[Host, "stats nodes"]
    # Rows by class, where weights hide them.
    counts: Int[Host, "sums nodes"] | None
    # For regression.
    lowest: Float64[Host, "outputs nodes"] | None
    highest: Float64[Host, "outputs nodes"] | None
    # For fractional weights.
    heaviest: Float64[Host, "nodes"] | None


def coarse_scale(criterion: Criterion, n_roots: int) -> FixedPointScale:
    """Scales for roots, which serve only to find better ones."""
    layout = criterion.layout
    return FixedPointScale(
        unit=np.full(n_roots, COARSE_UNIT if layout.fractional else 1.0),
        centre=np.zeros((0 if layout.n_classes else layout.n_outputs, n_roots)),
        factor=np.zeros(n_roots),
        span=np.ones(n_roots),
        extent=np.full(n_roots, np.inf),
        heaviest=np.full(n_roots, np.inf),
    )


def outgrown(criterion: Criterion, scale: FixedPointScale, stats: NodeStats) -> Bool[Host, "nodes"]:
    """The nodes that need a new scale."""
    stale = np.zeros(len(scale.extent), bool)
    if stats.heaviest is not None:
        stale |= stats.heaviest < scale.heaviest * KEEP_ABOVE
    if stats.lowest is not None:
        extent = _centre_and_extent(criterion, stats)[1]
        stale |= (extent > 0) & (extent < scale.extent * KEEP_ABOVE)
    return stale


def rescale(
    criterion: Criterion, old: FixedPointScale, stats: NodeStats, size: Int[Host, "nodes"]
) -> FixedPointScale:
    """Scales that fit nodes which were counted in `old`."""
    scale, weight = old, criterion.layout.weight(stats.total).astype(np.float64)
    if stats.heaviest is not None:
        # Each row was rounded by less than one.
        weight = np.minimum((weight + size) / old.unit, size * stats.heaviest)
        unit = _power(WEIGHT_BITS - np.frexp(weight)[1])
        scale = scale._replace(unit=unit, heaviest=stats.heaviest)
        weight = np.full(len(size), 2.0**WEIGHT_BITS - 2.0**10)
    if stats.lowest is None:
        return scale
    centre, extent = _centre_and_extent(criterion, stats)
    bits = SUM_BITS - np.frexp(weight)[1]
    factor = _power(bits - np.frexp(extent)[1])
    return scale._replace(centre=centre, factor=factor, span=_power(bits), extent=extent)


def _centre_and_extent(
    criterion: Criterion, stats: NodeStats
) -> tuple[Float64[Host, "outputs nodes"], Float64[Host, "nodes"]]:
    lowest, highest = stats.lowest, stats.highest
    assert lowest is not None and highest is not None
    if not criterion.centred:
        return np.zeros_like(lowest), highest.max(0)
    centre = lowest / 2 + highest / 2
    return centre, np.maximum(highest - centre, centre - lowest).max(0)


def _power(exponent: Int[Host, "nodes"]) -> Float64[Host, "nodes"]:
    return np.ldexp(1.0, np.minimum(exponent, MAX_EXPONENT))
