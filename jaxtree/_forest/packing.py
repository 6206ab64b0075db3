"""A binary tree in about 14 bytes a node, where a `Tree` takes over 100.

Depth-first order and the marks of the leaves give the shape. A split's statistics follow from its
children's, so only the leaves' are kept. Each array has the narrowest type that loses nothing.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Integer, Real, Shaped
from scipy.special import entr, rel_entr

from jaxtree._schema import Schema
from jaxtree._tree import LEAF, Tree

WHOLE_TYPES = [np.iinfo(kind) for kind in (np.int8, np.int16, np.int32)]


class PackedTree(NamedTuple):
    """The arrays are those of `Tree`, for the nodes that their shapes name."""

    feature: Integer[np.ndarray, "nodes"]

    threshold: Float64[np.ndarray, "splits"]
    missing_branch: Integer[np.ndarray, "splits"]
    unseen_branch: Integer[np.ndarray, "splits"]
    saw_missing: Integer[np.ndarray, "splits"]
    # How many of the categories that follow are the split's.
    n_listed: Integer[np.ndarray, "splits"]
    category_code: Integer[np.ndarray, "listed"]
    category_branch: Integer[np.ndarray, "listed"]

    # These are kept for the leaves; or for all nodes, where values are medians or constrained.
    rows: Integer[np.ndarray, "kept"]
    weight: Real[np.ndarray, "kept"]
    impurity: Real[np.ndarray, "kept"]
    raw_value: Real[np.ndarray, "kept outputs classes"]
    class_rows: Integer[np.ndarray, "kept outputs classes"]
    # Empty unless values are constrained.
    value: Real[np.ndarray, "_ outputs classes"]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def pack(tree: Tree, is_constrained: bool) -> PackedTree:
    splits = np.flatnonzero(~tree._is_leaf)
    keeps_all = is_constrained or tree._impurity_name == "absolute_error"
    kept = np.arange(tree.node_count) if keeps_all else np.flatnonzero(tree._is_leaf)
    assert tree._saw_missing is not None

    def of_kept(array: np.ndarray) -> np.ndarray:
        return _narrowed(array.take(kept, axis=0))

    return PackedTree(
        feature=_narrowed(tree.feature),
        threshold=tree.threshold.take(splits),
        missing_branch=tree._missing_branch.take(splits).astype(np.int8),
        unseen_branch=tree._unseen_branch.take(splits).astype(np.int8),
        saw_missing=tree._saw_missing.take(splits).astype(np.int8),
        n_listed=_narrowed(np.bincount(tree._category_node, None, tree.node_count).take(splits)),
        category_code=_narrowed(tree._category_code),
        category_branch=tree._category_branch.astype(np.int8),
        rows=of_kept(tree.n_node_samples),
        weight=of_kept(tree.weighted_n_node_samples),
        impurity=of_kept(tree.impurity),
        raw_value=of_kept(tree._raw),
        class_rows=of_kept(tree._counts),
        value=tree.value[: len(kept) * is_constrained].copy(),
    )


def unpack(
    packed: PackedTree,
    schema: Schema,
    classes: tuple[Shaped[np.ndarray, "classes"], ...] | None,
    impurity_name: str,
) -> Tree:
    is_split = packed.feature >= 0
    splits, kept = np.flatnonzero(is_split), _kept_nodes(packed)
    right = _right_children(is_split)
    parent = np.full(len(is_split), -1)
    parent[splits + 1] = parent[right[splits]] = splits

    def by_node(array: np.ndarray, nodes: np.ndarray, blank: float, kind: type) -> np.ndarray:
        field: np.ndarray = np.full((len(parent), *array.shape[1:]), blank, kind)
        field[nodes] = array
        return field

    raw = by_node(packed.raw_value, kept, 0, float)
    tree = Tree(
        _schema=schema,
        _classes=classes,
        _impurity_name=impurity_name,
        _multiway=False,
        _c45=False,
        _parent=parent,
        feature=packed.feature.astype(np.int64),
        threshold=by_node(packed.threshold, splits, LEAF["threshold"], float),
        _missing_branch=by_node(packed.missing_branch, splits, LEAF["_missing_branch"], np.int64),
        _unseen_branch=by_node(packed.unseen_branch, splits, LEAF["_unseen_branch"], np.int64),
        _saw_missing=by_node(packed.saw_missing, splits, False, bool),
        _category_node=splits.repeat(packed.n_listed),
        _category_code=packed.category_code.astype(np.int64),
        _category_branch=packed.category_branch.astype(np.int64),
        n_node_samples=by_node(packed.rows, kept, 0, np.int64),
        weighted_n_node_samples=by_node(packed.weight, kept, 0, float),
        impurity=by_node(packed.impurity, kept, 0, float),
        value=np.empty_like(raw),
        _raw=raw,
        _counts=by_node(packed.class_rows, kept, 0, np.int64),
    )
    if len(kept) < len(parent):
        _add_up_splits(tree, right)
    tree.value[:] = _values(packed.value, raw, tree.weighted_n_node_samples, classes is not None)
    return tree


def leaf_values(
    packed: PackedTree, has_classes: bool
) -> Float64[np.ndarray, "leaves outputs classes"]:
    """Class shares or means, as the unpacked tree has them."""
    values = _values(packed.value, packed.raw_value, packed.weight, has_classes)
    return values[packed.feature < 0] if len(values) == len(packed.feature) else values


def _values(
    constrained: np.ndarray, raw: np.ndarray, weight: np.ndarray, has_classes: bool
) -> Float64[np.ndarray, "nodes outputs classes"]:
    if len(constrained):
        return constrained.astype(float)
    return np.divide(raw, weight[:, None, None], dtype=float) if has_classes else raw.astype(float)


def _kept_nodes(packed: PackedTree) -> Int[np.ndarray, "kept"]:
    return np.flatnonzero((packed.feature < 0) | (len(packed.rows) == len(packed.feature)))


def _right_children(is_split: Bool[np.ndarray, "nodes"]) -> Int[np.ndarray, "nodes"]:
    """Meaningful at the splits. A split's left child is the node after it.

    Count the branches that wait for their nodes: a split adds one, and a leaf takes one. A split's
    right child is the next node before which as many wait as before the split.
    """
    change = np.where(is_split, 1, -1)
    by_waiting = (change.cumsum() - change).argsort(kind="stable")
    right = np.zeros(len(is_split), np.intp)
    right[by_waiting[:-1]] = by_waiting[1:]
    return right


@np.errstate(over="ignore", invalid="ignore")
def _add_up_splits(tree: Tree, right: Int[np.ndarray, "nodes"]) -> None:
    """Fill in the splits' statistics, from the leaves up."""
    weight, raw, impurity = tree.weighted_n_node_samples, tree._raw, tree.impurity
    for level in reversed(tree._levels):
        splits = level[~tree._is_leaf[level]]
        children = np.stack([splits + 1, right[splits]])
        for field in (tree.n_node_samples, tree._counts, weight):
            field[splits] = field[children].sum(0)
        if tree._classes is not None:
            raw[splits] = raw[children].sum(0)
            continue
        share, means = weight[children] / weight[splits], raw[children]
        mean = raw[splits] = (share[..., None, None] * means).sum(0)
        is_squared = tree._impurity_name == "squared_error"
        between = (means - mean) ** 2 if is_squared else rel_entr(means, mean)
        impurity[splits] = (share * (impurity[children] + between.mean((2, 3)))).sum(0)
    if tree._classes is not None:
        shares = raw[~tree._is_leaf] / weight[~tree._is_leaf, None, None]
        terms = shares * (1 - shares) if tree._impurity_name == "gini" else entr(shares) / np.log(2)
        impurity[~tree._is_leaf] = terms.sum(2).mean(1)


def _narrowed(array: Real[np.ndarray, "*shape"]) -> Real[np.ndarray, "*shape"]:
    least, greatest = array.min(initial=0), array.max(initial=0)
    for kind in WHOLE_TYPES:
        if kind.min <= least and greatest <= kind.max:
            narrow = array.astype(kind.dtype)
            return narrow if array.dtype.kind == "i" or (narrow == array).all() else array
    return array
