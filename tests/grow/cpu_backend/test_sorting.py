"""The loops' own sort agrees with NumPy's."""

import numpy as np
import pytest

from jaxtree._grow.cpu_backend.sorting import new_sorter, sort_items
from jaxtree._kernels.loops import loop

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


@loop
def sort(sorter, size):
    sort_items(sorter, 0, size)


@pytest.mark.parametrize("kind", VALUES)
def test_values_come_out_in_order_with_their_items(kind):
    for size in (0, 1, 16, 17, 300, 20_000):
        values, sorter = VALUES[kind](np.random.default_rng(size), size), new_sorter(size)
        sorter.value[:], sorter.item[:] = values, np.arange(size)
        sort(sorter, size)
        np.testing.assert_array_equal(sorter.value, np.sort(values))
        np.testing.assert_array_equal(sorter.value, values[sorter.item])
        np.testing.assert_array_equal(np.sort(sorter.item), np.arange(size))
