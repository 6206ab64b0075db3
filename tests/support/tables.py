"""Seeded tables with the things that make splitting hard: ties, repeats, gaps and weights."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# "copy" and "mirror" repeat the first column, so that whole columns tie.
NUMBERS = ("normal", "rounded", "zeros", "coarse", "mirror")
TIED = ("coarse", "coarse", "copy", "mirror", "constant")
SKEWED = ("heavy", "offset", "zeros", "sorted", "rounded")
CONTINUOUS = ("normal",) * 5
# A whole number stands for a categorical column with that many categories.
MIXED = (3, "normal", 7, "coarse", 10)


class Table(NamedTuple):
    """In the order that `fit` takes them."""

    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None


def make_table(
    seed, n_rows, columns=NUMBERS, target=2, *, outputs=1, missing=0.0, weights=None, dtype=float
):
    """A table whose target depends on every column, and on which cells are missing, with noise.

    `target` is a number of classes, "real", "whole" or "count". `weights` is None, "whole" (with
    zeros) or "fractional". X is a data frame if a column is categorical, and else an array.
    """
    rng = np.random.default_rng(seed)
    cells = np.empty((n_rows, len(columns)))
    for index, kind in enumerate(columns):
        cells[:, index] = _column(rng, kind, n_rows, first=cells[:, 0])
    cells[rng.random(cells.shape) < missing] = np.nan
    y = np.column_stack([_target(rng, _signal(rng, cells), target) for _ in range(outputs)])
    return Table(
        _frame(cells.astype(dtype), columns),
        y[:, 0] if outputs == 1 else y,
        _weights(rng, weights, n_rows),
    )


def _column(rng, kind, n_rows, first):
    if isinstance(kind, int):
        # Squaring makes some categories frequent and others rare.
        return np.floor(rng.random(n_rows) ** 2 * kind)
    normal = rng.normal(size=n_rows)
    return {
        "normal": normal,
        "rounded": normal.round(2),
        "coarse": normal.round(),
        "zeros": normal * (rng.random(n_rows) < 0.1),
        "heavy": rng.standard_cauchy(n_rows) ** 3,
        "offset": 1e9 + normal,
        "sorted": np.sort(normal),
        "constant": np.ones(n_rows),
        "copy": first,
        "mirror": -first,
    }[kind]


def _signal(rng, cells):
    """A random wave over each column's ranks, plus noise."""
    signal = rng.normal(scale=0.5, size=len(cells))
    for column in cells.T:
        values, ranks = np.unique(column, return_inverse=True)
        wave = np.sin(rng.uniform(2, 12) * ranks / len(values) + rng.uniform(0, 6))
        signal += np.where(np.isnan(column), rng.normal(), wave)
    return signal


def _target(rng, signal, target):
    if target == "real":
        return signal
    if target == "whole":
        return signal.round()
    if target == "count":
        return rng.poisson(np.exp(signal / 2)).astype(float)
    return np.searchsorted(np.quantile(signal, np.arange(1, target) / target), signal)


def _weights(rng, kind, n_rows):
    if kind is None:
        return None
    if kind == "whole":
        return rng.integers(0, 4, n_rows).astype(float)
    return rng.lognormal(size=n_rows)


def _frame(cells, columns):
    if not any(isinstance(kind, int) for kind in columns):
        return cells
    frame = pd.DataFrame(cells, columns=[f"x{index}" for index in range(len(columns))])
    for name, kind in zip(frame, columns, strict=True):
        if isinstance(kind, int):
            frame[name] = frame[name].map("c{:.0f}".format, na_action="ignore").astype("str")
    return frame
