"""The entries of a growth, and what they add to a node's statistics."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float64, Int, Int32, Int64, Shaped

from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale
from jaxtree._grow.criteria.statistics import Layout
from jaxtree._grow.jax_backend.tiles import Tile, take

# Up to this many statistics, summing whole vectors along a block beats scattering each row's class,
# whose few addresses would be crowded.
FEW_STATISTICS = 32


class Entries(NamedTuple):
    row: Int32[Array, "*entries"]
    # Multiplies the row's weight; None is 1.
    factor: Float64[Array, "*entries"] | None

    def at(self, position: Int32[Array, "..."]) -> "Entries":
        return jax.tree.map(lambda array: take(array, position), self)

    def put(self, position: Int32[Array, "..."], new: "Entries") -> "Entries":
        """Positions past the end are dropped."""

        def put(array: Array, values: Array) -> Array:
            return array.at[position].set(values, mode="drop", wrap_negative_indices=False)

        return jax.tree.map(put, self, new)


class Targets(NamedTuple):
    """The user's, times the problem's powers of two."""

    y: Shaped[Array, "rows outputs"]
    weight: Float64[Array, "rows"] | None

    def of(
        self, picked: Entries
    ) -> tuple[Shaped[Array, "outputs ..."], Float64[Array, "..."] | None]:
        weight = None if self.weight is None else take(self.weight, picked.row)
        if picked.factor is not None:
            weight = picked.factor if weight is None else weight * picked.factor
        return jnp.moveaxis(take(self.y, picked.row), -1, 0), weight


class Amounts(NamedTuple):
    """What each entry adds: its weight (None is 1) to its classes, or all of `sums`."""

    label: Int[Array, "outputs ..."] | None
    weight: Int[Array, "..."] | None
    sums: Int64[Array, "stats ..."] | None


def amounts_of(
    criterion: Criterion,
    y: Shaped[Array, "outputs ..."],
    weight: Float64[Array, "..."] | None,
    scale: FixedPointScale,
    with_spread: bool = True,
) -> Amounts:
    """`scale` broadcasts against the entries."""
    layout = criterion.layout
    chex.assert_axis_dimension(y, 0, layout.n_outputs)
    q = jnp.ones(()) if weight is None else layout.row_weight(weight, scale.unit)
    if layout.n_classes:
        return Amounts(y, None if weight is None else q.astype(layout.dtype), None)

    centre = jnp.expand_dims(scale.centre, range(1, 1 + y.ndim - scale.centre.ndim))
    sums, spread = criterion.row_sums((y - centre) * scale.factor, q, scale.span)
    one = jnp.ones_like(sums[:1])
    stats = [sums, one * q.astype(jnp.int64)]
    stats += [spread.sum(0, keepdims=True)] * with_spread + [one] * layout.counted
    return Amounts(None, None, jnp.concatenate(stats))


def as_vectors(layout: Layout, amounts: Amounts) -> Int[Array, "stats ..."]:
    if amounts.sums is not None:
        return amounts.sums
    label = amounts.label
    assert label is not None
    # The last statistic, if rows are counted, is of no class.
    statistic = jnp.arange(layout.width, dtype=jnp.int32).reshape(-1, *[1] * (label.ndim - 1))
    own = label if layout.n_outputs == 1 else take(label, statistic.ravel() // layout.n_classes)
    weight = 1 if amounts.weight is None else amounts.weight
    stats = jnp.where(own == statistic % layout.n_classes, weight, 0).astype(layout.dtype)
    return jnp.where(statistic == layout.n_sums, 1, stats) if layout.counted else stats


def add_to(
    layout: Layout, table: Int[Array, "slots stats"], slot: Int32[Array, "..."], amounts: Amounts
) -> Int[Array, "slots stats"]:
    """Scatter the amounts, which broadcast against `slot`. Slots past the end are dropped."""
    chex.assert_type(table, layout.dtype)
    dropping = {"mode": "drop", "wrap_negative_indices": False}
    if amounts.sums is not None:
        return table.at[slot].add(jnp.moveaxis(amounts.sums, 0, -1), **dropping)  # type: ignore[arg-type]
    label = amounts.label
    assert label is not None
    label = jnp.expand_dims(label, range(1, slot.ndim + 2 - label.ndim))
    output = jnp.arange(layout.n_outputs, dtype=jnp.int32).reshape(-1, *[1] * slot.ndim)
    first = jnp.minimum(slot, len(table)) * layout.width
    weight = 1 if amounts.weight is None else amounts.weight
    flat = table.ravel().at[first + output * layout.n_classes + label].add(weight, **dropping)  # type: ignore[arg-type]
    if layout.counted:
        flat = flat.at[first + layout.n_sums].add(1, **dropping)  # type: ignore[arg-type]
    return flat.reshape(table.shape)


def add_up(
    layout: Layout, tile: Tile, amounts: Amounts, chosen: Bool[Array, "groups blocks block"]
) -> Int[Array, "stats groups runs"]:
    """For each group, what each run's chosen entries add up to."""
    chex.assert_rank(chosen, 3)
    if amounts.sums is not None or layout.width <= FEW_STATISTICS:
        return tile.reduce("sum", jnp.where(chosen, as_vectors(layout, amounts)[:, None], 0))
    n_slots = len(chosen) * tile.n_runs
    group = jnp.arange(len(chosen), dtype=jnp.int32)[:, None, None]
    slot = jnp.where(chosen, group * tile.n_runs + tile.run[:, None], n_slots)
    table = add_to(layout, jnp.zeros((n_slots, layout.width), layout.dtype), slot, amounts)
    return table.T.reshape(layout.width, len(chosen), tile.n_runs)
