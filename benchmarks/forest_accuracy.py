"""Held-out scores of forests on real tables with many categories, beside scikit-learn's.

    python -m benchmarks.forest_accuracy [RandomForest | ExtraTrees]

Both have their defaults, and scikit-learn gets the categories as their codes. The score is the AUC
for two classes and R² for amounts, averaged over seeded splits that hold out 30% of the rows, and
over the forests' seeds. None of these tables played a part in choosing a forest's default.
"""

import sys

import numpy as np
from sklearn import ensemble
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

import jaxtree
from benchmarks.categories import CHECKED_ON, HELD_OUT

MOST_ROWS = 5000
SPLITS = 3
SEEDS = 3


def scores(library, kind, X, y):
    """Splits × seeds."""
    has_classes = y.dtype == bool
    forest = getattr(library, kind + ("Classifier" if has_classes else "Regressor"))
    found = np.empty((SPLITS, SEEDS))
    for split, seed in np.ndindex(found.shape):
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, test_size=HELD_OUT, random_state=split
        )
        model = forest(random_state=seed).fit(X_train, y_train)
        if has_classes:
            found[split, seed] = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
        else:
            found[split, seed] = r2_score(y_test, model.predict(X_test))
    return found


def main(kind="RandomForest"):
    print("| table | score | jaxtree | scikit-learn | difference | between its seeds |")
    print("|---|---|--:|--:|--:|--:|")
    means = []
    for source in CHECKED_ON:
        X, y = source._replace(most_rows=MOST_ROWS).load()
        categories = X.select_dtypes("category")
        codes = X.assign(**{it: X[it].cat.codes.replace(-1, np.nan) for it in categories})
        ours, theirs = scores(jaxtree, kind, X, y).mean(), scores(ensemble, kind, codes, y)
        means.append((ours, theirs.mean()))
        print(
            f"| `{source.name}` | {'AUC' if y.dtype == bool else 'R²'} | {ours:.3f} | "
            f"{theirs.mean():.3f} | {ours - theirs.mean():+.3f} | {np.ptp(theirs, 1).mean():.3f} |"
        )
    ours, theirs = np.mean(means, 0)
    print(f"| mean | | {ours:.3f} | {theirs:.3f} | {ours - theirs:+.3f} | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
