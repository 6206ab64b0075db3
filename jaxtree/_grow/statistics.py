"""Sufficient statistics: what a row adds to a node, a bin or a side of a cut.

They are integers, so that no sum depends on order. Statistics lie on the first axis.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np

from jaxtree._grow.numerics import information, namespace, sum_first
from jaxtree._kernels.ops import Ops, Term
from jaxtree._typing import Array

# Up to this many, adding whole vectors of statistics beats scattering each row's one class.
FEW_STATISTICS = 4


class Frame(NamedTuple):
    """How a node's rows become integers. All scales are powers of two."""

    # q = weight · unit.
    unit: Array
    # z = (y - centre) · scale, and |z| <= span.
    centre: Array
    scale: Array
    span: Array


class Amounts(NamedTuple):
    """What each entry adds: its weight (None is 1) to its classes, or all of `sums`."""

    label: Annotated[Array, "outputs ..."] | None
    weight: Annotated[Array, "..."] | None
    sums: Annotated[Array, "stats ..."] | None


@dataclass(frozen=True)
class Layout:
    """Classes: a weight per output and class. Regression: Σqz per output, Σq and the spread.

    Where weights do not count the rows and a limit needs them, the count comes last.
    """

    n_outputs: int
    # The most that any output has; 0 for regression.
    n_classes: int
    weights: Literal["none", "whole", "fractional"] = "none"
    counted: bool = False
    # Targets stay uncentred and the spread is Σqz·log(span / z), not Σqz² / span.
    poisson: bool = False

    @property
    def n_sums(self) -> int:
        return self.n_outputs * max(self.n_classes, 1)

    @property
    def width(self) -> int:
        return self.n_sums + (0 if self.n_classes else 2) + self.counted

    @property
    def dtype(self) -> type:
        return np.int32 if self.n_classes and self.weights != "fractional" else np.int64

    def sums(self, stats: Annotated[Array, "stats ..."]) -> Annotated[Array, "sums ..."]:
        return stats[: self.n_sums]

    def weight(self, stats: Annotated[Array, "stats ..."]) -> Annotated[Array, "..."]:
        return sum_first(stats[: self.n_classes]) if self.n_classes else stats[self.n_sums]

    def rows(self, stats: Annotated[Array, "stats ..."]) -> Annotated[Array, "..."]:
        return stats[-1] if self.counted else self.weight(stats)

    def spread(self, stats: Annotated[Array, "stats ..."]) -> Annotated[Array, "..."]:
        """Averaged over the outputs."""
        return stats[self.n_sums + 1]

    def amounts(
        self, y: Annotated[Array, "outputs size"], weight: Array | None, frame: Frame
    ) -> Amounts:
        """`frame` has one value per entry, in the fields that this layout reads."""
        xp = namespace(y)
        if weight is not None and self.weights == "fractional":
            weight = xp.maximum(xp.rint(weight * frame.unit), 1)
        if self.n_classes:
            return Amounts(y, None if weight is None else weight.astype(self.dtype), None)

        z = (y - frame.centre) * frame.scale
        # Rounding up keeps a positive Poisson target positive.
        whole = xp.ceil if self.poisson else xp.rint
        t = whole(z * weight if self.weights == "fractional" else z)
        sums, q = t.astype(np.int64), 1.0 if weight is None else weight
        count = xp.broadcast_to(xp.asarray(q).astype(np.int64), (1, y.shape[1]))
        if self.weights == "whole":
            sums, t = sums * count, t * q
        if self.poisson:
            spread = information(t, q * frame.span - t)
        else:
            spread = t * t / (frame.span if weight is None else frame.span * weight)
        if self.n_outputs > 1:
            spread /= self.n_outputs
        # Rounding up keeps the bound a bound.
        rest = [count, sum_first(xp.ceil(spread).astype(np.int64))[None]]
        rest += [xp.ones_like(count) for _ in range(self.counted)]
        return Amounts(None, None, xp.concatenate([sums, *rest]))

    def terms(self, amounts: Amounts) -> list[Term]:
        """The amounts as scattered additions."""
        if amounts.sums is not None:
            return [(0, amounts.sums)]
        assert amounts.label is not None
        terms: list[Term] = [
            (amounts.label[output].astype(np.int32) + output * self.n_classes, amounts.weight)
            for output in range(self.n_outputs)
        ]
        return terms + [(self.width - 1, None)] * self.counted

    def dense(self, amounts: Amounts) -> Annotated[Array, "stats ..."]:
        """The amounts as whole vectors of statistics."""
        if amounts.sums is not None:
            return amounts.sums
        label = amounts.label
        assert label is not None
        xp = namespace(label)
        classes = xp.arange(self.n_classes).astype(label.dtype).reshape(-1, *[1] * (label.ndim - 1))
        stats = (label[:, None] == classes).reshape(-1, *label.shape[1:]).astype(self.dtype)
        if amounts.weight is not None:
            stats = stats * amounts.weight
        return xp.concatenate([stats, xp.ones_like(stats[:1])]) if self.counted else stats

    def add_runs(
        self, ops: Ops, amounts: Amounts, length: Annotated[Array, "runs"], size: int
    ) -> Annotated[Array, "stats runs"]:
        """Sum the amounts of each run."""
        if self.n_classes and self.width > FEW_STATISTICS:
            return self.add_up(ops, amounts, ops.owners(length, size), len(length))
        return ops.reduce_runs("add", self.dense(amounts), length)

    def add_up(
        self, ops: Ops, amounts: Amounts, index: Annotated[Array, "... size"], count: int
    ) -> Annotated[Array, "stats count"]:
        """Sum the amounts by index; each row of indices takes them all."""

        def add(index: Array, amount: Array | None, count: int) -> Array:
            if amount is not None:
                amount = ops.xp.broadcast_to(amount, index.shape).ravel()
            return ops.segment_sum(index.ravel(), amount, count)

        if amounts.sums is not None:
            return ops.xp.stack([add(index, sums, count) for sums in amounts.sums])
        first = index.astype(np.int64, copy=False) * self.width
        stats = sum(
            add(first + statistic, amount, count * self.width)
            for statistic, amount in self.terms(amounts)
        )
        return ops.xp.reshape(stats, (count, self.width)).T.astype(self.dtype)
