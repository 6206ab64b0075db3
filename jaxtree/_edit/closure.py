"""The set of items with the greatest total, among those that are closed under some pairs.

It is the source's side of a minimum cut (Picard's reduction): the source feeds the positive items,
the negative ones feed the sink, and a pair carries any amount from its lower item to its higher.
"""

import numpy as np
from jaxtyping import Bool, Float64, Int
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

# SciPy's capacities have 32 bits, which must also hold the sum of an edge's two directions.
MOST_FLOW = 2**29


def best_upper_set(
    amount: Float64[np.ndarray, "items"],
    low: Int[np.ndarray, "pairs"],
    high: Int[np.ndarray, "pairs"],
) -> Bool[np.ndarray, "items"]:
    """It has the higher item of a pair wherever it has the lower, and may be empty.

    No two pairs have the same items. In each connected part, the amounts' sizes add up to at
    most 1. The first flow loses under one unit for each item, so a second, finer one follows.
    """
    n_items, items = len(amount), np.arange(len(amount))
    source, sink = n_items, n_items + 1
    tails = np.concatenate([low, high, np.full(n_items, source), items]).astype(np.int32)
    heads = np.concatenate([high, low, items, np.full(n_items, sink)]).astype(np.int32)
    room = np.concatenate([np.repeat([np.inf, 0], len(low)), amount.clip(0), (-amount).clip(0)])
    shape = (n_items + 2,) * 2
    for units in (MOST_FLOW, MOST_FLOW**2 / 2 ** n_items.bit_length()):
        capacity = np.minimum(room * units, MOST_FLOW).astype(np.int32)
        network = sparse.csr_matrix((capacity, (tails, heads)), shape)
        flow = sparse.csr_array(maximum_flow(network, source, sink).flow)[tails, heads]
        room -= flow / units
    has_room = room * units >= 1
    residual = sparse.csr_array(
        (room[has_room].clip(0, 1), (tails[has_room], heads[has_room])), shape
    )
    reached = breadth_first_order(residual, source, return_predecessors=False)
    return np.isin(items, reached)
