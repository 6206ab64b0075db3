"""The same fits on the CPU's threads, under JAX on the CPU, and on a GPU, at growing sizes."""

import hashlib
import os
import traceback
from functools import partial
from importlib.util import find_spec
from math import isqrt
from unittest.mock import patch

import numpy as np

from benchmarks.learners import THREADS, XGBoost
from benchmarks.meters import best, isolated, once, time_and_peak
from benchmarks.report import table

SIZES = (100_000, 1_000_000, 10_000_000)
THREAD_COUNTS = (1, 2, 4, 8, 16)
PLOTTED = ("first fit (s)", "fit from host (s)", "predicted rows a second", "peak (MB)")
# With more rows, these would take most of the run's ten minutes.
MOST_FOREST_ROWS = 1_000_000
MOST_ROWS_FOR_JAX_ON_CPU = {"classes": 1_000_000, "forest": 10_000}
CASES = {"classes": "tree", "forest": "forest"}


def compare(results, sizes, plot_path):
    """Return whether all of jaxtree's fits succeeded, and those of one case are identical."""
    # JAX would otherwise reserve most of the GPU, and hide how much of it a fit takes.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    platforms, starting = isolated(_platforms)
    if "gpu" not in platforms:
        print("JAX finds no GPU, so the CPU stands in for it.")
    forest_rows = min(max(sizes), MOST_FOREST_ROWS)
    is_sound, largest = True, {}
    for task, n_rows in [*(("classes", size) for size in sorted(sizes)), ("forest", forest_rows)]:
        found = {}
        for name, run in _runs(task, n_rows, platforms).items():
            try:
                found[name] = isolated(run, task, n_rows)
            except Exception as error:
                traceback.print_exc()
                is_sound &= isinstance(error, MemoryError) or not name.startswith("jaxtree")
                continue
            results.add(f"{CASES[task]}, {n_rows:,}", name, found[name])
            print(CASES[task], f"{n_rows:,}", name, found[name], flush=True)
        is_sound &= len({figures.get("trees") for figures in found.values()} - {None}) == 1
        ours = [figures for name, figures in found.items() if name.startswith("jaxtree")]
        if len(ours) > 1:
            largest[task] = ours[0], ours[-1]
    print(table(results.rows))
    if len(largest) == len(CASES):
        _print_constants(largest, starting)
    _plot(results.rows, plot_path)
    print("The trees are identical." if is_sound else "The trees differ, or a fit failed.")
    return is_sound


def _runs(task, n_rows, platforms):
    """The core comes first, and the GPU is the last of jaxtree's."""
    runs, has_gpu = {"jaxtree, native": _native}, "gpu" in platforms
    for platform, kind in platforms.items():
        if platform == "gpu" or n_rows <= MOST_ROWS_FOR_JAX_ON_CPU[task]:
            runs[f"jaxtree, JAX on {kind}"] = partial(_jax, platform)
    if find_spec("xgboost"):
        device = "cuda" if has_gpu and isolated(_xgboost_has_cuda) else "cpu"
        runs[f"xgboost {device}"] = partial(_xgboost, device)
    if task == "forest" and find_spec("cuml"):
        runs["cuml"] = _cuml
    return runs


def _platforms():
    """Each one's kind of device, and the seconds that JAX takes to start."""
    import jax

    starting = once(jax.devices)
    devices = (jax.devices("cpu")[0], jax.devices()[0])
    return {device.platform: device.device_kind for device in devices}, starting


def _xgboost_has_cuda():
    import xgboost

    return xgboost.build_info()["USE_CUDA"]


def _make_fit(task, n_rows, **parameters):
    """The estimator, its table, and a tenth as many rows to score on."""
    from benchmarks.recording import make_fit

    model, X, y = make_fit(task, n_rows + n_rows // 10, parameters)
    return model, X[:n_rows], y[:n_rows], (X[n_rows:], y[n_rows:])


def _digest(model):
    digest = hashlib.sha256()
    for member in getattr(model, "estimators_", [model]):
        for field in ("feature", "threshold", "n_node_samples", "value", "impurity"):
            digest.update(getattr(member.tree_, field).tobytes())
    return digest.hexdigest()[:8]


def _native(task, n_rows):
    from jaxtree._grow import estimates, placement

    model, X, y, held_out = _make_fit(task, n_rows, backend="native", device="cpu")
    fit = partial(model.fit, X, y)
    with patch.object(placement, "_open", wraps=placement._open) as opening:
        cold, peak = time_and_peak(fit)
    work = estimates.work_of(opening.call_args.args[0])
    figures = {
        "first fit (s)": cold,
        "fit from host (s)": best(fit),
        "predicted rows a second": n_rows / best(lambda: model.predict(X)),
        "peak (MB)": peak,
        "accuracy": model.score(*held_out),
        "trees": _digest(model),
        "cells (G)": work.cells / 1e9,
        "leaves, at most": work.leaves,
    }
    for count in (count for count in THREAD_COUNTS if count <= THREADS and task != "forest"):
        model.set_params(n_jobs=count)
        figures[f"n_jobs={count} (s)"] = best(fit, repeats=2)
    return figures


def _jax(platform, task, n_rows):
    import jax

    from benchmarks.planning import host_seconds, noted

    device = jax.devices(platform)[0]
    model, X, y, held_out = _make_fit(task, n_rows, backend="jax", device=device)
    fit = partial(model.fit, X, y)
    cold, peak = time_and_peak(fit)
    figures = {"first fit (s)": cold, "fit from host (s)": best(fit)}
    if platform != "cpu":
        peak = device.memory_stats()["peak_bytes_in_use"] / 1e6
    with noted() as answers:
        fit()
    figures["planning (s)"] = host_seconds(fit, answers, repeats=2)[1]
    sending = best(lambda: jax.device_put(X, device, may_alias=False).block_until_ready())
    figures["sending (GB/s)"] = X.nbytes / sending / 1e9
    figures["table (GB)"] = X.nbytes / 1e9
    rows, labels, pytree = jax.block_until_ready(jax.device_put((X, y, model.to_jax()), device))
    if platform != "cpu":
        figures["fit on device (s)"] = best(lambda: model.fit(rows, labels))
    predict = jax.jit(lambda pytree, rows: pytree.predict_proba(rows))
    model.set_params(backend="native", device="cpu")
    expected = model.predict_proba(X[:1000])
    np.testing.assert_allclose(np.asarray(predict(pytree, rows))[:1000], expected, atol=1e-5)
    return figures | {
        "predicted rows a second": n_rows / best(lambda: predict(pytree, rows).block_until_ready()),
        "peak (MB)": peak,
        "accuracy": model.score(*held_out),
        "trees": _digest(model),
    }


def _xgboost(device, task, n_rows):
    model, X, y, held_out = _make_fit(task, n_rows)
    learner = XGBoost(False, {"max_depth": model.max_depth, "device": device})
    if task == "forest":
        # It draws rows without replacement, so it gets as many as a bootstrap has distinct ones.
        learner.parameters |= {
            "num_parallel_tree": model.n_estimators,
            "subsample": 1 - np.exp(-1),
            "colsample_bynode": (isqrt(X.shape[1]) + 0.5) / X.shape[1],
        }
    return _peer(partial(learner.fit, X, y, None), learner.predict, held_out)


def _cuml(task, n_rows):
    from cuml.ensemble import RandomForestClassifier

    model, X, y, held_out = _make_fit(task, n_rows)
    peer = RandomForestClassifier(
        n_estimators=model.n_estimators, max_depth=model.max_depth, max_features="sqrt"
    )
    return _peer(partial(peer.fit, X, y), peer.predict, held_out)


def _peer(fit, predict, held_out):
    figures = {"first fit (s)": once(fit), "fit from host (s)": best(fit)}
    return figures | {"accuracy": float(np.mean(predict(held_out[0]) == held_out[1]))}


def _print_constants(largest, starting):
    """Those of the rule that picks a device, from the largest tree and the forest."""
    from jaxtree._grow import estimates

    (core, gpu), (core_forest, gpu_forest) = largest["classes"], largest["forest"]
    cells, sending = 1e9 * core["cells (G)"], gpu["table (GB)"] / gpu["sending (GB/s)"]
    on_device = gpu["fit from host (s)"] - gpu["planning (s)"] - sending
    by_leaf = gpu_forest["planning (s)"] / core_forest["leaves, at most"]
    measured = {
        "CORE_CELL_SECONDS": core["n_jobs=1 (s)"] / cells,
        "GPU_CELL_SECONDS": on_device / cells,
        "PLANNING_SECONDS": gpu["planning (s)"] - by_leaf * core["leaves, at most"],
        "PLANNING_LEAF_SECONDS": by_leaf,
        "SENDING_BYTE_SECONDS": 1e-9 / gpu["sending (GB/s)"],
        "COMPILING_SECONDS": starting + gpu["first fit (s)"] - gpu["fit from host (s)"],
    }
    print("\n| in jaxtree/_grow/estimates.py | assumed | measured |\n| --- | --: | --: |")
    for name, value in measured.items():
        print(f"| {name} | {getattr(estimates, name):.2g} | {value:.2g} |")


def _plot(rows, path):
    from matplotlib.figure import Figure

    from benchmarks.recording import DEPTH, N_COLUMNS

    rows = [row for row in rows if row["case"].startswith("tree")]
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, name in zip(figure.subplots(2, 2).flat, PLOTTED, strict=True):
        for index, learner in enumerate(dict.fromkeys(row["learner"] for row in rows)):
            own = [row for row in rows if row["learner"] == learner and name in row["figures"]]
            sizes = [int(row["case"].split()[-1].replace(",", "")) for row in own]
            values = [row["figures"][name] for row in own]
            axes.loglog(sizes, values, "o-", color=f"C{index}", label=learner)
        axes.set(xlabel="rows", title=name)
    figure.axes[0].legend()
    figure.suptitle(f"One tree of depth {DEPTH} on {N_COLUMNS} columns")
    figure.savefig(path, dpi=130)
