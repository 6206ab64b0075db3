"""Held-out scores and sizes of the ways to limit a tree, on a dozen real tables.

    python -m benchmarks.pruning

The score is the share of the held-out squared error that the tree explains: R² for amounts, and the
same of the predicted probability for two classes (Brier's skill). Scores are means, and leaves are
medians, over seeded splits that hold out 30% of the rows.
"""

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from benchmarks.sources import Source, equals
from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor

SPLITS = 10
HELD_OUT = 0.3

# Six of each task, named before any was fitted.
SOURCES = [
    Source("modeldata/attrition", "Attrition", equals("Yes")),
    Source("modeldata/credit_data", "Status", equals("bad")),
    Source("modeldata/lending_club", "Class", equals("bad")),
    Source("modeldata/mlc_churn", "churn", equals("yes")),
    Source("ISLR/OJ", "Purchase", equals("MM")),
    Source("openintro/email", "spam", equals(1), "time"),
    Source("modeldata/ames", "Sale_Price", np.log),
    Source("modeldata/concrete", "compressive_strength"),
    Source("modeldata/hotel_rates", "avg_price_per_room", dropped="arrival_date"),
    Source("ggplot2/diamonds", "price", np.log),
    Source("ISLR/Wage", "logwage", dropped="wage"),
    Source("AER/NMES1988", "visits"),
]
SETTINGS = [
    {},
    {"min_samples_leaf": 10},
    {"min_samples_leaf": 20},
    {"pruning": "reduced_error"},
    *({"pruning": "cv"} | leaf for leaf in ({}, *({"min_samples_leaf": n} for n in (5, 10, 20)))),
    {"pruning": "cv_1se"},
    {"pruning": "cv_1se", "min_samples_leaf": 10},
]


def held_out(settings, X, y):
    """The mean score, and the median number of leaves."""
    kind = DecisionTreeClassifier if y.dtype == bool else DecisionTreeRegressor
    scores, leaves = [], []
    for seed in range(SPLITS):
        X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=HELD_OUT, random_state=seed)
        model = kind(n_jobs=1, **settings).fit(X_fit, y_fit)
        predicted = model.predict_proba(X_test)[:, 1] if y.dtype == bool else model.predict(X_test)
        scores.append(r2_score(y_test, predicted))
        leaves.append(model.get_n_leaves())
    return np.mean(scores), np.median(leaves)


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    names = [", ".join(map(str, settings.values())) or "none" for settings in SETTINGS]
    print_row("table", "rows", *names)
    print("|---|" + "--:|" * (1 + len(names)))
    results = []
    for source in SOURCES:
        X, y = source.load()
        results.append([held_out(settings, X, y) for settings in SETTINGS])
        print_row(f"`{source.name}`", f"{len(y):,}", *(f"{score:.3f}" for score, _ in results[-1]))

    scores, leaves = np.moveaxis(results, -1, 0)
    behind = scores.max(1, keepdims=True) - scores
    print("\n| parameters | mean score | most behind the best | median leaves |\n|---|--:|--:|--:|")
    summary = zip(SETTINGS, scores.mean(0), behind.max(0), np.median(leaves, 0), strict=True)
    for settings, score, worst, size in summary:
        call = ", ".join(f"{name}={value!r}" for name, value in settings.items()).replace("'", '"')
        print_row(f"`{call}`" if call else "none", f"{score:.3f}", f"{worst:.3f}", f"{size:,.0f}")


if __name__ == "__main__":
    main()
