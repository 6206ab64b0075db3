"""Drawing the columns for `max_features`, by hashes that no order of work can change."""

from typing import Annotated

import numpy as np

from jaxtree._typing import Host


def mix(state: Host, salt: Host) -> Host:
    """SplitMix64's step and output function."""
    bits = state + (salt.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def column_order(
    path: Annotated[Host, "nodes"], n_columns: int
) -> Annotated[Host, "columns nodes"]:
    """Each column's lot at each node; the lowest are drawn first."""
    # The complement keeps these hashes apart from those of the node's children.
    return mix(~path, np.arange(n_columns)[:, None])


def first_drawn(order: Annotated[Host, "columns nodes"], count: int) -> Host:
    return order <= np.partition(order, count - 1, axis=0)[count - 1]
