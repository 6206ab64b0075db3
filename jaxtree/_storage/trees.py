"""The state of a tree."""

from typing import Any

from jaxtree._storage.arrays import read_arrays, write_arrays
from jaxtree._storage.checks import check_tree
from jaxtree._storage.columns import columns_state, read_columns
from jaxtree._tree import Tree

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
# These are null where they are not known, or do not apply.
_OPTIONAL_TREE_ARRAYS = {
    "saw_missing": ("_saw_missing", "|b1"),
    "costs": ("_costs", "<f8"),
    "isotonic_signs": ("_isotonic_signs", "<i8"),
}


def tree_state(tree: Tree, pickling: bool) -> dict[str, Any]:
    recorded = {
        name: (field, dtype)
        for name, (field, dtype) in _OPTIONAL_TREE_ARRAYS.items()
        if getattr(tree, field) is not None
    }
    state = columns_state(tree, pickling)
    for feature, cut_values in _cut_values_in_use(tree).items():
        pairs = [list(pair) for pair in sorted(cut_values.items())]
        state["columns"][feature]["cut_values"] = pairs
    return state | {
        "impurity_name": tree._impurity_name,
        "multiway": bool(tree._multiway),
        "c45": bool(tree._c45),
        **dict.fromkeys(_OPTIONAL_TREE_ARRAYS),
        **write_arrays(tree, _TREE_ARRAYS | recorded),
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


def read_tree(state: dict[str, Any]) -> Tree:
    recorded = {name: it for name, it in _OPTIONAL_TREE_ARRAYS.items() if state[name] is not None}
    arrays: dict[str, Any] = {field: None for field, _ in _OPTIONAL_TREE_ARRAYS.values()}
    arrays |= read_arrays(state, _TREE_ARRAYS | recorded)
    tree = Tree(
        *read_columns(state),
        state["impurity_name"],
        bool(state["multiway"]),
        bool(state["c45"]),
        **arrays,
    )
    check_tree(tree)
    return tree
