"""A model as versioned state: what both a file and a pickle hold.

The names written here are the format (docs/file-format.md). A change to them needs a step in
`migrations.py`, so that the code here reads the current version alone.
"""

from dataclasses import dataclass
from typing import Any

from jaxtree._forest.forest import Forest, OutOfBag
from jaxtree._prune.path import PruningPath
from jaxtree._storage.arrays import read_arrays, write_arrays
from jaxtree._storage.checks import require
from jaxtree._storage.forests import forest_state, out_of_bag_state, read_forest, read_out_of_bag
from jaxtree._storage.migrations import VERSION, migrate
from jaxtree._storage.spelling import read_spelling, spelling_of, spelling_state, with_spelling
from jaxtree._storage.trees import read_tree, tree_state
from jaxtree._storage.values import decode, encode
from jaxtree._tree import Tree

FORMAT = "jaxtree"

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
    forest: Forest | None
    out_of_bag: OutOfBag | None


def to_state(model: Model, pickling: bool = False) -> dict[str, Any]:
    path, learned = model.cv_path, model.tree or model.forest
    spelling = spelling_of(learned._schema) if learned else None
    return {
        "format": FORMAT,
        "version": VERSION,
        "estimator": model.estimator,
        "parameters": {name: encode(value, pickling) for name, value in model.parameters.items()},
        "tree": model.tree and tree_state(model.tree, pickling),
        "chosen_alpha": encode(model.ccp_alpha),
        "cv_path": None if path is None else _path_state(path),
        "spelling": None if spelling is None else spelling_state(spelling),
        "forest": model.forest and forest_state(model.forest, pickling),
        "out_of_bag": model.out_of_bag and out_of_bag_state(model.out_of_bag, pickling),
    }


def from_state(state: Any) -> Model:
    require(state["format"] == FORMAT, "it is of another format")
    state = migrate(state)
    tree = None if state["tree"] is None else read_tree(state["tree"])
    forest = None if state["forest"] is None else read_forest(state["forest"])
    if state["spelling"] is not None:
        spelling = read_spelling(state["spelling"])
        tree = tree and with_spelling(tree, spelling)
        forest = forest and with_spelling(forest, spelling)
    path = state["cv_path"]
    return Model(
        state["estimator"],
        {name: decode(item) for name, item in state["parameters"].items()},
        tree,
        decode(state["chosen_alpha"]),
        None if path is None else _read_path(path),
        forest,
        read_out_of_bag(state["out_of_bag"], forest) if forest and state["out_of_bag"] else None,
    )


def _path_state(path: PruningPath) -> dict[str, Any]:
    chosen = None if path.chosen is None else int(path.chosen)
    return {**write_arrays(path, _PATH_ARRAYS), "scoring": path.scoring, "chosen": chosen}


def _read_path(state: dict[str, Any]) -> PruningPath:
    arrays: dict[str, Any] = read_arrays(state, _PATH_ARRAYS)
    shapes = {array.shape for array in arrays.values()}
    require(shapes == {(state["alpha"].size,)}, "the pruning path's arrays differ in shape")
    scoring, chosen = state["scoring"], state["chosen"]
    require(isinstance(scoring, str | None), "the score's name is not text")
    is_entry = type(chosen) is int and 0 <= chosen < state["alpha"].size
    require(chosen is None or is_entry, "the chosen size is not on the pruning path")
    return PruningPath(**arrays, scoring=scoring, chosen=chosen)
