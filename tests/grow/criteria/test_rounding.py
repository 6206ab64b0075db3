"""What a row adds to a node has the same bits under XLA as on the host."""

import jax
import numpy as np
import pytest

from jaxtree._grow.criteria.formulas import Poisson, SquaredError
from jaxtree._grow.criteria.statistics import make_layout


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
