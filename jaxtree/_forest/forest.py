"""The fitted forest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int, Shaped

from jaxtree._forest.packing import PackedTree, unpack
from jaxtree._forest.samples import Sampling
from jaxtree._schema import Schema
from jaxtree._tree import Tree


class Member(NamedTuple):
    """A tree, and how it came about. A warm start may change all of that."""

    packed: PackedTree
    impurity_name: str
    seed: int
    sampling: Sampling

    def counts(self) -> Int[np.ndarray, "rows"]:
        """How often each row is in its sample."""
        return self.sampling.counts(self.seed)


class OutOfBag(NamedTuple):
    """Each training row as the trees predict it that were not grown on it; NaN if all were."""

    values: Float64[np.ndarray, "rows outputs classes"]
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """Binary trees that share their columns and classes. It predicts the mean of their values."""

    _schema: Schema
    # The labels of each output; None for regression.
    _classes: tuple[Shaped[np.ndarray, "classes"], ...] | None
    members: tuple[Member, ...]

    @property
    def value_shape(self) -> tuple[int, ...]:
        """Outputs and classes."""
        return self.members[0].packed.raw_value.shape[1:]

    @property
    def n_outputs(self) -> int:
        return self.value_shape[0]

    @property
    def tested_columns(self) -> Int[np.ndarray, "tested"]:
        is_tested = np.zeros(len(self._schema.columns), bool)
        for packed, *_ in self.members:
            is_tested[packed.feature[packed.feature >= 0]] = True
        return np.flatnonzero(is_tested)

    @property
    def n_nodes(self) -> int:
        return sum(len(member.packed.feature) for member in self.members)

    def tree(self, index: int) -> Tree:
        member = self.members[index]
        return unpack(member.packed, self._schema, self._classes, member.impurity_name)

    def trees(self) -> Iterator[Tree]:
        """One at a time, since together they would take many times the forest's memory."""
        return map(self.tree, range(len(self.members)))

    def __repr__(self) -> str:
        return f"<Forest of {len(self.members)} trees, {self.n_nodes} nodes>"
