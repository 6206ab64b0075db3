"""Sums have the same bits under XLA as on the host, and for one node as for many."""

import jax
import numpy as np
import pytest

from jaxtree._grow.criteria.formulas import Entropy, Gini, Poisson, SquaredError
from jaxtree._grow.criteria.statistics import make_layout
from jaxtree._grow.shared.summaries import class_summary


@pytest.mark.parametrize("kind", [SquaredError, Poisson])
@pytest.mark.parametrize("fractional", [False, True])
def test_a_rows_sums_round_alike_under_xla(kind, fractional):
    rng, span = np.random.default_rng(0), 2.0**8 if fractional else 2.0**50
    z = span * rng.random((3, 4096))
    q = rng.integers(1, 2**50 if fractional else 2**10, 4096).astype(float)
    criterion = kind(make_layout(3, 0, weighted=True, fractional=fractional))
    with jax.enable_x64(True):
        # The tests' own flags may turn off the optimisations that are the danger here.
        options = {"xla_backend_optimization_level": 3}
        compiled = jax.jit(criterion.row_sums, compiler_options=options)(z, q, span)
    np.testing.assert_array_equal(compiled, criterion.row_sums(z, q, span))


@pytest.mark.parametrize("kind", [Gini, Entropy])
def test_a_nodes_summary_does_not_depend_on_the_nodes_beside_it(kind):
    # NumPy sums a lone node's classes pairwise, and those of several nodes in order.
    raw = np.random.default_rng(0).random((1, 40, 50))
    counts = np.ones(raw.shape, np.int32)
    criterion = kind(make_layout(1, 40, weighted=True, fractional=True))
    together = class_summary(criterion, counts[0].sum(0), raw, counts)
    for node in range(raw.shape[2]):
        own = slice(node, node + 1)
        alone = class_summary(criterion, np.array([40]), raw[..., own].copy(), counts[..., own])
        assert alone.weight[0] == together.weight[node]
        assert alone.impurity[0] == together.impurity[node]
