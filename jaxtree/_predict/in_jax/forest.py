"""A fitted forest as one pytree: its trees' graphs end to end, with a slot for each root."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jaxtyping import Float, Int32, Shaped, UInt32

from jaxtree._forest.forest import Forest
from jaxtree._predict.in_jax.coding import Coding, coding_of
from jaxtree._predict.in_jax.graph import LEFT, MISSING, graph, padded, records
from jaxtree._predict.in_jax.model import WIDTHS, JaxModel, write_static_fields
from jaxtree._predict.in_jax.narrowing import marked_depths
from jaxtree._predict.in_jax.raw import Codebook, codebook, first_opaque_column
from jaxtree._predict.in_jax.walk import (
    TILE_ROWS,
    Cells,
    Reader,
    Table,
    descend,
    item,
    map_rows,
    zero_for,
)

# Slots are 32-bit, and so are the places of their fields.
MAX_SLOTS = 1 << 28
# Sizes are rounded up to this many leading bits, which wastes at most an eighth.
SIZE_BITS = 4


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class JaxForest(JaxModel):
    """Made by `forest.to_jax()`, with the methods of a `JaxTree`. `apply` adds an axis of trees."""

    _tables: tuple[Table, ...]
    _codebooks: tuple[Codebook, ...] | None
    _roots: UInt32[jax.Array, "trees"]
    # Numbered within its tree.
    _node: Int32[jax.Array, "slots"]
    _value: Float[jax.Array, "slots outputs classes"]

    _n_features: int = field(metadata={"static": True})
    _n_classes: tuple[int, ...] = field(metadata={"static": True})
    _opaque_column: str | None = field(metadata={"static": True})
    _coding: Coding = field(metadata={"static": True})

    def __repr__(self) -> str:
        return f"<JaxForest of {self._roots.shape[-1]} trees on {self._n_features} features>"

    def _apply(self, table: Table, cells: Cells) -> Int32[jax.Array, "rows trees"]:
        return self._map(_nodes_of_row, table, self._node, cells)

    def _values(self, table: Table, cells: Cells) -> Float[jax.Array, "rows outputs classes"]:
        return self._map(_mean_of_row, table, self._value, cells)

    def _predict(self, table: Table, cells: Cells) -> Shaped[jax.Array, "rows outputs"]:
        values = self._values(table, cells)
        return values.argmax(-1).astype(np.int32) if self._n_classes else values[..., 0]

    def _map(
        self, function: Callable[..., jax.Array], table: Table, by_slot: jax.Array, cells: Cells
    ) -> jax.Array:
        return map_rows(function, (table, self._roots, by_slot), cells, TILE_ROWS)


def _at_leaf(table: Table, by_slot: jax.Array, read: Reader, root: jax.Array) -> jax.Array:
    return item(by_slot, descend(table, read, root + zero_for(read, np.uint32)))


def _nodes_of_row(tables: Any, read: Reader) -> Int32[jax.Array, "trees"]:
    table, roots, node = tables
    return lax.map(partial(_at_leaf, table, node, read), roots)


def _mean_of_row(tables: Any, read: Reader) -> Float[jax.Array, "outputs classes"]:
    """Tree by tree, so that neither memory nor the order of the sum depends on the device."""
    table, roots, value = tables

    def add(total: jax.Array, root: jax.Array) -> tuple[jax.Array, None]:
        return total + _at_leaf(table, value, read, root), None

    total, _ = lax.scan(add, zero_for(read, value.dtype, value.shape[1:]), roots)
    return total / len(roots)


def to_jax(forest: Forest) -> JaxForest:
    """The forest on JAX's default device."""
    schema, roots, n_slots, depth = forest._schema, [], 0, 0
    value_type = jax.dtypes.canonicalize_dtype(np.float64)
    by_width: list[list[np.ndarray]] = [[] for _ in WIDTHS]
    nodes, values = [], []
    for tree in forest.trees():
        plan = graph(tree)
        if n_slots + len(plan.node) > MAX_SLOTS:
            raise ValueError(
                f"This forest needs more than the {MAX_SLOTS:,} slots that to_jax() has. Fit it "
                "with a larger min_samples_leaf, or with fewer trees."
            )
        for words, parts in zip(WIDTHS, by_width, strict=True):
            parts.append(records(plan, words, len(plan.node)))
            parts[-1][:, [LEFT, MISSING]] += np.uint32(n_slots)
        nodes.append(plan.node.astype(np.int32))
        values.append(tree.value[plan.node].astype(value_type))
        roots.append(n_slots)
        n_slots, depth = n_slots + len(plan.node), max(depth, plan.depth)

    step = 1 << max(n_slots.bit_length() - SIZE_BITS, 0)

    def joined(parts: list[np.ndarray]) -> jax.Array:
        return jax.device_put(np.concatenate([*parts, padded(parts[0][:0], -n_slots % step)]))

    opaque, classes = first_opaque_column(schema), forest._classes or ()
    looks_up = opaque is None and schema.n_categories.any()
    depths = jax.device_put(marked_depths(schema, forest.tested_columns, depth))
    return JaxForest(
        _tables=tuple(map(Table, map(joined, by_width), depths)),
        _codebooks=tuple(codebook(schema, n) for n in WIDTHS) if looks_up else None,
        _roots=jax.device_put(np.array(roots, np.uint32)),
        _node=joined(nodes),
        _value=joined(values),
        _n_features=len(schema.columns),
        _n_classes=tuple(map(len, classes)),
        _opaque_column=opaque,
        _coding=coding_of(schema),
    )


def _read_static_fields(text: bytes) -> tuple[Any, ...]:
    n_features, n_classes, opaque_column, coding = json.loads(text)
    return n_features, tuple(n_classes), opaque_column, Coding(*coding)


jax.export.register_pytree_node_serialization(
    JaxForest,
    serialized_name="jaxtree.JaxForest",
    serialize_auxdata=write_static_fields,
    deserialize_auxdata=_read_static_fields,
    from_children=lambda static, arrays: JaxForest(*arrays, *static),  # type: ignore[call-arg]
)
