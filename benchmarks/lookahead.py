"""Small trees by greedy growth, by looking ahead, and by ConTree, which finds the best of all.

Each `.npz` file in the folder holds a table's `X`, `y`, `X_test` and `y_test`. Every figure is
a mean over the tables.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from pycontree import ConTree

from benchmarks.meters import best, once
from benchmarks.report import OURS, PEER
from jaxtree import DecisionTreeClassifier

LIMITS = {"max_depth": (2, 3, 4, 5, 6), "max_leaf_nodes": (4, 6, 8, 12, 16, 24, 32)}
# ConTree has no limit on leaves, and at depth 4 it runs out of time on most tables.
CONTREE_DEPTHS = (2, 3)
CONTREE_SECONDS = 120
LEARNERS = {
    "greedy": DecisionTreeClassifier,
    "lookahead": partial(DecisionTreeClassifier, splitter="lookahead", ccp_cost="error"),
    "ConTree": partial(ConTree, time_limit=CONTREE_SECONDS),
}
COLOURS = {"greedy": PEER, "lookahead": OURS, "ConTree": "#D55E00"}


class Figures(NamedTuple):
    leaves: float
    training: float
    held_out: float
    seconds: float


def measure(learner, limit, size, table):
    model = LEARNERS[learner](**{limit: size})
    fit = partial(model.fit, table["X"], table["y"])
    first = once(fit)
    return Figures(
        leaves=model.get_num_leaf_nodes() if learner == "ConTree" else model.get_n_leaves(),
        training=np.mean(model.predict(table["X"]) == table["y"]),
        held_out=np.mean(model.predict(table["X_test"]) == table["y_test"]),
        seconds=first if learner == "ConTree" else best(fit),
    )


def trials(learners):
    for limit, sizes in LIMITS.items():
        for size in sizes:
            for learner in learners:
                if learner != "ConTree" or (limit == "max_depth" and size in CONTREE_DEPTHS):
                    yield learner, limit, size


def plot(results, path):
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    titles = {"max_depth": "Limited in depth", "max_leaf_nodes": "Limited in leaves"}
    for axes, limit in zip(figure.subplots(1, 2, sharey=True), LIMITS, strict=True):
        for learner, colour in COLOURS.items():
            own = [found for trial, found in results.items() if trial[:2] == (learner, limit)]
            if own:
                leaves, _, held_out, _ = zip(*own, strict=True)
                axes.plot(leaves, held_out, "o-", color=colour, label=learner)
        axes.set(xscale="log", xlabel="leaves")
        axes.set_xticks([4, 8, 16, 32], ["4", "8", "16", "32"])
        axes.minorticks_off()
        axes.set_title(titles[limit], loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
    figure.supylabel("held-out accuracy", fontsize=10)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.lookahead", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    tables = [dict(np.load(file)) for file in sorted(arguments.folder.glob("*.npz"))]
    if not tables:
        parser.error(f"{arguments.folder} holds no .npz file")

    print("| limit | learner | leaves | training | held out | fit (s) |")
    print("|---|---|--:|--:|--:|--:|")
    results = {}
    for learner, limit, size in trials(arguments.learners):
        found = Figures(*np.mean([measure(learner, limit, size, table) for table in tables], 0))
        results[learner, limit, size] = found
        cells = "{:.1f} | {:.4f} | {:.4f} | {:.3g}".format(*found)
        print(f"| `{limit}={size}` | {learner} | {cells} |", flush=True)
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
