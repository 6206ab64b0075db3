"""The per-row state of a growth, and how stages read it."""

from typing import Annotated, NamedTuple

import jax

from jaxtree._grow.nodes import T
from jaxtree._grow.statistics import Amounts, Frame, Layout
from jaxtree._kernels.ops import BEYOND, Ops
from jaxtree._typing import Array, Host


class Entries(NamedTuple):
    """Row numbers grouped by node, and what they index. Only C4.5 lists a row twice."""

    row: Annotated[Array, "entries"]
    # How much of the row the entry holds; None is all of it.
    fraction: Annotated[Array, "entries"] | None
    y: Annotated[Array, "rows outputs"]
    weight: Annotated[Array, "rows"] | None


class Runs(NamedTuple):
    """Stretches of entries, padded for a stage."""

    start: Annotated[Array, "runs"]
    length: Annotated[Array, "runs"]


def runs_for(ops: Ops, start: Host, length: Host) -> tuple[Runs, int]:
    """The runs, and the size that holds their entries."""
    return Runs(ops.pad(start, BEYOND), ops.pad(length)), ops.capacity(int(length.sum()))


def pad_all(ops: Ops, tables: T) -> T:
    return jax.tree.map(ops.pad, tables)


def repeat_all(ops: Ops, tables: T, length: Array, size: int) -> T:
    return jax.tree.map(lambda table: ops.repeat(table, length, size), tables)


def read_targets(
    ops: Ops, entries: Entries, position: Annotated[Array, "size"], row: Annotated[Array, "size"]
) -> tuple[Annotated[Array, "outputs size"], Annotated[Array, "size"] | None]:
    """The targets and weights of the entries at `position`, whose rows are `row`."""
    weight = None if entries.weight is None else ops.take(entries.weight, row)
    if entries.fraction is not None:
        fraction = ops.take(entries.fraction, position)
        weight = fraction if weight is None else weight * fraction
    return ops.take(entries.y, row).T, weight


def read_amounts(
    ops: Ops, layout: Layout, entries: Entries, position: Array, frame: Frame, length: Array
) -> tuple[Annotated[Array, "size"], Amounts]:
    """The entries' rows, and what they add in the frames of their runs."""
    row = ops.take(entries.row, position)
    y, weight = read_targets(ops, entries, position, row)
    return row, layout.amounts(y, weight, repeat_all(ops, frame, length, len(position)))
