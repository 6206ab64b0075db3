"""A tree that learned from a forest, beside greedy trees, on real business tables.

    python -m benchmarks.distilling [--first] [--rows 800] [--splits 6]
    python -m benchmarks.distilling --accuracy FOLDER

Every tree has at most 16 leaves. The score is the AUC for two classes and R² for amounts, on up to
4,000 held-out rows, averaged over seeded splits. With --accuracy it is the accuracy, on a folder of
`.npz` files as `benchmarks.lookahead` takes.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.sources import Source, equals
from jaxtree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

LEAVES = 16
HELD_OUT_ROWS = 4000
# What cross-validation chooses among: the rows in a leaf, and then also the leaves.
LEAF_ROWS = (1, 5, 10, 20, 40, 80)
LEAF_COUNTS = (16, 8, 4)
FOLDS = 5
COLUMNS = ("greedy", "rows by CV", "rows and leaves by CV", "distilled", "forest")
FOR_ACCURACY = {"splitter": "lookahead", "ccp_cost": "error", "min_samples_leaf": 1}
# The design for accuracy was chosen on the splits of lower seeds.
FIRST_ACCURACY_SEED = 3

# The design was chosen on these.
CHOSEN_ON = [
    Source("modeldata/credit_data", "Status", equals("bad")),
    Source("modeldata/mlc_churn", "churn", equals("yes")),
    Source("modeldata/attrition", "Attrition", equals("Yes")),
    Source("ISLR/OJ", "Purchase", equals("MM")),
    Source("AER/HMDA", "deny", equals("yes")),
    Source("ISLR/Carseats", "Sales"),
    Source("modeldata/Sacramento", "price", np.log),
    Source("ggplot2/diamonds", "price", np.log),
    Source("ISLR/Wage", "logwage", dropped="wage"),
    Source("AER/HousePrices", "price", np.log),
]
# These were named before any table was fitted, and played no part in that choice.
CHECKED_ON = [
    Source("modeldata/wa_churn", "churn", equals("Yes")),
    Source("modeldata/lending_club", "Class", equals("bad")),
    Source("ISLR/Caravan", "Purchase", equals("Yes"), codes="MOSTYPE"),
    Source("wooldridge/k401ksubs", "e401k", equals(1), "p401k"),
    Source("AER/HealthInsurance", "insurance", equals("no")),
    Source("wooldridge/loanapp", "reject", equals(1), "action approve"),
    Source("modeldata/ames", "Sale_Price", np.log),
    Source("modeldata/hotel_rates", "avg_price_per_room", dropped="arrival_date"),
    Source(
        "openintro/loans_full_schema",
        "interest_rate",
        dropped="emp_title grade sub_grade installment loan_status balance paid_total "
        "paid_principal paid_interest paid_late_fees",
    ),
    Source("Ecdat/Computers", "price", np.log),
    Source("mosaicData/SaratogaHouses", "price", np.log),
    Source("AER/CPS1988", "wage", np.log),
]


def score(model, X, y):
    if y.dtype == bool:
        return roc_auc_score(y, model.predict_proba(X)[:, 1])
    return r2_score(y, model.predict(X))


def greedy(X, y, leaves, leaf_rows):
    kind = DecisionTreeClassifier if y.dtype == bool else DecisionTreeRegressor
    return kind(max_leaf_nodes=leaves, min_samples_leaf=leaf_rows, n_jobs=1).fit(X, y)


def cross_validated(X, y):
    """The mean score of each pair of limits."""
    limits = [(leaves, leaf_rows) for leaves in LEAF_COUNTS for leaf_rows in LEAF_ROWS]
    scores = dict.fromkeys(limits, 0.0)
    for train, test in (StratifiedKFold if y.dtype == bool else KFold)(FOLDS).split(X, y):
        fitted_on, held_out = (X.iloc[train], y[train]), (X.iloc[test], y[test])
        for limit in limits:
            scores[limit] += score(greedy(*fitted_on, *limit), *held_out) / FOLDS
    return scores


def one_split(X, y, n_rows, seed):
    """The scores of `COLUMNS`."""
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [min(n_rows, len(y) * 6 // 10)])
    rows, test = (X.iloc[train], y[train]), test[:HELD_OUT_ROWS]
    kind = RandomForestClassifier if y.dtype == bool else RandomForestRegressor
    forest, scores = kind(n_jobs=1).fit(*rows), cross_validated(*rows)
    models = [
        greedy(*rows, LEAVES, 1),
        greedy(*rows, *max(((LEAVES, each) for each in LEAF_ROWS), key=scores.get)),
        greedy(*rows, *max(scores, key=scores.get)),
        forest.distill(*rows, max_leaf_nodes=LEAVES),
        forest,
    ]
    return [score(model, X.iloc[test], y[test]) for model in models]


def accuracies(table, n_rows, seed):
    """Of the greedy tree, the default distilled one, and the one for accuracy."""
    X, y = np.r_[table["X"], table["X_test"]], np.r_[table["y"], table["y_test"]]
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [min(n_rows, len(y) // 2)])
    rows, test = (X[train], y[train]), test[:HELD_OUT_ROWS]
    forest = ExtraTreesClassifier(max_features=0.5, n_jobs=1).fit(*rows)
    models = [
        DecisionTreeClassifier(max_leaf_nodes=LEAVES).fit(*rows),
        forest.distill(*rows, max_leaf_nodes=LEAVES),
        forest.distill(*rows, max_leaf_nodes=LEAVES, **FOR_ACCURACY),
    ]
    return [model.score(X[test], y[test]) for model in models]


def compare_accuracy(folder, n_rows, n_splits):
    print("| table | greedy | distilled | distilled for accuracy |\n|---|--:|--:|--:|")
    seeds, means = range(FIRST_ACCURACY_SEED, FIRST_ACCURACY_SEED + n_splits), []
    for file in sorted(folder.glob("*.npz")):
        means.append(np.mean([accuracies(np.load(file), n_rows, seed) for seed in seeds], 0))
        show(file.stem, means[-1])
    show("mean", np.mean(means, 0))


def show(label, scores):
    print(f"| {label} | {' | '.join(f'{each:.3f}' for each in scores)} |", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.distilling", description=__doc__)
    parser.add_argument("--first", action="store_true", help="the tables that chose the design")
    parser.add_argument("--rows", type=int, default=800, help="the most training rows")
    parser.add_argument("--splits", type=int, default=6)
    parser.add_argument("--accuracy", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if arguments.accuracy:
        compare_accuracy(arguments.accuracy, arguments.rows, arguments.splits)
        return

    print(f"| table | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    by_metric = {"AUC": [], "R²": []}
    for source in CHOSEN_ON if arguments.first else CHECKED_ON:
        X, y = source.load()
        splits = [one_split(X, y, arguments.rows, seed) for seed in range(arguments.splits)]
        metric = "AUC" if y.dtype == bool else "R²"
        by_metric[metric].append(np.mean(splits, 0))
        show(f"`{source.name}`, {metric}", by_metric[metric][-1])
    for metric, scores in by_metric.items():
        show(f"mean {metric}", np.mean(scores, 0))


if __name__ == "__main__":
    main()
