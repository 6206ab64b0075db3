"""C4.5's blending in JAX: a row with a missing value takes every branch, one after another."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Float, UInt32

from jaxtree._predict.in_jax.graph import node_slots, padded
from jaxtree._predict.in_jax.walk import (
    FEW_ROWS,
    Cells,
    Reader,
    Table,
    descend,
    item,
    map_rows,
    zero_for,
)
from jaxtree._predict.route import shares
from jaxtree._tree import BLEND, Tree

# The root's slot, which is nobody's child or sibling.
NONE = 0


class Forks(NamedTuple):
    """The order in which a blended row visits the children of a split.

    The largest subtree comes last, when its siblings are off the stack. Each waiting entry thus
    at least halves the nodes below it, and log2(nodes) entries serve a tree of any depth.
    """

    first_child: UInt32[np.ndarray | jax.Array, "slots"]
    next_sibling: UInt32[np.ndarray | jax.Array, "slots"]
    share: Float[np.ndarray | jax.Array, "slots"]


class Visit(NamedTuple):
    """A row's stack of children to visit, with their parents' weights, and its sum so far."""

    height: UInt32[jax.Array, ""]
    slots: UInt32[jax.Array, "stack"]
    weights: Float[jax.Array, "stack"]
    total: Float[jax.Array, "outputs classes"]


# The graph, its forks, each slot's node, and each node's value.
Tables = tuple[Table, Forks, jax.Array, jax.Array]


def forks(tree: Tree, capacity: int) -> Forks:
    size = np.ones(tree.node_count, np.intp)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(size, tree._parent[nodes], size[nodes])
    child = np.lexsort((size, tree._parent))[1:]
    child = child[tree._missing_branch[tree._parent[child]] == BLEND]
    slot, parent = node_slots(tree), tree._parent[child]
    is_first = np.diff(parent, prepend=-1) != 0

    first_child, next_sibling = np.full((2, capacity), NONE, np.uint32)
    first_child[slot[parent[is_first]]] = slot[child[is_first]]
    next_sibling[slot[child[:-1]]] = np.where(is_first[1:], NONE, slot[child[1:]])
    share = shares(tree)[np.concatenate(tree._levels)]
    return Forks(first_child, next_sibling, padded(share, capacity))


def blend(tables: Tables, cells: Cells) -> Float[jax.Array, "rows outputs classes"]:
    """The weighted sum of the values where each row's parts end."""
    # Rows in step all wait for the one with the most parts, so these tiles are small.
    return map_rows(_blend_row, tables, cells, FEW_ROWS)


def _blend_row(tables: Tables, read: Reader) -> Float[jax.Array, "outputs classes"]:
    table, forks, node, value = tables

    def visit_top(visit: Visit) -> Visit:
        top = visit.height - 1
        slot, above = item(visit.slots, top), item(visit.weights, top)
        visit = _push(visit._replace(height=top), item(forks.next_sibling, slot), above)
        weight = above * item(forks.share, slot)
        end = descend(table, read, slot)
        child = item(forks.first_child, end)
        part = jnp.where(child == NONE, weight, 0) * item(value, item(node, end))
        return _push(visit._replace(total=visit.total + part), child, weight)

    stack = (len(value).bit_length() + 1,)
    root = Visit(
        height=zero_for(read, np.uint32) + 1,
        slots=zero_for(read, np.uint32, stack),
        weights=zero_for(read, value.dtype, stack) + 1,
        total=zero_for(read, value.dtype, value.shape[1:]),
    )
    return lax.while_loop(lambda visit: visit.height > 0, visit_top, root).total


def _push(visit: Visit, slot: jax.Array, weight: jax.Array) -> Visit:
    on_top = np.arange(len(visit.slots), dtype=np.uint32) == visit.height
    return visit._replace(
        height=visit.height + (slot != NONE),
        slots=jnp.where(on_top, slot, visit.slots),
        weights=jnp.where(on_top, weight, visit.weights),
    )
