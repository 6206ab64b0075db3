"""The invariants that prediction, pruning and export rely on, checked for a tree from outside."""

from typing import get_args

import numpy as np
from jaxtyping import Int

from jaxtree._schema import Kind, Schema
from jaxtree._tree import BLEND, LEAF, STATISTICS, STOP, Tree

_CLASS_IMPURITIES = ("gini", "entropy")
_VALUE_IMPURITIES = ("squared_error", "poisson", "absolute_error")


def check_tree(tree: Tree) -> None:
    """Raise a ValueError that names the first broken invariant. Each step trusts those before."""
    _check_columns(tree._schema)
    _check_shapes(tree)
    _check_numbering(tree)
    _check_splits(tree)
    _check_categories(tree)
    _check_statistics(tree)
    _check_costs(tree)
    _check_signs(tree)


def require(condition: object, fault: str) -> None:
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise ValueError(fault)


def _check_columns(schema: Schema) -> None:
    require(schema.columns, "there are no columns")
    require(
        len(set(schema.keys)) == len(schema.keys) in (0, len(schema.columns))
        and all(isinstance(key, str) for key in schema.keys),
        "the columns have wrong keys",
    )
    for column in schema.columns:
        require(isinstance(column.name, str), "a column's name is not text")
        require(column.kind in get_args(Kind), f"column {column.name!r} is of an unknown kind")
        require(isinstance(column.time_zone, str | None), "a time zone is not text")
        require(
            len(set(column.categories)) == len(column.categories),
            f"column {column.name!r} repeats a category",
        )
        require(
            len(set(column.levels)) == len(column.levels)
            and (column.kind == "ordered" or not column.levels),
            f"column {column.name!r} has wrong levels",
        )
        require(
            len(column.category_rows) in (0, len(column.categories))
            and all(type(rows) is int for rows in column.category_rows),
            f"column {column.name!r} has wrong counts of its categories",
        )
        require(
            all(
                type(threshold) is type(value) is float and value <= threshold
                for threshold, value in column.cut_values.items()
            ),
            f"column {column.name!r} has a wrong value for a threshold",
        )


def _check_shapes(tree: Tree) -> None:
    require(
        tree.value.ndim == 3 and tree.value.size, "the values are not nodes × outputs × classes"
    )
    nodes, outputs, width = tree.value.shape
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("_parent", *LEAF, *STATISTICS), (nodes,))
    shapes["value"] = shapes["_raw"] = shapes["_counts"] = (nodes, outputs, width)
    for name in ("_category_node", "_category_code", "_category_branch"):
        shapes[name] = (tree._category_node.size,)
    if tree._saw_missing is not None:
        shapes["_saw_missing"] = (nodes,)
    if tree._classes is None:
        shapes["_counts"] = (nodes, outputs, 0)
    else:
        require(
            len(tree._classes) == outputs
            and all(labels.ndim == 1 and labels.size for labels in tree._classes),
            "an output has no list of classes",
        )
    require(tree.n_classes.max() == width, "the values do not match the number of classes")
    for name, shape in shapes.items():
        require(getattr(tree, name).shape == shape, "the tree's arrays differ in shape")


def _check_numbering(tree: Tree) -> None:
    parent, node = tree._parent[1:], np.arange(1, tree.node_count)
    require(tree._parent[0] == -1, "the root has a parent")
    require((parent >= 0) & (parent < node), "a parent is out of range, or the tree has a cycle")
    size = np.ones(tree.node_count, np.intp)
    for nodes in reversed(tree._levels[1:]):
        np.add.at(size, tree._parent[nodes], size[nodes])
    require(node + size[node] <= parent + size[parent], "the nodes are not numbered depth-first")


def _check_splits(tree: Tree) -> None:
    for name, blank in LEAF.items():
        require(getattr(tree, name)[tree._n_children == 0] == blank, "a leaf has a split")
    if tree._saw_missing is not None:
        require(~tree._saw_missing[tree._n_children == 0], "a leaf has a split")
    splits = np.flatnonzero(tree._n_children)
    feature, branches = tree.feature[splits], tree._n_children[splits]
    require((feature >= 0) & (feature < tree.n_features), "a split's column is out of range")
    categorical = tree._schema.categorical[feature]
    require(
        (branches == 2) | (categorical & tree._multiway & (branches > 2)),
        "a split has the wrong number of branches",
    )
    require(np.isnan(tree.threshold[splits]) == categorical, "a threshold does not suit its column")
    _check_levels(tree, splits)
    missing, unseen = tree._missing_branch[splits], tree._unseen_branch[splits]
    require(
        (missing >= (BLEND if tree._blends else STOP)) & (missing < branches),
        "a branch for missing values is out of range",
    )
    require((unseen >= STOP) & (unseen < branches), "a branch for unseen values is out of range")


def _check_levels(tree: Tree, splits: Int[np.ndarray, "splits"]) -> None:
    columns, feature = tree._schema.columns, tree.feature[splits]
    is_ordered = np.array([column.kind == "ordered" for column in columns])[feature]
    n_levels = np.array([len(column.levels) for column in columns])[feature]
    threshold = tree.threshold[splits]
    is_level = (threshold >= 0) & (threshold < n_levels)
    require((is_level | np.isposinf(threshold))[is_ordered], "a threshold names no level")


def _check_categories(tree: Tree) -> None:
    node, code, branch = tree._category_node, tree._category_code, tree._category_branch
    require((node >= 0) & (node < tree.node_count), "a category's node is out of range")
    require(np.isnan(tree.threshold[node]), "a category is listed at a node that tests none")
    known = tree._schema.n_categories[tree.feature[node]]
    require((code >= 0) & (code < known), "a category is out of range")
    require(
        (branch >= 0) & (branch < tree._n_children[node]), "a category's branch is out of range"
    )
    step = np.diff(node)
    require((step > 0) | ((step == 0) & (np.diff(code) > 0)), "the categories are not in order")


def _check_statistics(tree: Tree) -> None:
    impurities = _VALUE_IMPURITIES if tree._classes is None else _CLASS_IMPURITIES
    require(tree._impurity_name in impurities, "the impurity is unknown")
    require(tree.n_node_samples > 0, "a node has no rows")
    require(tree.weighted_n_node_samples >= 0, "a node's weight is negative or no number")
    require(tree._counts >= 0, "a count is negative")
    require(~np.isnan(tree.value) & ~np.isnan(tree._raw), "a value is no number")
    if tree._classes is not None:
        require((tree.value >= 0) & (tree._raw >= 0), "a class has a negative share")
        for output, count in enumerate(tree.n_classes):
            require(tree.value[:, output, count:] == 0, "a class is out of range")


def _check_costs(tree: Tree) -> None:
    if (costs := tree._costs) is None:
        return
    takes_costs = tree._classes is not None and tree.n_outputs == 1 and not tree._blends
    require(takes_costs, "a tree of this kind has no costs")
    require(costs.shape == (tree.n_classes[0],) * 2, "the costs do not match the classes")
    require(np.isfinite(costs) & (costs >= 0), "a cost is negative or no finite number")
    require(costs.diagonal() == 0, "a right class has a cost")
    require(len(costs) == 1 or costs.any(1), "a class has no cost")


def _check_signs(tree: Tree) -> None:
    if (signs := tree._isotonic_signs) is None:
        return
    require(signs.shape == (tree.n_features,), "the monotonic signs do not match the columns")
    require(np.isin(signs, (-1, 0, 1)), "a monotonic sign is out of range")
    require(signs[tree._schema.categorical] == 0, "categories have a monotonic sign")
    has_order = tree.n_outputs == 1 and tree.n_classes[0] <= 2
    is_plain = not (tree._blends or tree._may_stop.any()) and tree._n_children.max() <= 2
    require(has_order and is_plain, "a tree of this kind has no monotonic signs")
