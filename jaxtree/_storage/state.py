"""A model as versioned state: what both a file and a pickle hold.

The names written here are the format (docs/file-format.md) and never change. If a later version
stores something else, `from_state` must still read every earlier one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtree._prune.path import PruningPath
from jaxtree._schema import Column, Schema
from jaxtree._storage.checks import check_tree, require
from jaxtree._storage.values import decode, encode
from jaxtree._tree import Tree

FORMAT = "jaxtree"
VERSION = 2

# Name in the format: the field of `Tree`, and its type.
_TREE_ARRAYS = {
    "parent": ("_parent", "<i8"),
    "feature": ("feature", "<i8"),
    "threshold": ("threshold", "<f8"),
    "missing_branch": ("_missing_branch", "<i8"),
    "unseen_branch": ("_unseen_branch", "<i8"),
    "category_node": ("_category_node", "<i8"),
    "category_code": ("_category_code", "<i8"),
    "category_branch": ("_category_branch", "<i8"),
    "rows": ("n_node_samples", "<i8"),
    "weight": ("weighted_n_node_samples", "<f8"),
    "impurity": ("impurity", "<f8"),
    "value": ("value", "<f8"),
    "raw_value": ("_raw", "<f8"),
    "class_rows": ("_counts", "<i8"),
}
# Version 1 lacks these, and a model that came from it is saved without them.
_OPTIONAL_TREE_ARRAYS = {"saw_missing": ("_saw_missing", "|b1")}
# Name in the format: the field of `PruningPath`, and its type.
_PATH_ARRAYS = {
    "alpha": ("ccp_alphas", "<f8"),
    "leaves": ("n_leaves", "<i8"),
    "cost": ("costs", "<f8"),
    "score": ("cv_score", "<f8"),
    "score_error": ("cv_std_error", "<f8"),
}


class NewerFormat(ValueError):
    """The state comes from a later release."""


@dataclass(frozen=True)
class Spelling:
    """How the command line read the training file, so that it reads new ones alike."""

    missing: tuple[str, ...]
    # By column name.
    date_formats: dict[str, str]


@dataclass(frozen=True)
class Model:
    estimator: str
    parameters: dict[str, Any]
    tree: Tree | None
    ccp_alpha: float | None
    cv_path: PruningPath | None
    spelling: Spelling | None


def to_state(model: Model, pickling: bool = False) -> dict[str, Any]:
    path, spelling = model.cv_path, model.spelling
    return {
        "format": FORMAT,
        "version": VERSION,
        "estimator": model.estimator,
        "parameters": {name: encode(value, pickling) for name, value in model.parameters.items()},
        "tree": model.tree and _tree_state(model.tree, pickling),
        "chosen_alpha": encode(model.ccp_alpha),
        "cv_path": None if path is None else _path_state(path),
        "spelling": spelling
        and {"missing": list(spelling.missing), "dates": list(spelling.date_formats.items())},
    }


def from_state(state: Any) -> Model:
    require(state["format"] == FORMAT and type(state["version"]) is int, "it is of another format")
    if state["version"] > VERSION:
        raise NewerFormat(
            f"The model has format version {state['version']}, and this release of jaxtree reads "
            f"up to version {VERSION}. Upgrade jaxtree."
        )
    tree, path, spelling = state["tree"], state["cv_path"], state["spelling"]
    alpha = decode(state["chosen_alpha"])
    return Model(
        state["estimator"],
        {name: decode(item) for name, item in state["parameters"].items()},
        None if tree is None else _read_tree(tree),
        alpha,
        None if path is None else _read_path(path, alpha),
        None if spelling is None else _read_spelling(spelling),
    )


def _tree_state(tree: Tree, pickling: bool) -> dict[str, Any]:
    recorded = {
        name: (field, dtype)
        for name, (field, dtype) in _OPTIONAL_TREE_ARRAYS.items()
        if getattr(tree, field) is not None
    }
    return {
        "columns": [_column_state(column, pickling) for column in tree._schema.columns],
        "named": bool(tree._schema.named),
        "classes": None if tree._classes is None else encode(list(tree._classes), pickling),
        "impurity_name": tree._impurity_name,
        "multiway": bool(tree._multiway),
        "c45": bool(tree._c45),
        **_write_arrays(tree, _TREE_ARRAYS | recorded),
    }


def _read_tree(state: dict[str, Any]) -> Tree:
    columns = tuple(_read_column(item) for item in state["columns"])
    recorded = {name: item for name, item in _OPTIONAL_TREE_ARRAYS.items() if name in state}
    arrays: dict[str, Any] = {field: None for field, _ in _OPTIONAL_TREE_ARRAYS.values()}
    arrays |= _read_arrays(state, _TREE_ARRAYS | recorded)
    tree = Tree(
        Schema(columns, bool(state["named"])),
        None if state["classes"] is None else _read_tuple(state["classes"]),
        state["impurity_name"],
        bool(state["multiway"]),
        bool(state["c45"]),
        **arrays,
    )
    check_tree(tree)
    return tree


def _column_state(column: Column, pickling: bool) -> dict[str, Any]:
    return {
        "name": str(column.name),
        "kind": column.kind,
        "categories": encode(list(column.categories), pickling),
        "time_zone": column.time_zone,
        "levels": encode(list(column.levels), pickling),
        "whole_days": bool(column.whole_days),
        "category_rows": [int(rows) for rows in column.category_rows],
    }


def _read_column(state: dict[str, Any]) -> Column:
    return Column(
        name=state["name"],
        kind=state["kind"],
        categories=_read_tuple(state["categories"]),
        time_zone=state["time_zone"],
        # Version 1 lacks the rest.
        levels=_read_tuple(state.get("levels", ())),
        whole_days=bool(state.get("whole_days")),
        category_rows=tuple(state.get("category_rows", ())),
    )


def _read_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(decode(item) for item in items)


def _path_state(path: PruningPath) -> dict[str, Any]:
    chosen = None if path.chosen is None else int(path.chosen)
    return {**_write_arrays(path, _PATH_ARRAYS), "scoring": path.scoring, "chosen": chosen}


def _read_path(state: dict[str, Any], chosen_alpha: float | None) -> PruningPath:
    arrays: dict[str, Any] = _read_arrays(state, _PATH_ARRAYS)
    shapes = {array.shape for array in arrays.values()}
    require(shapes == {(state["alpha"].size,)}, "the pruning path's arrays differ in shape")
    # Version 1 has neither key, but the alpha tells which entry was chosen.
    at_alpha = np.flatnonzero(state["alpha"] == chosen_alpha).tolist()
    scoring, chosen = state.get("scoring"), state.get("chosen", max(at_alpha, default=None))
    require(isinstance(scoring, str | None), "the score's name is not text")
    is_entry = type(chosen) is int and 0 <= chosen < state["alpha"].size
    require(chosen is None or is_entry, "the chosen size is not on the pruning path")
    return PruningPath(**arrays, scoring=scoring, chosen=chosen)


def _read_spelling(state: dict[str, Any]) -> Spelling:
    formats = {str(name): str(pattern) for name, pattern in state["dates"]}
    return Spelling(tuple(map(str, state["missing"])), formats)


def _write_arrays(owner: object, layout: dict[str, tuple[str, str]]) -> dict[str, np.ndarray]:
    return {
        name: np.asarray(getattr(owner, field)).astype(dtype, casting="safe", copy=False)
        for name, (field, dtype) in layout.items()
    }


def _read_arrays(
    state: dict[str, Any], layout: dict[str, tuple[str, str]]
) -> dict[str, np.ndarray]:
    for name, (_, dtype) in layout.items():
        array = state[name]
        require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name!r} is not {dtype}")
    return {field: np.asarray(state[name]) for name, (field, _) in layout.items()}
