"""A fitted tree as a pytree of arrays, for use inside JAX programs."""

import json
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int32, Shaped

from jaxtree._predict.batch import node_classes
from jaxtree._predict.in_jax.blend import Forks, blend, forks
from jaxtree._predict.in_jax.coding import Coding, coding_of
from jaxtree._predict.in_jax.graph import capacity_for, graph, padded, records
from jaxtree._predict.in_jax.model import WIDTHS, JaxModel, write_static_fields
from jaxtree._predict.in_jax.narrowing import marked_depths
from jaxtree._predict.in_jax.raw import Codebook, codebook, first_opaque_column
from jaxtree._predict.in_jax.walk import Cells, Table, item, walk
from jaxtree._schema import Schema
from jaxtree._tree import C45_EPSILON, Tree

# A categorical split takes a few slots for each category that it saw. Room for them grows in steps
# this large, so that refits seldom change a shape.
CATEGORY_ROOM = 4
# With `max_nodes`, a tree gets the room that any of its size could need, up to this: 2.5 MB.
SHARED_ROOM = 1 << 16
# Slots are 32-bit, and a tree this large would fill tens of gigabytes.
MAX_CAPACITY = 1 << 28


@dataclass(frozen=True, repr=False)
class Overflow:
    max_nodes: int

    def __repr__(self) -> str:
        """JAX prints this when it refuses to stack two trees."""
        return f"<more categories than fit. Give every tree to_jax(max_nodes={self.max_nodes})>"


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class JaxTree(JaxModel):
    """Made by `model.to_jax()`. `X` is numbers of shape (..., n_features), or `model.encode(X)`."""

    _tables: tuple[Table, ...]
    _codebooks: tuple[Codebook, ...] | None
    # None unless missing values blend.
    _forks: Forks | None
    _node: Int32[jax.Array, "slots"]
    _value: Float[jax.Array, "nodes outputs classes"]
    # A class index or a mean.
    _prediction: Shaped[jax.Array, "nodes outputs"]

    _n_features: int = field(metadata={"static": True})
    _n_classes: tuple[int, ...] = field(metadata={"static": True})
    _opaque_column: str | None = field(metadata={"static": True})
    _coding: Coding = field(metadata={"static": True})
    # None unless the categories took more room than `max_nodes` gave them.
    _overflow: Overflow | None = field(default=None, metadata={"static": True})

    def __repr__(self) -> str:
        return f"<JaxTree on {self._n_features} features>"

    def _apply(self, table: Table, cells: Cells) -> Int32[jax.Array, "rows"]:
        return _take(self._node, walk(table, cells))

    def _values(self, table: Table, cells: Cells) -> Float[jax.Array, "rows outputs classes"]:
        if self._forks is None:
            return _take(self._value, self._apply(table, cells))
        return blend((table, self._forks, self._node, self._value), cells)

    def _predict(self, table: Table, cells: Cells) -> Shaped[jax.Array, "rows outputs"]:
        if self._forks is None:
            return _take(self._prediction, self._apply(table, cells))
        shares = self._values(table, cells)
        return (shares >= shares.max(-1, keepdims=True) - C45_EPSILON).argmax(-1).astype(np.int32)


def _take(array: jax.Array, indices: jax.Array) -> jax.Array:
    return jax.vmap(item, (None, 0))(array, indices)


def to_jax(tree: Tree, max_nodes: int | None = None) -> JaxTree:
    """The tree on JAX's default device, padded to `max_nodes` or else to a power of two."""
    schema, plan = tree._schema, graph(tree)
    nodes = _node_capacity(tree.node_count, max_nodes)
    room = _room(schema, nodes, is_shared=max_nodes is not None)
    slots = capacity_for(len(plan.node), room, CATEGORY_ROOM)
    overflows = max_nodes is not None and slots > room
    opaque = first_opaque_column(schema)
    looks_up = opaque is None and schema.n_categories.any()
    is_regression = tree._classes is None
    prediction = tree.value[..., 0] if is_regression else node_classes(tree).astype(np.int32)
    depths = marked_depths(schema, np.unique(tree.feature[~tree._is_leaf]), plan.depth)
    tables = tuple(Table(records(plan, n, slots), depths[n - 1]) for n in WIDTHS)
    return JaxTree(
        _tables=jax.device_put(tables),
        _codebooks=tuple(codebook(schema, n) for n in WIDTHS) if looks_up else None,
        _forks=jax.device_put(forks(tree, slots)) if tree._blends else None,
        _node=jax.device_put(padded(plan.node.astype(np.int32), slots)),
        _value=jax.device_put(padded(tree.value, nodes)),
        _prediction=jax.device_put(padded(prediction, nodes)),
        _n_features=tree.n_features,
        _n_classes=() if is_regression else tuple(tree.n_classes.tolist()),
        _opaque_column=opaque,
        _coding=coding_of(schema),
        _overflow=Overflow(-(-slots // CATEGORY_ROOM)) if overflows else None,
    )


def _room(schema: Schema, nodes: int, is_shared: bool) -> int:
    """The slots that every tree of this capacity on these columns gets."""
    if not schema.categorical.any():
        return nodes
    # A split's search has two slots for each run of codes; unseen ones add a run at either end.
    most = nodes + nodes // 2 * 2 * (int(schema.n_categories.max()) + 1)
    return max(nodes * CATEGORY_ROOM, min(most, SHARED_ROOM) if is_shared else 0)


def _node_capacity(node_count: int, max_nodes: int | None) -> int:
    if max_nodes is None:
        return capacity_for(node_count, 1, 2)
    if not isinstance(max_nodes, Integral) or not node_count <= max_nodes <= MAX_CAPACITY:
        raise ValueError(
            f"max_nodes must be an integer from {node_count}, the nodes of this tree, to "
            f"{MAX_CAPACITY:,}, but is {max_nodes!r}. A binary tree of k leaves has 2k - 1 nodes."
        )
    return int(max_nodes)


def _read_tree_fields(text: bytes) -> tuple[Any, ...]:
    n_features, n_classes, opaque_column, coding, *rest = json.loads(text)
    overflow = Overflow(*rest[0]) if any(rest) else None
    return n_features, tuple(n_classes), opaque_column, Coding(*coding), overflow


jax.export.register_pytree_node_serialization(
    JaxTree,
    serialized_name="jaxtree.JaxTree",
    serialize_auxdata=write_static_fields,
    deserialize_auxdata=_read_tree_fields,
    from_children=lambda static, arrays: JaxTree(*arrays, *static),
)
jax.export.register_namedtuple_serialization(Forks, serialized_name="jaxtree.Forks")
