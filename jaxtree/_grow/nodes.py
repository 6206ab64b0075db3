"""What the host knows of the nodes that it is growing. Nodes lie on the last axis."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeVar

import jax
import numpy as np

from jaxtree._grow.statistics import Frame
from jaxtree._typing import Host

T = TypeVar("T")
NO_SLOT = -1


class Framing(NamedTuple):
    """A frame, with the range of targets and the heaviest weight that it was made for."""

    frame: Frame
    extent: Annotated[Host, "nodes"]
    heaviest: Annotated[Host, "nodes"]


class Summary(NamedTuple):
    """A node's rows in the user's units, as the tree keeps them."""

    n_rows: Annotated[Host, "nodes"]
    weight: Annotated[Host, "nodes"]
    impurity: Annotated[Host, "nodes"]
    pure: Annotated[Host, "nodes"]
    # Class weights or means, and rows by class.
    raw: Annotated[Host, "outputs classes nodes"]
    counts: Annotated[Host, "outputs classes nodes"]


class Shared(NamedTuple):
    """Under C4.5, the parent's entries with a missing value, of which the node has a share."""

    start: Annotated[Host, "nodes"]
    size: Annotated[Host, "nodes"]
    share: Annotated[Host, "nodes"]


class Kin(NamedTuple):
    """How to get a histogram by subtraction: the parent's slot, and the sibling's entries."""

    parent_slot: Annotated[Host, "nodes"]
    start: Annotated[Host, "nodes"]
    size: Annotated[Host, "nodes"]


class Nodes(NamedTuple):
    # The node's entries are `size` consecutive ones from `start`.
    start: Annotated[Host, "nodes"]
    size: Annotated[Host, "nodes"]
    framing: Framing
    total: Annotated[Host, "stats nodes"]
    summary: Summary
    # In order of creation.
    number: Annotated[Host, "nodes"]
    depth: Annotated[Host, "nodes"]
    # The rest serve one option each, and are None without it.
    kin: Kin | None = None
    shared: Shared | None = None
    # A hash of the branches that lead here, for `max_features`.
    path: Annotated[Host, "nodes"] | None = None
    # The least gain on the way here, for `max_leaf_nodes`.
    priority: Annotated[Host, "nodes"] | None = None
    # The lowest and highest value that monotonic constraints leave.
    bounds: Annotated[Host, "2 nodes"] | None = None


def select(table: T, index: Host | slice) -> T:
    """The given nodes of every array in a pytree."""
    if isinstance(index, slice):
        return jax.tree.map(lambda array: array[..., index], table)
    chosen = np.flatnonzero(index) if index.dtype == bool else index
    return jax.tree.map(lambda array: array.take(chosen, -1), table)


def join(tables: Sequence[T]) -> T:
    if len(tables) == 1:
        return tables[0]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays, -1), *tables)


def assign(table: T, index: Host, values: T) -> None:
    """Overwrite the given nodes of every array in a pytree."""
    for array, new in zip(jax.tree.leaves(table), jax.tree.leaves(values), strict=True):
        array[..., index] = new
