"""What the absolute error changes in the level loop: nodes' values, and the scores of splits."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int, UInt64

from jaxtree._grow.absolute_error.categories import split_by_medians
from jaxtree._grow.absolute_error.steps import MedianSteps
from jaxtree._grow.backend import Backend, Carry, CategoryTally, Cuts, Pairs, Query
from jaxtree._grow.categories.search import CategorySplits
from jaxtree._grow.cpu_backend.steps import CpuBackend
from jaxtree._grow.criteria.numerics import sum_in_order
from jaxtree._grow.nodes import Nodes
from jaxtree._grow.policy import Policy
from jaxtree._grow.random_cuts import drawn_pivots
from jaxtree._grow.search import pairs_among
from jaxtree._typing import Host


@dataclass(frozen=True, eq=False)
class MedianPolicy(Policy):
    # Each holds the ranks of one growth's entries.
    _steps_of: dict[Backend, MedianSteps] = field(default_factory=dict)

    def describe(self, backend: Backend, nodes: Nodes) -> Nodes:
        median, deviation = self._steps(backend).medians(nodes.start, nodes.size)
        impurity = sum_in_order(deviation) / len(deviation)
        summary = nodes.summary._replace(raw=median[:, None], impurity=impurity)
        return nodes._replace(summary=summary)

    def query(self, nodes: Nodes) -> Query:
        """Medians are targets, not sums, so their monotonic bounds stay out of the node's scale."""
        query = super().query(nodes)
        if nodes.bounds is None:
            return query
        lower, upper = np.ldexp(nodes.bounds, self.problem.y_shift)
        return query._replace(limits=query.limits._replace(lower=lower, upper=upper))

    def best_cuts(
        self,
        backend: Backend,
        query: Query,
        columns: Int[Host, "nodes drawn"] | None,
        parents: Carry | None,
        every_column: bool,
    ) -> tuple[Cuts, Carry]:
        pairs = pairs_among(~self.problem.data.schema.categorical, len(query.size), columns)
        return self._steps(backend).best_cuts(query, pairs, None), None

    def random_cuts(
        self, backend: Backend, query: Query, pairs: Pairs, lot: UInt64[Host, "pairs"]
    ) -> Cuts:
        pivots = drawn_pivots(backend, query, pairs, lot)
        return self._steps(backend).best_cuts(query, pairs, pivots)

    def split_categories(
        self,
        backend: Backend,
        query: Query,
        pairs: Pairs,
        tally: CategoryTally,
        lot: UInt64[Host, "pairs"] | None,
    ) -> CategorySplits:
        return split_by_medians(self._steps(backend), self.problem, query, pairs, tally, lot)

    def _steps(self, backend: Backend) -> MedianSteps:
        assert isinstance(backend, CpuBackend)
        if backend not in self._steps_of:
            self._steps_of[backend] = MedianSteps(backend.state)
        return self._steps_of[backend]
