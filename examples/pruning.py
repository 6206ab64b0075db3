"""Compare the ways to prune on the flights table, by leaves, held-out accuracy and time.

python examples/pruning.py pruning.png
"""

import argparse
import time

import pandas as pd
from flights import load_flights
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from jaxtree import C45Classifier, DecisionTreeClassifier

FITS = {
    "no pruning": DecisionTreeClassifier().fit,
    "redundant": lambda X, y: DecisionTreeClassifier().fit(X, y).prune("redundant"),
    "pre-pruning": DecisionTreeClassifier(pruning="pre").fit,
    "reduced error": DecisionTreeClassifier(pruning="reduced_error").fit,
    "pessimistic": DecisionTreeClassifier(pruning="pessimistic").fit,
    "ccp_alpha=1e-4": DecisionTreeClassifier(ccp_alpha=1e-4).fit,
    "cv": DecisionTreeClassifier(pruning="cv").fit,
    "cv_1se": DecisionTreeClassifier(pruning="cv_1se").fit,
    "C4.5, with raising": C45Classifier().fit,
}


def compare(X_train, X_test, y_train, y_test):
    results = {}
    for name, fit in FITS.items():
        start = time.perf_counter()
        model = fit(X_train, y_train)
        seconds = time.perf_counter() - start
        results[name] = {
            "leaves": model.get_n_leaves(),
            "held-out accuracy": model.score(X_test, y_test),
            "held-out AUC": roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]),
            "seconds": seconds,
        }
    return pd.DataFrame.from_dict(results, orient="index")


def draw(results):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    panels = figure.subplots(1, results.shape[1], sharey=True)
    for ax, (measure, values) in zip(panels, results[::-1].items(), strict=True):
        ax.plot(values.to_numpy(), values.index, "o")
        ax.set(xlabel=measure, xscale="log" if measure == "leaves" else "linear")
        ax.grid(alpha=0.3)
    figure.suptitle("Pruning a tree that predicts late flights")
    return figure


def main():
    parser = argparse.ArgumentParser(description="Compare the ways to prune a tree.")
    parser.add_argument("output", nargs="?", default="pruning.png", help="a PNG, SVG or PDF file")
    parser.add_argument("--quick", action="store_true", help="use one flight in fifty")
    arguments = parser.parse_args()
    step = 50 if arguments.quick else 1
    X, y = load_flights()

    results = compare(*train_test_split(X[::step], y[::step], random_state=0))
    print(results.round(3).to_string())
    print(f"The majority class has an accuracy of {1 - y.mean():.3f}.")
    draw(results).savefig(arguments.output, dpi=130)
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
