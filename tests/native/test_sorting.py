"""The core's own sort agrees with NumPy's."""

import numpy as np
import pytest

from jaxtree._kernels.native import core

EXTREMES = [-np.inf, -1.7e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1.7e308, np.inf]
VALUES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "ties": lambda rng, size: rng.integers(5, size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 9,
    "every magnitude": lambda rng, size: 2.0 ** rng.uniform(-1070, 1020, size),
    "neighbouring floats": lambda rng, size: 1 + rng.integers(50, size=size) * 2.0**-52,
    "extremes": lambda rng, size: rng.choice(EXTREMES, size),
    "descending": lambda rng, size: -np.arange(size),
}


@pytest.mark.parametrize("kind", VALUES)
def test_the_order_is_that_of_a_stable_sort(kind, instructions):
    for size in (0, 1, 2, 17, 48, 49, 300, 20_000):
        values = VALUES[kind](np.random.default_rng(size), size).astype(float)
        np.testing.assert_array_equal(core().argsort(values), values.argsort(kind="stable"))
