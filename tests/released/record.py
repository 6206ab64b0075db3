"""How the files of this folder were made, with the release's `jaxtree` first on the path.

They stand for what users have, so they are never written again by later code.
"""

import io
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxtree._cli.main import main
from tests.released.cases import CASES, table

FOLDER = Path(__file__).parent
# The fields of a tree that are compared bit for bit, and those that may round differently.
EXACT = (
    "_parent",
    "feature",
    "threshold",
    "_missing_branch",
    "_unseen_branch",
    "_category_node",
    "_category_code",
    "_category_branch",
    "n_node_samples",
    "_counts",
)
ROUNDED = ("weighted_n_node_samples", "impurity", "value")
# For each run of the command line: its table, and the options of `fit`.
RUNS = {
    # The release chose this size by its own rule for "cv_1se".
    "cart": ("small mixed", ["--ccp-alpha", "0.048"]),
    "c45": ("small mixed", ["--algorithm", "c45", "--max-depth", "3"]),
    "regression": ("real", ["--max-depth", "3", "--pruning", "none"]),
}
PREDICTED_ROWS = 40


def fitted(name, **parameters):
    table_name, estimator = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return clone(estimator).set_params(**parameters).fit(*table(table_name))


def command_outputs(run, folder):
    """What programs read of the command line, by the name of its file here."""
    table_name, options = RUNS[run]
    X, y, _ = table(table_name)
    frame = pd.DataFrame(X).rename(columns=lambda name: f"x{name}".replace("xx", "x"))
    training, new, model = folder / "training.csv", folder / "new.csv", folder / "model.jaxtree"
    frame.assign(target=y).to_csv(training, index=False)
    frame[:PREDICTED_ROWS].to_csv(new, index=False)
    _output("fit", training, "--target", "target", "--output", model, *options)
    shares = [] if run == "regression" else ["--probabilities"]
    return {
        f"{run}-predictions.csv": _output("predict", model, new, "--node", *shares),
        f"{run}-rules.csv": _output("show", model, "--format", "csv"),
    }


def _output(*arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), newline="")) as stream:
        assert main([str(argument) for argument in arguments]) == 0
    stream.seek(0)
    return stream.read()


def record():
    arrays = {}
    for name in CASES:
        tree = fitted(name).tree_
        arrays |= {f"{name}/{field}": getattr(tree, field) for field in EXACT + ROUNDED}
    np.savez_compressed(FOLDER / "trees.npz", **arrays)

    for run in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in command_outputs(run, Path(folder)).items():
                (FOLDER / name).write_text(text)


if __name__ == "__main__":
    record()
