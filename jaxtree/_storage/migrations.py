"""The state of any earlier format version as that of the current one.

Nothing else knows the old versions. Each step takes one version to the next, and leaves its
argument as it is. A step that adds a key gives it the value under which the model behaves as it did
in its own release, which need not be today's default.
"""

from typing import Any, TypeAlias

import numpy as np

from jaxtree._storage.checks import require
from jaxtree._storage.spelling import POSIX_CENTURY
from jaxtree._storage.values import decode

State: TypeAlias = dict[str, Any]

VERSION = 3

_CART = ("DecisionTreeClassifier", "DecisionTreeRegressor")


class NewerFormat(ValueError):
    """The state comes from a later release."""


def migrate(state: State) -> State:
    version = state["version"]
    require(type(version) is int and version >= 1, "it is of another format")
    if version > VERSION:
        raise NewerFormat(
            f"The model has format version {version}, and this release of jaxtree reads "
            f"up to version {VERSION}. Upgrade jaxtree."
        )
    for step in _STEPS[version - 1 :]:
        state = step(state)
    return state | {"version": VERSION}


def _to_version_2(state: State) -> State:
    tree, path = state["tree"], state["cv_path"]
    if tree is not None:
        unknown = {"levels": [], "whole_days": False, "category_rows": []}
        tree = tree | {"columns": [unknown | column for column in tree["columns"]]}
    if path is not None:
        # The alpha tells which entry was chosen.
        at_alpha = np.flatnonzero(path["alpha"] == decode(state["chosen_alpha"])).tolist()
        path = {"scoring": None, "chosen": max(at_alpha, default=None)} | path
    return state | {"tree": tree, "cv_path": path}


def _to_version_3(state: State) -> State:
    tree, spelling = state["tree"], state["spelling"]
    # Version 1 did not record `saw_missing`, and version 2 left it out for such a model.
    added: State = {"saw_missing": None, "keys": [], "costs": None, "isotonic_signs": None}
    return state | {
        "parameters": _parameters_of_version_3(state["estimator"], state["parameters"]),
        "tree": None if tree is None else added | tree,
        "spelling": None if spelling is None else _spelling_of_version_3(spelling),
        "forest": None,
        "out_of_bag": None,
    }


def _parameters_of_version_3(estimator: str, given: State) -> State:
    defaults: State = {"use_category_order": False}
    if estimator in _CART:
        defaults["min_samples_category"] = 1
    renamed = {"backend": "native"} if given.get("backend") == "numba" else {}
    return defaults | given | renamed


def _spelling_of_version_3(spelling: State) -> State:
    """Earlier versions kept the markers and the date formats, and took the rest as fixed."""
    others = {"missing": spelling["missing"], "decimal": ".", "century": POSIX_CENTURY}
    columns = [[name, others | {"date_format": pattern}] for name, pattern in spelling["dates"]]
    return {"columns": columns, "others": others, "target": None, "weight": None}


_STEPS = (_to_version_2, _to_version_3)
