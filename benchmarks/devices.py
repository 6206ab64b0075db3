"""CPU against accelerator: the same fit on each kind of device present, at growing sizes."""

import hashlib
import os
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.learners import XGBoost
from benchmarks.meters import best, isolated, time_and_peak
from benchmarks.report import table

N_COLUMNS, DEPTH = 32, 12
PLOTTED = ("fit from host (s)", "fit on device (s)", "predicted rows a second", "peak (MB)")


def compare(results, sizes, plot_path):
    """Return whether the devices grew identical trees."""
    # JAX would otherwise reserve most of the GPU, and hide how much of it a fit takes.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    platforms = isolated(_platforms)
    runs = {f"jaxtree {kind}": partial(_jaxtree, name) for name, kind in platforms.items()}
    if "gpu" not in platforms:
        print("JAX finds no GPU, so only the CPU is measured.")
    elif isolated(_xgboost_has_cuda):
        runs["xgboost cuda"] = _xgboost

    identical = True
    for n_rows in sizes:
        trees = set()
        for name, run in list(runs.items()):
            try:
                figures = isolated(run, n_rows)
            except (MemoryError, RuntimeError, ValueError) as error:
                print(f"{name} stops at {n_rows:,} rows: {error}")
                del runs[name]
                continue
            trees.add(figures.get("tree"))
            results.add(f"{n_rows:,}", name, figures)
        identical &= len(trees - {None}) <= 1
    print(table(results.rows))
    _plot(results.rows, plot_path)
    if len(platforms) > 1:
        print("The trees are identical." if identical else "The trees differ between devices.")
    return identical


def sizes_that_fit():
    """Powers of ten from 100,000 rows, while the host can hold five times the table."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return [10**power for power in range(5, 10) if 5 * 4 * N_COLUMNS * 10**power < memory]


def _platforms():
    import jax

    devices = (jax.devices("cpu")[0], jax.devices()[0])
    return {device.platform: device.device_kind for device in devices}


def _xgboost_has_cuda():
    if not find_spec("xgboost"):
        return False
    import xgboost

    return xgboost.build_info()["USE_CUDA"]


def _table(n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, N_COLUMNS), np.float32)
    signal = (X[:, :7] * X[:, 1:8]).sum(1) + X[:, 8:14].sum(1)
    return X, (signal + rng.standard_normal(n_rows, np.float32) > 0).astype(np.int32)


def _jaxtree(platform, n_rows):
    import jax

    import jaxtree

    (X, y), device = _table(n_rows), jax.devices(platform)[0]
    model = jaxtree.DecisionTreeClassifier(max_depth=DEPTH, device=device)
    cold, peak = time_and_peak(lambda: model.fit(X, y))
    if platform != "cpu":
        peak = device.memory_stats()["peak_bytes_in_use"] / 1e6
    from_host = best(lambda: model.fit(X, y))
    digest = hashlib.sha256()
    for field in ("feature", "threshold", "n_node_samples", "value"):
        digest.update(getattr(model.tree_, field).tobytes())

    rows, labels, tree = jax.block_until_ready(jax.device_put((X, y, model.to_jax()), device))
    model.fit(rows, labels)
    predict = jax.jit(lambda tree, rows: tree.predict(rows))
    return {
        "first fit (s)": cold,
        "fit from host (s)": from_host,
        "fit on device (s)": best(lambda: model.fit(rows, labels)),
        "predicted rows a second": n_rows / best(lambda: predict(tree, rows).block_until_ready()),
        "peak (MB)": peak,
        "tree": digest.hexdigest()[:8],
    }


def _xgboost(n_rows):
    learner = XGBoost(False, {"max_depth": DEPTH, "device": "cuda"})
    return {"fit from host (s)": best(partial(learner.fit, *_table(n_rows), None), repeats=4)}


def _plot(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, name in zip(figure.subplots(2, 2).flat, PLOTTED, strict=True):
        for index, learner in enumerate(dict.fromkeys(row["learner"] for row in rows)):
            own = [row for row in rows if row["learner"] == learner and name in row["figures"]]
            sizes = [int(row["case"].replace(",", "")) for row in own]
            values = [row["figures"][name] for row in own]
            axes.loglog(sizes, values, "o-", color=f"C{index}", label=learner)
        axes.set(xlabel="rows", title=name)
    figure.axes[0].legend()
    figure.suptitle(f"{N_COLUMNS} columns, depth {DEPTH}")
    figure.savefig(path, dpi=130)
