"""The same fit on the CPU's threads, under JAX on the CPU, and on a GPU, at growing sizes."""

import hashlib
import os
from functools import partial
from importlib.util import find_spec

from benchmarks.learners import THREADS, XGBoost
from benchmarks.meters import best, isolated, time_and_peak
from benchmarks.report import table

SIZES = (100_000, 1_000_000, 10_000_000)
THREAD_COUNTS = (1, 2, 4, 8, 16)
PLOTTED = ("first fit (s)", "fit from host (s)", "predicted rows a second", "peak (MB)")


def compare(results, sizes, plot_path):
    """Return whether all of jaxtree's trees of one size are identical."""
    # JAX would otherwise reserve most of the GPU, and hide how much of it a fit takes.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    platforms = isolated(_platforms)
    runs = {"jaxtree, native": _native}
    runs |= {f"jaxtree, JAX on {kind}": partial(_jax, name) for name, kind in platforms.items()}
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
            except MemoryError as error:
                print(f"{name} stops at {n_rows:,} rows: {error}")
                del runs[name]
                continue
            trees.add(figures.get("tree"))
            results.add(f"{n_rows:,}", name, figures)
        identical &= len(trees - {None}) <= 1
    print(table(results.rows))
    _plot(results.rows, plot_path)
    print("The trees are identical." if identical else "The trees differ.")
    return identical


def _platforms():
    import jax

    devices = (jax.devices("cpu")[0], jax.devices()[0])
    return {device.platform: device.device_kind for device in devices}


def _xgboost_has_cuda():
    if not find_spec("xgboost"):
        return False
    import xgboost

    return xgboost.build_info()["USE_CUDA"]


def _make_fit(n_rows, **parameters):
    from benchmarks.recording import make_fit

    return make_fit("classes", n_rows, parameters)


def _digest(tree):
    digest = hashlib.sha256()
    for field in ("feature", "threshold", "n_node_samples", "value", "impurity"):
        digest.update(getattr(tree, field).tobytes())
    return digest.hexdigest()[:8]


def _native(n_rows):
    model, X, y = _make_fit(n_rows, backend="native", device="cpu")
    fit = partial(model.fit, X, y)
    cold, peak = time_and_peak(fit)
    figures = {
        "first fit (s)": cold,
        "fit from host (s)": best(fit),
        "predicted rows a second": n_rows / best(lambda: model.predict(X)),
        "peak (MB)": peak,
    }
    for count in (count for count in THREAD_COUNTS if count <= THREADS):
        model.set_params(n_jobs=count)
        figures[f"n_jobs={count} (s)"] = best(fit, repeats=2)
    return figures | {"tree": _digest(model.tree_)}


def _jax(platform, n_rows):
    import jax

    device = jax.devices(platform)[0]
    model, X, y = _make_fit(n_rows, backend="jax", device=device)
    cold, peak = time_and_peak(lambda: model.fit(X, y))
    figures = {"first fit (s)": cold, "fit from host (s)": best(lambda: model.fit(X, y))}
    if platform != "cpu":
        peak = device.memory_stats()["peak_bytes_in_use"] / 1e6
    rows, labels, tree = jax.block_until_ready(jax.device_put((X, y, model.to_jax()), device))
    if platform != "cpu":
        figures["fit on device (s)"] = best(lambda: model.fit(rows, labels))
    predict = jax.jit(lambda tree, rows: tree.predict(rows))
    return figures | {
        "predicted rows a second": n_rows / best(lambda: predict(tree, rows).block_until_ready()),
        "peak (MB)": peak,
        "tree": _digest(model.tree_),
    }


def _xgboost(n_rows):
    model, X, y = _make_fit(n_rows)
    learner = XGBoost(False, {"max_depth": model.max_depth, "device": "cuda"})
    return {"fit from host (s)": best(partial(learner.fit, X, y, None), repeats=4)}


def _plot(rows, path):
    from matplotlib.figure import Figure

    from benchmarks.recording import DEPTH, N_COLUMNS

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
