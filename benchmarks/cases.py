"""The named cases, in groups that each make one table of the report."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import cores, explaining, forests, tables, tasks

OURS = ("jaxtree",)
PAIR = ("jaxtree", "scikit-learn")
EVERY = (*PAIR, "ydf", "lightgbm", "xgboost")
C45 = ("jaxtree-c45",)
MILLION = 1_000_000
# Enough for histograms to come into play, and few enough for any learner to take seconds.
QUICK_ROWS = 5000


class Case(NamedTuple):
    table: str
    n_rows: int
    learners: tuple[str, ...]
    settings: dict
    task: Callable = tasks.fit_and_predict

    def load(self, quick):
        return tables.load(self.table, min(self.n_rows, QUICK_ROWS) if quick else self.n_rows)

    def measure(self, learner, quick):
        return self.task(learner, self.load(quick), self.settings)


def depth(max_depth, **settings):
    return {"max_depth": max_depth, **settings}


def forest(table, n_rows, learners=PAIR, kind="RandomForest"):
    return Case(table, n_rows, learners, {"kind": kind}, forests.fit_and_predict)


FIRST_FITS = {
    "gini": ("16-columns", {}),
    "entropy": ("16-columns", {"criterion": "entropy"}),
    "weights": ("16-weighted", {}),
    "sparse": ("16-sparse", {}),
    "squared": ("counts", {}),
    "poisson": ("counts", {"criterion": "poisson"}),
    "absolute": ("counts", {"criterion": "absolute_error"}),
}
GROUPS = {
    "workloads": {
        "A8": Case("clusters", MILLION, EVERY, depth(8)),
        "A12": Case("clusters", MILLION, EVERY, depth(12)),
        # LightGBM needs a bound on its leaves.
        "A-unlimited": Case("clusters", MILLION, (*PAIR, "ydf", "xgboost"), {}),
        "B": Case("friedman", MILLION, EVERY, depth(12)),
        "C": Case("flights", 300_000, EVERY, depth(10, min_samples_category=100)),
        # The boosters grow a tree per class; XGBoost's multi-output tree takes 3 GB for 85 leaves.
        "D": Case("fashion-mnist", 60_000, (*PAIR, "ydf"), depth(10)),
    },
    "forests": {
        "forest-A": forest("clusters", 200_000, tuple(forests.FORESTS)),
        "forest-B": forest("friedman", 100_000, tuple(forests.FORESTS)),
        "forest-C": forest("flights", 300_000),
        "forest-D": forest("fashion-mnist", 60_000),
        "forest-1000x10": forest("ten-columns", 1000),
        "extra-A": forest("clusters", 200_000, kind="ExtraTrees"),
        "extra-B": forest("friedman", 100_000, kind="ExtraTrees"),
    },
    "variants": {
        "A12-entropy": Case("clusters", MILLION, OURS, depth(12, criterion="entropy")),
        "A12-jax": Case("clusters", MILLION, PAIR, depth(12, backend="jax")),
        "A12-weights": Case("weighted", MILLION, OURS, depth(12)),
        "A12-missing": Case("missing", MILLION, OURS, depth(12)),
        "A12-100k": Case("clusters", 100_000, OURS, depth(12)),
        "A12-10M": Case("clusters", 10 * MILLION, OURS, depth(12)),
    },
    "c45": {
        "c45-A": Case("first-clusters", 200_000, (*C45, "j48"), {}),
        "c45-flights": Case("flights", 300_000, (*C45, "j48"), {}),
        "c45-half-missing": Case("half-missing", 20_000, C45, depth(12)),
        "c45-10k-categories": Case("10k-categories", 100_000, C45, {}),
    },
    "shapes": {
        "noise": Case("noise", 100_000, PAIR, depth(12)),
        "1000-classes": Case("many-classes", 50_000, PAIR, depth(8)),
        "wide": Case("wide", 200, PAIR, {}),
        "one-column": Case("one-column", MILLION, PAIR, depth(12)),
        "two-values": Case("two-values", 200_000, PAIR, depth(12)),
        "zeros": Case("zeros", 200_000, PAIR, depth(12)),
        "offset": Case("offset", 100_000, PAIR, depth(12)),
        "100k-categories": Case("100k-categories", 400_000, PAIR, depth(8)),
        "rare-class": Case("rare-class", 200_000, PAIR, depth(12)),
        "sorted": Case("sorted", 200_000, PAIR, depth(12)),
        # scikit-learn takes minutes for each level of this one.
        "10M": Case("clusters", 10 * MILLION, PAIR, depth(2)),
    },
    "traps": {
        "sqrt": Case("25-columns", 100_000, PAIR, {"max_features": "sqrt"}),
        "100-entropy": Case("100-classes", 20_000, PAIR, depth(8, criterion="entropy")),
        "100-balanced": Case("100-classes", 20_000, PAIR, depth(8, class_weight="balanced")),
        "1000-entropy": Case("uneven-classes", 10_000, PAIR, depth(8, criterion="entropy")),
        "1000-balanced": Case("uneven-classes", 10_000, PAIR, depth(8, class_weight="balanced")),
        "30-outputs": Case("30-outputs", 20_000, PAIR, depth(10)),
        "1000-outputs": Case("1000-outputs", 3000, PAIR, depth(8)),
        "poisson": Case("counts", 100_000, PAIR, depth(12, criterion="poisson")),
        "absolute": Case("friedman", 100_000, PAIR, depth(12, criterion="absolute_error")),
        "sparse-text": Case("text", 20_000, PAIR, depth(5)),
        "one-hot": Case("one-hot", 5000, PAIR, {}),
        "chain": Case("chain", 1001, PAIR, {}),
    },
    "lookahead": {
        "A6": Case("clusters", MILLION, OURS, depth(6)),
        "A6-lookahead": Case("clusters", MILLION, PAIR, depth(6, splitter="lookahead")),
    },
    "small": {"1000x10": Case("ten-columns", 1000, PAIR, {}, tasks.small_calls)},
    "cores": {
        "A12-cores": Case("clusters", MILLION, OURS, depth(12), cores.threads),
        "A-unlimited-cores": Case("clusters", MILLION, OURS, {}, cores.threads),
        "B-cores": Case("friedman", MILLION, OURS, depth(12), cores.threads),
    },
    "first": {
        f"first-{kind}-{n_rows}": Case(table, n_rows, PAIR, settings, tasks.first_calls)
        for n_rows in (3000, 30_000)
        for kind, (table, settings) in FIRST_FITS.items()
    }
    | {"first-A12": Case("clusters", MILLION, (*OURS, "lightgbm"), depth(12), tasks.first_calls)},
    "compilations": {"200-sizes": Case("ten-columns", 100_000, OURS, {}, tasks.many_sizes)},
    # A full tree of these tables has about one leaf for every ten rows.
    "pruning": {"prune": Case("ten-columns", MILLION, PAIR, {}, tasks.pruning)},
    "folds": {"cv": Case("clusters", MILLION, OURS, depth(12), tasks.cross_validation)},
    "explaining": {"shap": Case("clusters", 100_000, OURS, depth(8), explaining.shap_values)},
    "editing": {
        "edit-classes": Case("noisy-sum", MILLION, OURS, {"max_leaf_nodes": 30}, tasks.editing),
        "edit-means": Case("friedman", MILLION, OURS, {"max_leaf_nodes": 30}, tasks.editing),
    },
    "exploring": {
        "explore": Case("friedman", 100_000, OURS, {"max_leaf_nodes": 10_000}, tasks.exploring)
    },
    "shipping": {
        "ship-small": Case("ten-columns", 100_000, OURS, {}, tasks.shipping),
        "ship": Case("ten-columns", MILLION, OURS, {}, tasks.shipping),
    },
}
CASES = {name: case for group in GROUPS.values() for name, case in group.items()}


def choose(names):
    """The cases with these names or in these groups; all of them for no name."""
    return list(dict.fromkeys(case for name in names or CASES for case in GROUPS.get(name, [name])))
