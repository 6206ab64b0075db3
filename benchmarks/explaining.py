"""Shapley values, beside SHAP's `TreeExplainer` on the same tree. Both run on one thread."""

from functools import partial

import numpy as np

from benchmarks.learners import LEARNERS
from benchmarks.meters import best, once, time_and_peak


def shap_values(name, table, settings):
    import shap

    model = LEARNERS[name](table.regression, settings).model.fit(table.X, table.y)
    ours = partial(model.shap_values, table.X)
    cold, peak = time_and_peak(ours)
    explainer, results = shap.TreeExplainer(model.to_sklearn()), []
    theirs = once(lambda: results.append(explainer.shap_values(table.X, check_additivity=False)))
    seconds = best(ours)
    # The converted tree may send a row within float32's rounding of a threshold the other way.
    agrees = np.isclose(ours(), results[0], rtol=1e-9, atol=1e-12).reshape(len(table.X), -1).all(1)
    return {
        "shap_values (s)": seconds,
        "first call (s)": cold,
        "TreeExplainer (s)": theirs,
        "speed-up": theirs / seconds,
        "peak ÷ result": peak * 1e6 / results[0].nbytes,
        "rows that agree": agrees.mean(),
    }
