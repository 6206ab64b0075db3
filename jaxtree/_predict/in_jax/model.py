"""What a tree and a forest share as pytrees: taking raw or encoded rows of any shape."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int32, Shaped

from jaxtree._data.dataset import Matrix
from jaxtree._data.sparse import SparseMatrix
from jaxtree._predict.in_jax.coding import ADVICE, Coding, coding_of
from jaxtree._predict.in_jax.narrowing import refuse_narrowed
from jaxtree._predict.in_jax.raw import Codebook, raw_cells, with_codes
from jaxtree._predict.in_jax.walk import Cells, Table, over_shards
from jaxtree._predict.in_jax.words import split
from jaxtree._schema import Schema

WIDTHS = (1, 2)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Encoded:
    """Rows for a `JaxTree`, made by `model.encode`. Slice or shard them by `jax.tree.map`."""

    cells: Cells
    _coding: Coding = field(repr=False, metadata={"static": True})


class JaxModel(ABC):
    """`X` is numbers of shape (..., n_features), or `model.encode(X)`."""

    # For numbers of one word, and of two.
    _tables: tuple[Table, ...]
    # Likewise; None unless raw arrays have categories to look up.
    _codebooks: tuple[Codebook, ...] | None
    _node: Int32[jax.Array, "slots"]

    _n_features: int
    # By output; empty for regression.
    _n_classes: tuple[int, ...]
    # A column that only `encode` can supply, if any.
    _opaque_column: str | None
    _coding: Coding

    def apply(self, X: Any) -> Int32[jax.Array, "..."]:
        """The node where each row stops, numbered as in its `tree_`."""
        return self._by_row(type(self)._apply, X)

    def predict(self, X: Any) -> Shaped[jax.Array, "..."]:
        """Indices into `model.classes_`, or values. Several outputs add a last axis."""
        result = self._by_row(type(self)._predict, X)
        return result[..., 0] if result.shape[-1] == 1 else result

    def predict_proba(
        self, X: Any
    ) -> Float[jax.Array, "... classes"] | list[Float[jax.Array, "... classes"]]:
        """Class shares, on a last axis. Several outputs give a list of such arrays."""
        if not self._n_classes:
            raise TypeError("A regressor has no class shares; call predict instead.")
        values = self._by_row(type(self)._values, X)
        shares = [values[..., output, :n] for output, n in enumerate(self._n_classes)]
        return shares[0] if len(shares) == 1 else shares

    @abstractmethod
    def _apply(self, table: Table, cells: Cells) -> Int32[jax.Array, "rows ..."]: ...

    @abstractmethod
    def _values(self, table: Table, cells: Cells) -> Float[jax.Array, "rows outputs classes"]: ...

    @abstractmethod
    def _predict(self, table: Table, cells: Cells) -> Shaped[jax.Array, "rows outputs"]: ...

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
    function: Callable[..., jax.Array], is_raw: bool, tree: JaxModel, cells: jax.Array
) -> jax.Array:
    return over_shards(partial(_map_rows, function, is_raw), tree, cells)


def _map_rows(
    function: Callable[..., jax.Array], is_raw: bool, tree: JaxModel, cells: jax.Array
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


def encode(schema: Schema, matrix: Matrix) -> Encoded:
    """An encoded table in 32-bit words, which JAX keeps whole with x64 on or off."""
    if isinstance(matrix, SparseMatrix):
        matrix = matrix.dense()
    with jax.enable_x64(True):
        return Encoded(jnp.array(split(matrix)), coding_of(schema))


def write_static_fields(static: tuple[Any, ...]) -> bytes:
    return json.dumps(static, default=astuple).encode()


def _read_encoded_fields(text: bytes) -> tuple[Coding]:
    (coding,) = json.loads(text)
    return (Coding(*coding),)


# These let `jax.export` serialise a function that takes a model or encoded rows. Its files hold
# these names, and the arrays' order and shapes.
jax.export.register_pytree_node_serialization(
    Encoded,
    serialized_name="jaxtree.Encoded",
    serialize_auxdata=write_static_fields,
    deserialize_auxdata=_read_encoded_fields,
    from_children=lambda static, arrays: Encoded(*arrays, *static),
)
for _part in (Table, Codebook):
    jax.export.register_namedtuple_serialization(_part, serialized_name=f"jaxtree.{_part.__name__}")
