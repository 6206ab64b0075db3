"""Tables and fitted models that the tests of the exports share."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._data.table import encode_table

ESTIMATORS = {
    "cart": DecisionTreeClassifier(),
    "multiway": DecisionTreeClassifier(multiway=True),
    "regression": DecisionTreeRegressor(max_depth=7),
    "id3": ID3Classifier(),
    "c45": C45Classifier(pruning=None),
}
AWKWARD = (
    *("it's", 'say "no"', "a, b", "[x] {y}", "back\\slash\\", "$1 & $2", "<b>&amp;</b>"),
    *("two\nlines", "Привет", "`; -- %s ?"),
)
# Neighbouring values that a careless threshold, or a careless literal, does not part.
HARD_PAIRS = (
    *((0.0, 1e-7), (0.1, 0.2), (20180131.0, 20180132.0), (1.7e12, 1.7e12 + 1)),
    *((-1.7e308, 1.7e308), (1.6e308, 1.7e308), (1.0, 1.0 + 2**-52), (1 - 2**-53, 1.0)),
    *((0.0, 5e-324), (5e-324, 1e-323), (-3e-310, -1e-310), (3e-200, 7e-200)),
    *((-np.inf, 0.0), (0.0, np.inf), (-np.inf, np.inf), (-np.inf, -np.finfo(float).max)),
)


def mixed_table(n, seed, *, missing=0.08, unseen=False):
    """Every kind of column that all three databases have."""
    rng = np.random.default_rng(seed)
    start, step = pd.Timestamp("2024-03-31 00:59:59"), np.timedelta64(125_001, "us")
    X = pd.DataFrame(
        {
            "age": rng.integers(0, 40, n) / (2 if unseen else 1),
            "weight": (rng.integers(0, 30, n) / (20 if unseen else 10)).astype(np.float32),
            "carrier": rng.choice(["AA", "B6", "DL", "UA", "WN", *["ZZ"] * unseen], n),
            "origin": rng.choice(["EWR", "JFK", "LGA", *["SFO"] * unseen], n),
            "member": pd.array(rng.random(n) < 0.5, "boolean"),
            "day": [date(1969, 12, 20) + timedelta(int(d)) for d in rng.integers(0, 30, n)],
            "seen": start + step * rng.integers(0, 20, n),
            "sent": (start + step * pd.Series(rng.integers(0, 20, n))).dt.tz_localize("UTC"),
        }
    )
    X["sent"] = X["sent"].dt.tz_convert("Europe/Berlin")
    return X.mask(rng.random(X.shape) < missing)


@cache
def mixed_model(name):
    """Fitted mostly to noise, so that the tree splits on every kind of column."""
    X, rng = mixed_table(400, seed=0), np.random.default_rng(1)
    signal = X["carrier"].isin(["AA", "UA"]).to_numpy(int) + (X["age"] > 18).to_numpy(int)
    y = (signal + (rng.random(len(X)) < 0.35)) % 3
    y = y + rng.random(len(X)) if name == "regression" else np.array(["early", "late", "lost"])[y]
    return ESTIMATORS[name].fit(X, y)


def new_rows(seed):
    """With missing values, unseen categories, and many values exactly at a threshold."""
    return mixed_table(300, seed, missing=0.12, unseen=True)


def blends(model, X):
    """Whether C4.5 meets a missing value on each row's path."""
    feature = model.tree_.feature[model.apply(X)]
    gaps = np.isnan(encode_table(X, model.tree_._schema))
    missing = gaps[np.arange(len(X)), np.maximum(feature, 0)]
    return missing & (feature >= 0) & isinstance(model, C45Classifier)


@cache
def awkward_model():
    """Each awkward text is a category and a class; all of them together name the column."""
    X = pd.DataFrame({" ".join(AWKWARD): AWKWARD})
    return ID3Classifier().fit(X, list(AWKWARD)), X


@cache
def chain_model():
    X = pd.DataFrame({"x": np.arange(1500.0)})
    return DecisionTreeClassifier().fit(X, np.arange(1500) % 2), X


@cache
def root_model():
    X = pd.DataFrame({"x": [1.0, 1.0, 1.0]})
    return DecisionTreeClassifier().fit(X, ["no", "yes", "yes"]), X


def stump(values, y=(0, 1), **parameters):
    return DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"x": values}), list(y))


def around(model, pair):
    """The pair, the root's threshold and the floats next to it, and the extremes."""
    t = model.tree_.threshold[0]
    with np.errstate(over="ignore"):
        beside = np.nextafter(t, [-np.inf, np.inf])
    return pd.DataFrame({"x": [*pair, t, *beside, -np.inf, np.inf, np.nan]})


@cache
def ordered_model(name):
    """A model that never saw L or XXL, and rows with those, a value that is no level and a gap."""
    levels = ["S", "M", "L", "XL", "XXL"]
    sizes = pd.Categorical(["S", "M", "XL", None] * 4, levels, ordered=True)
    model = clone(ESTIMATORS[name]).set_params(use_category_order=True)
    model.fit(pd.DataFrame({"size": sizes}), ["a", "b", "c", "a"] * 4)
    return model, pd.DataFrame({"size": [*levels, "odd", None]})


def days_model(as_timestamps):
    """A model fitted on four days, and times around the edge between the second and the third."""
    days = [date(2024, 5, day) for day in range(1, 5)]
    model = stump(pd.to_datetime(days) if as_timestamps else days, y=[0, 0, 1, 1])
    times = ["02 00:00", "02 09:00", "02 18:00", "02 23:59:59.999999", "03 00:00", "03 01:00"]
    return model, pd.DataFrame({"x": [pd.Timestamp(f"2024-05-{time}") for time in times]})
