"""What each of two processes does for `test_sharing`."""

import os
import pickle
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from examples.two_processes import join, spread
from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._grow import grower
from tests.support.tables import make_table

# The exit status of the process that is lost.
LOST = 42


def cases():
    """Five columns leave one of the four devices idle, and one column a whole process."""
    X, y, weights = make_table(0, 2100, missing=0.1, weights="fractional", dtype=np.float32)
    classifier = DecisionTreeClassifier(
        max_depth=4, categorical_features=[3], pruning="reduced_error"
    )
    one_column = X[:200, :1], X[:200, 1].round() > 0, np.ones(200, np.float32)
    return {
        "classifier": (classifier, (X, y.astype(np.int32), weights.astype(np.float32))),
        "one-column": (DecisionTreeRegressor(), one_column),
    }


def halves(table, number):
    return [spread(np.split(array, 2)[number]) for array in table]


def fit(folder, number):
    for name, (model, table) in cases().items():
        table = halves(table, number)
        result = model.fit(*table), model.predict(table[0])
        (folder / f"{name}-{number}").write_bytes(pickle.dumps(result))


def bad_input(folder, number):
    X, y, _ = cases()["classifier"][1]
    X, labels, gap = halves((X, y, np.append(y[1:], np.nan).astype(np.float32)), number)
    attempts = [
        ({"max_depth": 2 - 3 * number}, labels),
        ({}, y[number:]),
        ({}, gap),
        ({"n_jobs": [1, "many"][number]}, labels),
    ]
    errors = []
    for parameters, target in attempts:
        try:
            DecisionTreeClassifier(**parameters).fit(X, target)
        except (ValueError, RuntimeError) as error:
            errors.append(error)
    (folder / f"errors-{number}").write_text("\n".join(map(str, errors)))


def lose_one(folder, number):
    model, table = cases()["one-column"]
    take = grower.TreeGrower.take

    def take_or_vanish(*arguments):
        (folder / f"growing-{number}").touch()
        return os._exit(LOST) if number else take(*arguments)

    # JAX may end the process from C++, so its last words are caught below Python.
    with (folder / f"stderr-{number}").open("w") as stderr:
        os.dup2(stderr.fileno(), sys.stderr.fileno())
    with patch.object(grower.TreeGrower, "take", take_or_vanish):
        model.fit(*halves(table, number))
    (folder / f"fitted-{number}").touch()


if __name__ == "__main__":
    folder, address, number = sys.argv[1:]
    join(address, int(number), n_devices=2)
    for scene in (bad_input, fit, lose_one):
        scene(Path(folder), int(number))
