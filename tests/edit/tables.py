"""Small made-up tables with every kind of column."""

import numpy as np
import pandas as pd


def loans(n=600, seed=0):
    """Rows, their classes, and an amount."""
    draw = np.random.default_rng(seed)
    X = pd.DataFrame({"age": draw.integers(18, 70, n), "debt": draw.random(n)})
    X["home"] = draw.choice(["owns", "rents", "shares", "other"], n)
    risk = 0.05 + 0.4 * X["debt"] + 0.2 * (X["age"] < 30) + 0.15 * (X["home"] == "rents")
    X.loc[draw.random(n) < 0.1, "debt"] = np.nan
    X.loc[draw.random(n) < 0.1, "home"] = None
    return X, np.where(draw.random(n) < risk, "bad", "good"), draw.gamma(2, risk)
