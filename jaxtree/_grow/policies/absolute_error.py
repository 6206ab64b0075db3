"""Absolute error: nodes' values are medians, and the back end scores all splits."""

from typing import cast

import numpy as np
from jaxtyping import UInt64

from jaxtree._grow.criteria.numerics import sum_in_order
from jaxtree._grow.policies.cart import Policy
from jaxtree._grow.shared.backend import (
    Backend,
    CategorySplits,
    CategoryTally,
    Cuts,
    MedianBackend,
    Pairs,
    Query,
)
from jaxtree._grow.shared.nodes import Nodes
from jaxtree._typing import Host


class MedianPolicy(Policy):
    """Only a `MedianBackend` opens a table for this criterion."""

    def describe(self, backend: Backend, nodes: Nodes) -> Nodes:
        median, deviation = cast(MedianBackend, backend).medians(nodes.start, nodes.size)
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

    def random_cuts(
        self, backend: Backend, query: Query, pairs: Pairs, draw_key: UInt64[Host, "pairs"]
    ) -> Cuts:
        return cast(MedianBackend, backend).draw_cuts(query, pairs, draw_key)

    def split_categories(
        self,
        backend: Backend,
        query: Query,
        pairs: Pairs,
        tally: CategoryTally,
        draw_key: UInt64[Host, "pairs"] | None,
    ) -> CategorySplits:
        return cast(MedianBackend, backend).split_categories(query, pairs, draw_key)
