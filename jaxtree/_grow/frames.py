"""Choosing the frames that turn rows into integers.

One scale for the whole tree would let an outlier erase the other targets, and a heavy row the
light ones. So a node keeps its parent's frame, which makes subtraction exact, only while its own
rows still fill a good part of it.
"""

from typing import Annotated, NamedTuple

import numpy as np

from jaxtree._grow.nodes import Framing
from jaxtree._grow.statistics import Frame, Layout
from jaxtree._typing import Host

# A frame is kept while the targets' range and the heaviest weight stay above this share of its
# own: four bits lost at most, and next to no node of plain data is counted afresh.
KEEP_ABOVE = 1 / 16
# Fractional weights total under 2 ** WEIGHT_BITS, and weight × span under 2 ** SUM_BITS.
WEIGHT_BITS = 60
SUM_BITS = 61
# The first count of the root: weights of at most 1, times this, cannot overflow.
COARSE_UNIT = 2.0**30
# The largest power of two that a scale may be.
MAX_EXPONENT = 1023


class Extremes(NamedTuple):
    """None where the layout has no use for them."""

    lowest: Annotated[Host, "outputs nodes"] | None
    highest: Annotated[Host, "outputs nodes"] | None
    heaviest: Annotated[Host, "nodes"] | None


def coarse_framing(layout: Layout) -> Framing:
    """A frame for the root that serves only to find a better one."""
    unit = np.full(1, COARSE_UNIT) if layout.weights == "fractional" else None
    frame = Frame(unit, None, None, None)
    if not layout.n_classes:
        frame = Frame(unit, np.zeros((layout.n_outputs, 1)), np.zeros(1), np.ones(1))
    return Framing(frame, np.full(1, np.inf), np.full(1, np.inf))


def outgrown(layout: Layout, framing: Framing, extremes: Extremes) -> Annotated[Host, "nodes"]:
    """The nodes that need a new frame."""
    stale = np.zeros(len(framing.extent), bool)
    if extremes.heaviest is not None:
        stale |= extremes.heaviest < framing.heaviest * KEEP_ABOVE
    if not layout.n_classes:
        extent = _centre_and_extent(layout, extremes)[1]
        stale |= (extent > 0) & (extent < framing.extent * KEEP_ABOVE)
    return stale


def reframe(layout: Layout, old: Framing, total: Host, size: Host, extremes: Extremes) -> Framing:
    """Frames that fit nodes which were counted in `old`."""
    weight = layout.weight(total).astype(np.float64)
    unit, heaviest = None, old.heaviest
    if extremes.heaviest is not None:
        heaviest = extremes.heaviest
        # Each row was rounded by less than one.
        weight = np.minimum((weight + size) / old.frame.unit, size * heaviest)
        unit = _power(WEIGHT_BITS - np.frexp(weight)[1])
        weight = np.full(len(size), 2.0**WEIGHT_BITS - 2.0**10)
    if layout.n_classes:
        return Framing(Frame(unit, None, None, None), old.extent, heaviest)
    centre, extent = _centre_and_extent(layout, extremes)
    bits = SUM_BITS - np.frexp(weight)[1]
    scale = _power(bits - np.frexp(extent)[1])
    return Framing(Frame(unit, centre, scale, _power(bits)), extent, heaviest)


def _centre_and_extent(layout: Layout, extremes: Extremes) -> tuple[Host, Host]:
    lowest, highest = extremes.lowest, extremes.highest
    assert lowest is not None and highest is not None
    if layout.poisson:
        return np.zeros_like(lowest), highest.max(0)
    centre = lowest / 2 + highest / 2
    return centre, np.maximum(highest - centre, centre - lowest).max(0)


def _power(exponent: Host) -> Host:
    return np.ldexp(1.0, np.minimum(exponent, MAX_EXPONENT))
