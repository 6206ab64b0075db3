"""A forest from each library, on all threads, with scikit-learn's depth, leaf size and columns."""

import pickle
import tempfile
import time
from functools import partial
from math import isqrt
from pathlib import Path

from sklearn.metrics import accuracy_score, r2_score

from benchmarks.learners import THREADS, ScikitLearn, Ydf
from benchmarks.meters import best, time_and_peak

TREES = 100
PREDICTED_ROWS = 100_000
# A fit that takes less is repeated.
QUICK_SECONDS = 2


class Jaxtree:
    def __init__(self, table, kind):
        import jaxtree

        self.model = self._class_in(jaxtree, table, kind)(TREES, random_state=0)

    def prepare(self, X):
        return X

    def fit(self, X, y):
        self.model.fit(X, y)

    def predict(self, X):
        return self.model.predict(X)

    def n_leaves(self):
        return sum(int(tree.get_n_leaves()) for tree in self.model.estimators_)

    def file_bytes(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(path := Path(folder) / "forest")
            return path.stat().st_size

    @staticmethod
    def _class_in(module, table, kind):
        return getattr(module, kind + ("Regressor" if table.regression else "Classifier"))


class ScikitLearnForest(Jaxtree):
    """It gets categories as their codes."""

    def __init__(self, table, kind):
        from sklearn import ensemble

        self.model = self._class_in(ensemble, table, kind)(TREES, n_jobs=THREADS, random_state=0)

    def prepare(self, X):
        return ScikitLearn._codes(X)

    def predict(self, X):
        # Starting threads would cost one row more than its walk.
        self.model.n_jobs = THREADS if len(X) > 1 else 1
        try:
            return self.model.predict(X)
        finally:
            self.model.n_jobs = THREADS

    def file_bytes(self):
        return len(pickle.dumps(self.model))


class Intelex(ScikitLearnForest):
    """It tries the edges of 256 bins."""

    def __init__(self, table, kind):
        from sklearnex import ensemble

        self.model = self._class_in(ensemble, table, kind)(TREES, n_jobs=THREADS, random_state=0)

    def file_bytes(self):
        return None


class SnapMl(ScikitLearnForest):
    use_histograms = False

    def __init__(self, table, kind):
        import snapml

        self.model = self._class_in(snapml, table, kind)(
            n_estimators=TREES,
            max_features=_drawn_columns(table),
            use_histograms=self.use_histograms,
            n_jobs=THREADS,
            random_state=0,
        )

    def n_leaves(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.export_model(str(path := Path(folder) / "forest.pmml"))
            return (path.read_bytes().count(b"<Node") + TREES) // 2

    def file_bytes(self):
        return None


class SnapMlBinned(SnapMl):
    use_histograms = True


class YdfForest(Ydf):
    def __init__(self, table, kind):
        import ydf

        ydf.verbose(0)
        self.regression = table.regression
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if table.regression else ydf.Task.CLASSIFICATION,
            num_trees=TREES,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=_drawn_columns(table),
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=THREADS,
        )

    def prepare(self, X):
        return X

    def fit(self, X, y):
        super().fit(X, y, None)

    def n_leaves(self):
        return (self.model.num_nodes() + TREES) // 2

    def file_bytes(self):
        return None


FORESTS = {
    "jaxtree": Jaxtree,
    "scikit-learn": ScikitLearnForest,
    "scikit-learn-intelex": Intelex,
    "snapml": SnapMl,
    "snapml-binned": SnapMlBinned,
    "ydf": YdfForest,
}


def fit_and_predict(name, table, settings):
    """The fit is a new process's first, unless it is quick. Prediction is on training rows."""
    forest = FORESTS[name](table, settings["kind"])
    X, X_test = forest.prepare(table.X), forest.prepare(table.X_test)
    fit, busy = partial(forest.fit, X, table.y), time.process_time()
    seconds, peak = time_and_peak(fit)
    busy = time.process_time() - busy
    score = (r2_score if table.regression else accuracy_score)(table.y_test, forest.predict(X_test))
    file_bytes = forest.file_bytes()
    return {
        "fit (s)": seconds if seconds > QUICK_SECONDS else best(fit, repeats=9),
        "predict (s)": best(partial(forest.predict, X[:PREDICTED_ROWS]), repeats=2),
        "one row (s)": best(partial(forest.predict, X[:1]), repeats=30),
        "peak (MB)": peak,
        "file (MB)": file_bytes and file_bytes / 1e6,
        "leaves": forest.n_leaves(),
        "R²" if table.regression else "accuracy": score,
        # The core's threads sleep when they have no work, so what they cannot share leaves all but
        # one of them idle.
        "serial share": (THREADS * seconds - busy) / max(THREADS - 1, 1) / busy
        if name == "jaxtree" and seconds > QUICK_SECONDS
        else None,
    }


def _drawn_columns(table):
    n_columns = table.X.shape[1]
    return n_columns if table.regression else isqrt(n_columns)
