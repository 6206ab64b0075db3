"""A model as versioned state: what both a file and a pickle hold.

The names written here are the format (docs/file-format.md). A change to them needs a step in
`migrations.py`, so that the code here reads the current version alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtree._prune.path import PruningPath
from jaxtree._schema import Column, Schema
from jaxtree._storage.checks import check_tree, require
from jaxtree._storage.migrations import VERSION, migrate
from jaxtree._storage.spelling import Spelling, read_spelling, spelling_state
from jaxtree._storage.values import decode, encode
from jaxtree._tree import Tree

FORMAT = "jaxtree"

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
# These are null where they are not known.
_OPTIONAL_TREE_ARRAYS = {"saw_missing": ("_saw_missing", "|b1")}
# Fields of `Column` that are written only where they hold.
_COLUMN_FACTS = ("by_day", "empty", "too_fine", "too_wide")
# Name in the format: the field of `PruningPath`, and its type.
_PATH_ARRAYS = {
    "alpha": ("ccp_alphas", "<f8"),
    "leaves": ("n_leaves", "<i8"),
    "cost": ("costs", "<f8"),
    "score": ("cv_score", "<f8"),
    "score_error": ("cv_std_error", "<f8"),
}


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
        "spelling": None if spelling is None else spelling_state(spelling),
    }


def from_state(state: Any) -> Model:
    require(state["format"] == FORMAT, "it is of another format")
    state = migrate(state)
    tree, path, spelling = state["tree"], state["cv_path"], state["spelling"]
    return Model(
        state["estimator"],
        {name: decode(item) for name, item in state["parameters"].items()},
        None if tree is None else _read_tree(tree),
        decode(state["chosen_alpha"]),
        None if path is None else _read_path(path),
        None if spelling is None else read_spelling(spelling),
    )


def _tree_state(tree: Tree, pickling: bool) -> dict[str, Any]:
    recorded = {
        name: (field, dtype)
        for name, (field, dtype) in _OPTIONAL_TREE_ARRAYS.items()
        if getattr(tree, field) is not None
    }
    columns = [_column_state(column, pickling) for column in tree._schema.columns]
    for feature, cut_values in _cut_values_in_use(tree).items():
        columns[feature]["cut_values"] = [list(pair) for pair in sorted(cut_values.items())]
    return {
        "columns": columns,
        "named": bool(tree._schema.named),
        "keys": list(tree._schema.keys),
        "classes": None if tree._classes is None else encode(list(tree._classes), pickling),
        "impurity_name": tree._impurity_name,
        "multiway": bool(tree._multiway),
        "c45": bool(tree._c45),
        **dict.fromkeys(_OPTIONAL_TREE_ARRAYS),
        **_write_arrays(tree, _TREE_ARRAYS | recorded),
    }


def _cut_values_in_use(tree: Tree) -> dict[int, dict[float, float]]:
    """The columns also know those of pruned splits, and of the folds' trees."""
    used: dict[int, dict[float, float]] = {}
    if tree._cuts_at_values:
        splits = ~tree._is_leaf
        pairs = zip(tree.feature[splits].tolist(), tree.threshold[splits].tolist(), strict=True)
        for feature, threshold in pairs:
            if threshold in (values := tree._schema.columns[feature].cut_values):
                used.setdefault(feature, {})[threshold] = values[threshold]
    return used


def _read_tree(state: dict[str, Any]) -> Tree:
    columns = tuple(_read_column(item) for item in state["columns"])
    recorded = {name: it for name, it in _OPTIONAL_TREE_ARRAYS.items() if state[name] is not None}
    arrays: dict[str, Any] = {field: None for field, _ in _OPTIONAL_TREE_ARRAYS.values()}
    arrays |= _read_arrays(state, _TREE_ARRAYS | recorded)
    tree = Tree(
        Schema(columns, bool(state["named"]), tuple(state["keys"])),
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
        **{fact: True for fact in _COLUMN_FACTS if getattr(column, fact)},
    }


def _read_column(state: dict[str, Any]) -> Column:
    return Column(
        name=state["name"],
        kind=state["kind"],
        categories=_read_tuple(state["categories"]),
        time_zone=state["time_zone"],
        levels=_read_tuple(state["levels"]),
        whole_days=bool(state["whole_days"]),
        category_rows=tuple(state["category_rows"]),
        by_day=bool(state.get("by_day")),
        empty=bool(state.get("empty")),
        too_fine=bool(state.get("too_fine")),
        too_wide=bool(state.get("too_wide")),
        cut_values=dict(state.get("cut_values", ())),
    )


def _read_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(decode(item) for item in items)


def _path_state(path: PruningPath) -> dict[str, Any]:
    chosen = None if path.chosen is None else int(path.chosen)
    return {**_write_arrays(path, _PATH_ARRAYS), "scoring": path.scoring, "chosen": chosen}


def _read_path(state: dict[str, Any]) -> PruningPath:
    arrays: dict[str, Any] = _read_arrays(state, _PATH_ARRAYS)
    shapes = {array.shape for array in arrays.values()}
    require(shapes == {(state["alpha"].size,)}, "the pruning path's arrays differ in shape")
    scoring, chosen = state["scoring"], state["chosen"]
    require(isinstance(scoring, str | None), "the score's name is not text")
    is_entry = type(chosen) is int and 0 <= chosen < state["alpha"].size
    require(chosen is None or is_entry, "the chosen size is not on the pruning path")
    return PruningPath(**arrays, scoring=scoring, chosen=chosen)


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
