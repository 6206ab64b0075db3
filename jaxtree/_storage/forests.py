"""The state of a forest: each array of its packed trees, end to end."""

from typing import Any

import numpy as np

from jaxtree._forest.forest import Forest, Member, OutOfBag
from jaxtree._forest.packing import PackedTree
from jaxtree._forest.samples import Sampling
from jaxtree._storage.checks import check_tree, require
from jaxtree._storage.columns import columns_state, read_columns
from jaxtree._storage.values import decode, encode

# These may be floats, and the other arrays of a tree are signed integers.
_REAL_ARRAYS = ("threshold", "weight", "impurity", "raw_value", "value")
_MAX_SEED = 2**32 - 1
_MAX_DRAWS = 2**31 - 1


def forest_state(forest: Forest, pickling: bool) -> dict[str, Any]:
    members = forest.members
    samplings = list(dict.fromkeys(member.sampling for member in members))
    by_name = zip(PackedTree._fields, zip(*(it.packed for it in members), strict=True), strict=True)
    return columns_state(forest, pickling) | {
        "samplings": [
            {"rows": it.n_rows, "draws": it.n_draws, "odds": it.odds, "checksum": it.checksum}
            for it in samplings
        ],
        "trees": [[it.impurity_name, it.seed, samplings.index(it.sampling)] for it in members],
        "lengths": np.array([[len(array) for array in it.packed] for it in members], "<i8"),
        "arrays": {name: np.concatenate(arrays) for name, arrays in by_name},
    }


def read_forest(state: dict[str, Any]) -> Forest:
    samplings = [_read_sampling(each) for each in state["samplings"]]
    lengths, arrays = state["lengths"], [state["arrays"][name] for name in PackedTree._fields]
    require(state["trees"] and lengths.dtype == "<i8", "it has no trees")
    require(lengths.shape == (len(state["trees"]), len(arrays)), "the trees' lengths are wrong")
    for name, array, own in zip(PackedTree._fields, arrays, lengths.T, strict=True):
        require(
            array.dtype.kind in ("if" if name in _REAL_ARRAYS else "i"), f"{name!r} is mistyped"
        )
        require(own.min() >= 0 and sum(own.tolist()) == len(array), f"{name!r} has a wrong length")
    parts = [np.split(it, ends[:-1]) for it, ends in zip(arrays, lengths.cumsum(0).T, strict=True)]
    members = []
    for (impurity_name, seed, sampling), *own in zip(state["trees"], *parts, strict=True):
        require(type(seed) is int and 0 <= seed <= _MAX_SEED, "a tree's seed is out of range")
        members.append(Member(PackedTree(*own), impurity_name, seed, samplings[sampling]))
        _check_shape(members[-1].packed)
    forest = Forest(*read_columns(state), tuple(members))
    with np.errstate(all="ignore"):
        for tree in forest.trees():
            check_tree(tree)
    return forest


def out_of_bag_state(out_of_bag: OutOfBag, pickling: bool) -> dict[str, Any]:
    return {"values": out_of_bag.values, "score": encode(out_of_bag.score, pickling)}


def read_out_of_bag(state: dict[str, Any], forest: Forest) -> OutOfBag:
    values, shape = state["values"], (forest.members[-1].sampling.n_rows, *forest.value_shape)
    require(values.dtype == "<f8" and values.shape == shape, "the out-of-bag values are misshapen")
    return OutOfBag(values, decode(state["score"]))


def _read_sampling(state: dict[str, Any]) -> Sampling:
    n_rows, n_draws, odds = state["rows"], state["draws"], state["odds"]
    for count in (n_rows, 1 if n_draws is None else n_draws):
        require(type(count) is int and 0 < count <= _MAX_DRAWS, "a sample's size is out of range")
    if odds is not None:
        require(odds.dtype == "<f8" and odds.shape == (n_rows,), "the odds do not match the rows")
        require(odds.min() >= 0 and 0 < odds.sum() < np.inf, "the rows' odds are out of range")
    return Sampling(n_rows, n_draws, odds, int(state["checksum"]))


def _check_shape(tree: PackedTree) -> None:
    """What it takes to unpack the tree, in memory that follows the file's size."""
    waiting = 1 + np.where(tree.feature >= 0, 1, -1).cumsum()
    require(waiting.size and waiting[-1] == 0 and waiting[:-1].all(), "the nodes are not one tree")
    n_nodes, n_kept = len(tree.feature), len(tree.rows)
    of_splits = tree.threshold, tree.missing_branch, tree.unseen_branch, tree.saw_missing
    of_kept = tree.rows, tree.weight, tree.impurity
    require(
        {array.shape for array in (*of_splits, tree.n_listed)} == {(n_nodes // 2,)}
        and {array.shape for array in of_kept} in ({(n_nodes,)}, {(n_nodes // 2 + 1,)})
        and len(tree.raw_value) == len(tree.class_rows) == n_kept
        and tree.value.shape in [(count, *tree.raw_value.shape[1:]) for count in (0, n_nodes)],
        "a tree's arrays differ in shape",
    )
    require(tree.weight > 0, "a node has no weight")
    n_listed = tree.n_listed.tolist()
    require(
        min(n_listed, default=0) >= 0 and sum(n_listed) == len(tree.category_code),
        "the lists of categories have wrong lengths",
    )
    branches = np.concatenate([tree.missing_branch, tree.unseen_branch[np.isnan(tree.threshold)]])
    require(branches >= 0, "a split has no branch for some value")
