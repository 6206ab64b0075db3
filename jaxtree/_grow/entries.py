"""The per-row state of a growth, and how stages read it."""

from collections.abc import Callable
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


def pick_entries(entries: Entries, pick: Callable[[Array], Array]) -> Entries:
    """Those that `pick` takes from an array with an item per entry."""
    fraction = None if entries.fraction is None else pick(entries.fraction)
    return Entries(pick(entries.row), fraction, entries.y, entries.weight)


def entries_in(ops: Ops, entries: Entries, runs: Runs, size: int) -> Entries:
    return pick_entries(entries, lambda array: ops.take_runs(array, *runs, size))


def read_targets(
    ops: Ops, picked: Entries
) -> tuple[Annotated[Array, "outputs size"], Annotated[Array, "size"] | None]:
    """The entries' targets and weights."""
    weight = None if picked.weight is None else ops.take(picked.weight, picked.row)
    if picked.fraction is not None:
        weight = picked.fraction if weight is None else weight * picked.fraction
    return ops.take(picked.y, picked.row).T, weight


def read_amounts(ops: Ops, layout: Layout, picked: Entries, frame: Frame, length: Array) -> Amounts:
    """What the entries add, in the frames of their runs."""
    frame = repeat_all(ops, frame, length, len(picked.row))
    return layout.amounts(*read_targets(ops, picked), frame)
