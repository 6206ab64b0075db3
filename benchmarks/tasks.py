"""What is measured. Each task runs in a process of its own and returns its figures by name."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score

from benchmarks.learners import LEARNERS
from benchmarks.meters import SLOW_SECONDS, best, once, resident_mb, time_and_peak
from benchmarks.weka import j48


def fit_and_predict(name, table, settings):
    """Prediction is timed on the training rows, and scored on the held-out ones."""
    if name == "j48":
        return j48(table)
    learner = LEARNERS[name](table.regression, settings)
    fit = partial(learner.fit, table.X, table.y, table.weights)
    cold, peak = time_and_peak(fit)
    score = r2_score if table.regression else accuracy_score
    return {
        "fit (s)": best(fit) if name.startswith("jaxtree") or cold < SLOW_SECONDS else cold,
        "first fit (s)": cold,
        "predict (s)": best(lambda: learner.predict(table.X)),
        "peak (MB)": peak,
        "peak ÷ input": peak * 1e6 / _bytes(table.X),
        "leaves": learner.n_leaves(),
        "R²" if table.regression else "accuracy": score(
            table.y_test, learner.predict(table.X_test)
        ),
    }


def first_calls(name, table, settings):
    """A new process's first fit and prediction. Its imports are timed apart, in another."""
    learner = LEARNERS[name](table.regression, settings)

    def fit_and_predict():
        learner.fit(table.X, table.y, table.weights)
        learner.predict(table.X)

    return {"first fit and prediction (s)": once(fit_and_predict), "imports": _imports(name)}


def _imports(name):
    module = {"scikit-learn": "sklearn.tree"}.get(name, name)
    timed = f"import timeit; print(timeit.timeit('import {module}', number=1))"
    return f"{float(subprocess.check_output([sys.executable, '-c', timed])):.1f} s"


def _bytes(X):
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return X.nbytes if isinstance(X, np.ndarray) else X.memory_usage().sum()


def small_calls(name, table, settings):
    model, row = LEARNERS[name](table.regression, settings).model, table.X[:1]
    return {
        "fit (s)": best(lambda: model.fit(table.X, table.y), repeats=30),
        "predict one row (s)": best(lambda: model.predict(row), repeats=300),
    }


def many_sizes(name, table, settings):
    """200 row counts. Each half spans the whole range, so memory should not grow in the second."""
    import jax

    events, memory = [], []
    jax.monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
    model = LEARNERS[name](table.regression, settings).model
    sizes = np.geomspace(100, len(table.y), 200).astype(int)
    for half in (sizes[1::2], sizes[::2]):
        for n_rows in half:
            model.fit(table.X[:n_rows], table.y[:n_rows])
        memory.append(resident_mb())
    return {
        "compilations": events.count("/jax/core/compile/backend_compile_duration"),
        "after 100 fits (MB)": memory[0],
        "after 200 fits (MB)": memory[1],
    }


def cross_validation(name, table, settings):
    model = LEARNERS[name](table.regression, settings).model
    fit = partial(model.fit, table.X, table.y)
    fit()
    plain = best(fit)
    model.set_params(pruning="cv", cv=5)
    fit()
    pruned = best(fit)
    return {"fit (s)": plain, "with 5 folds (s)": pruned, "÷ fit": pruned / plain}


def _large_tree(name, table, settings):
    model = LEARNERS[name](table.regression, settings).model
    fit = partial(model.fit, table.X, table.y)
    cold = once(fit)
    seconds = best(fit) if name == "jaxtree" else cold
    return model, {"leaves": int(model.get_n_leaves()), "fit (s)": seconds}


def pruning(name, table, settings):
    model, figures = _large_tree(name, table, settings)
    if name == "scikit-learn":
        # Its public method would fit the tree again.
        from sklearn.tree._tree import ccp_pruning_path

        return figures | {"path (s)": once(lambda: ccp_pruning_path(model.tree_))}
    methods = {
        "cost_complexity": {"ccp_alpha": 1e-5},
        "reduced_error": {"X_val": table.X_test, "y_val": table.y_test},
        "pessimistic": {},
        "redundant": {},
    }
    figures["path (s)"] = best(model.pruning_path)
    for method, options in methods.items():
        figures[f"{method} (s)"] = best(partial(model.prune, method, **options))
    return figures


def shipping(name, table, settings):
    import jaxtree

    model, figures = _large_tree(name, table, settings)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        figures["save (s)"] = best(lambda: model.save(path))
        figures["load (s)"] = best(lambda: jaxtree.load(path))
    return figures | {
        "explain 1,000 rows (s)": best(lambda: model.explain(table.X[:1000])),
        "rules (s)": best(lambda: list(model.rules())),
        "text (s)": best(model.to_text),
        "text (MB)": len(model.to_text()) / 1e6,
    }


def editing(name, table, settings):
    """Each step at the root, where it reads all rows."""
    model = LEARNERS[name](table.regression, settings).model.fit(table.X, table.y)
    start = partial(model.edit, table.X, table.y)
    editor, column = start(), f"x{model.tree_.feature[0]}"
    return {
        "edit (s)": best(start),
        "move a threshold (s)": once(
            lambda: editor.split(0, column, model.tree_.threshold[0] + 0.1)
        ),
        "model (s)": once(editor.model),
        "candidates (s)": best(lambda: editor.candidates(0)),
        "split at the best (s)": once(lambda: editor.split(0, column)),
        "grow 30 leaves (s)": once(lambda: editor.collapse(0).grow(0, **settings)),
    }


def exploring(name, table, settings):
    """The page is opened in a Chromium that is running already."""
    from tests.support.browser import start_chromium

    model = LEARNERS[name](table.regression, settings).model.fit(table.X, table.y)
    with tempfile.TemporaryDirectory() as folder, start_chromium() as browser:
        page, held_out = Path(folder) / "tree.html", {"X": table.X_test, "y": table.y_test}
        seconds = once(lambda: page.write_text(model.to_html(**held_out), "utf-8"))
        browser.get("about:blank")
        return {
            "leaves": int(model.get_n_leaves()),
            "to_html (s)": seconds,
            "page (MB)": page.stat().st_size / 1e6,
            "opening (s)": once(lambda: browser.get(page.as_uri())),
            "notebook output (s)": once(model._repr_mimebundle_),
        }
