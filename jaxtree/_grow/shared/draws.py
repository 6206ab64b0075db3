"""Random draws, by hashes of a node's path that no order of work and no device can change."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64, Int, UInt64

from jaxtree._grow.shared.problem import Root
from jaxtree._typing import Host


def mix(state: UInt64[Host, "..."], salt: Int[Host, "..."]) -> UInt64[Host, "..."]:
    """SplitMix64's step and output function."""
    bits = state + (salt.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def root_paths(roots: Sequence[Root], default_seed: int) -> UInt64[Host, "roots"]:
    """Where the roots' hashes begin."""
    seeds = [default_seed if root.seed is None else root.seed for root in roots]
    return mix(np.zeros(len(roots), np.uint64), np.array(seeds))


def draw_keys(path: UInt64[Host, "..."], column: Int[Host, "..."]) -> UInt64[Host, "..."]:
    """A column's key at a node; the lowest are drawn first."""
    # The complement keeps these hashes apart from those of the node's children.
    return mix(~path, column)


def drawn_columns(
    path: UInt64[Host, "nodes"], n_columns: int, count: int
) -> Int[Host, "nodes drawn"]:
    """Each node's first so many columns, ascending."""
    draw_key = draw_keys(path[:, None], np.arange(n_columns))
    last = np.partition(draw_key, count - 1, axis=1)[:, count - 1 : count]
    # The hash is one to one, so no two keys are equal.
    return (np.flatnonzero(draw_key <= last) % n_columns).reshape(-1, count)


def uniform(draw_key: UInt64[Host, "..."], salt: Int[Host, "..."]) -> Float64[Host, "..."]:
    """A number from 0 up to 1, independent of the key's size."""
    return (mix(draw_key, salt) >> np.uint64(11)) * 2.0**-53
