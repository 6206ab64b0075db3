"""A fitted tree as a pytree of arrays, for use inside JAX programs."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int32, Shaped

from jaxtree._data.dataset import Matrix
from jaxtree._data.sparse import SparseMatrix
from jaxtree._predict.batch import node_classes
from jaxtree._predict.blend import Forks, blend, forks
from jaxtree._predict.coding import ADVICE, Coding, coding_of
from jaxtree._predict.graph import capacity_for, graph, padded, records
from jaxtree._predict.narrowing import marked_depths, refuse_narrowed
from jaxtree._predict.raw import Codebook, codebook, first_opaque_column, raw_cells, with_codes
from jaxtree._predict.walk import Cells, Table, item, over_shards, walk
from jaxtree._predict.words import split
from jaxtree._schema import Schema
from jaxtree._tree import C45_EPSILON, Tree

# A categorical split takes a few slots for each category that it saw. Room for them grows in steps
# this large, so that refits seldom change a shape.
CATEGORY_ROOM = 4
# With `max_nodes`, a tree gets the room that any of its size could need, up to this: 2.5 MB.
SHARED_ROOM = 1 << 16
# Slots are 32-bit, and a tree this large would fill tens of gigabytes.
MAX_CAPACITY = 1 << 28
WIDTHS = (1, 2)


@dataclass(frozen=True, repr=False)
class Overflow:
    max_nodes: int

    def __repr__(self) -> str:
        """JAX prints this when it refuses to stack two trees."""
        return f"<more categories than fit. Give every tree to_jax(max_nodes={self.max_nodes})>"


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows for a `JaxTree`, made by `model.encode`. Slice or shard them by `jax.tree.map`."""

    cells: Cells
    _coding: Coding = field(repr=False, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class JaxTree:
    """Made by `model.to_jax()`. `X` is numbers of shape (..., n_features), or `model.encode(X)`."""

    # For numbers of one word, and of two.
    _tables: tuple[Table, ...]
    # Likewise; None unless raw arrays have categories to look up.
    _codebooks: tuple[Codebook, ...] | None
    # None unless missing values blend.
    _forks: Forks | None
    _node: Int32[jax.Array, "slots"]
    _value: Float[jax.Array, "nodes outputs classes"]
    # A class index or a mean.
    _prediction: Shaped[jax.Array, "nodes outputs"]

    _n_features: int = field(metadata={"static": True})
    # By output; empty for regression.
    _n_classes: tuple[int, ...] = field(metadata={"static": True})
    # A column that only `encode` can supply, if any.
    _opaque_column: str | None = field(metadata={"static": True})
    _coding: Coding = field(metadata={"static": True})
    # None unless the categories took more room than `max_nodes` gave them.
    _overflow: Overflow | None = field(default=None, metadata={"static": True})

    def apply(self, X: Any) -> Int32[jax.Array, "..."]:
        """The node where each row stops, numbered as in `model.tree_`."""
        return self._by_row(_apply, X)

    def predict(self, X: Any) -> Shaped[jax.Array, "..."]:
        """Indices into `model.classes_`, or values. Several outputs add a last axis."""
        result = self._by_row(_predict, X)
        return result[..., 0] if result.shape[-1] == 1 else result

    def predict_proba(
        self, X: Any
    ) -> Float[jax.Array, "... classes"] | list[Float[jax.Array, "... classes"]]:
        """Class shares, on a last axis. Several outputs give a list of such arrays."""
        if not self._n_classes:
            raise TypeError("A regression tree has no class shares; call predict instead.")
        values = self._by_row(_values, X)
        shares = [values[..., output, :n] for output, n in enumerate(self._n_classes)]
        return shares[0] if len(shares) == 1 else shares

    def __repr__(self) -> str:
        return f"<JaxTree on {self._n_features} features>"

    def _by_row(self, function: Callable[..., jax.Array], X: Any) -> jax.Array:
        if self._node.ndim != 1:
            raise ValueError("This is a stack of trees; call it under jax.vmap or jax.lax.map.")
        is_raw = not isinstance(X, Encoded)
        if is_raw and self._opaque_column is not None:
            raise TypeError(
                f"Column {self._opaque_column!r} does not hold plain numbers, so an array cannot "
                "stand for it; pass model.encode(X) instead."
            )
        if is_raw and hasattr(X, "columns"):
            raise TypeError("A data frame's columns are matched by name; pass model.encode(X).")
        if not is_raw and X._coding != self._coding:
            raise ValueError(
                "These rows were encoded by a model with other categories than this tree's, or "
                f"with its columns in another order. {ADVICE}."
            )
        if is_raw:
            refuse_narrowed(X, self._tables)
        cells = raw_cells(X) if is_raw else X.cells
        if cells.shape[-2:-1] != (self._n_features,):
            raise ValueError(
                f"X must have shape (..., {self._n_features}), the features that the tree was "
                f"fitted on, but has shape {cells.shape[:-1]}."
            )
        return _call(function, is_raw, self, cells)


@jax.jit(static_argnums=(0, 1))
def _call(
    function: Callable[..., jax.Array], is_raw: bool, tree: JaxTree, cells: jax.Array
) -> jax.Array:
    return over_shards(partial(_map_rows, function, is_raw), tree, cells)


def _map_rows(
    function: Callable[..., jax.Array], is_raw: bool, tree: JaxTree, cells: jax.Array
) -> jax.Array:
    """Call a function of (tree, rows × features × words) under any leading axes."""
    if cells.ndim == 2:
        return _map_rows(function, is_raw, tree, cells[None])[0]
    if cells.ndim > 3:
        # Merging the axes instead would mix up their shardings.
        return jax.vmap(lambda rows: _map_rows(function, is_raw, tree, rows))(cells)
    if is_raw and tree._codebooks is not None:
        cells = with_codes(tree._codebooks[cells.shape[-1] - 1], cells)
    table = tree._tables[cells.shape[-1] - 1]
    return function(tree, table._replace(depth=table.depth.astype(np.uint32)), cells)


def _take(array: jax.Array, indices: jax.Array) -> jax.Array:
    return jax.vmap(item, (None, 0))(array, indices)


def _apply(tree: JaxTree, table: Table, cells: Cells) -> Int32[jax.Array, "rows"]:
    return _take(tree._node, walk(table, cells))


def _values(tree: JaxTree, table: Table, cells: Cells) -> Float[jax.Array, "rows outputs classes"]:
    if tree._forks is None:
        return _take(tree._value, _apply(tree, table, cells))
    return blend((table, tree._forks, tree._node, tree._value), cells)


def _predict(tree: JaxTree, table: Table, cells: Cells) -> Shaped[jax.Array, "rows outputs"]:
    if tree._forks is None:
        return _take(tree._prediction, _apply(tree, table, cells))
    shares = _values(tree, table, cells)
    return (shares >= shares.max(-1, keepdims=True) - C45_EPSILON).argmax(-1).astype(np.int32)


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
    depths = marked_depths(tree, plan.depth) if opaque is None else [np.uint32(plan.depth)] * 2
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


def encode(schema: Schema, matrix: Matrix) -> Encoded:
    """An encoded table in 32-bit words, which JAX keeps whole with x64 on or off."""
    if isinstance(matrix, SparseMatrix):
        matrix = matrix.dense()
    with jax.enable_x64(True):
        return Encoded(jnp.array(split(matrix)), coding_of(schema))


def _write_static_fields(static: tuple[Any, ...]) -> bytes:
    return json.dumps(static, default=astuple).encode()


def _read_tree_fields(text: bytes) -> tuple[Any, ...]:
    n_features, n_classes, opaque_column, coding, *rest = json.loads(text)
    overflow = Overflow(*rest[0]) if any(rest) else None
    return n_features, tuple(n_classes), opaque_column, Coding(*coding), overflow


def _read_encoded_fields(text: bytes) -> tuple[Coding]:
    (coding,) = json.loads(text)
    return (Coding(*coding),)


# These let `jax.export` serialise a function that takes a tree or encoded rows. Its files hold
# these names, and the arrays' order and shapes.
jax.export.register_pytree_node_serialization(
    JaxTree,
    serialized_name="jaxtree.JaxTree",
    serialize_auxdata=_write_static_fields,
    deserialize_auxdata=_read_tree_fields,
    from_children=lambda static, arrays: JaxTree(*arrays, *static),
)
jax.export.register_pytree_node_serialization(
    Encoded,
    serialized_name="jaxtree.Encoded",
    serialize_auxdata=_write_static_fields,
    deserialize_auxdata=_read_encoded_fields,
    from_children=lambda static, arrays: Encoded(*arrays, *static),
)
for _part in (Table, Codebook, Forks):
    jax.export.register_namedtuple_serialization(_part, serialized_name=f"jaxtree.{_part.__name__}")
