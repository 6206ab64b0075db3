"""Fitted trees as nested dicts, the form in which the reference files and the books give theirs."""

import numpy as np
import pytest


def nested(model, node=0):
    tree = model.tree_
    children = [nested(model, child) for child in tree.children(node)]
    if not children:
        shares, weight = tree.value[node, 0], tree.weighted_n_node_samples[node]
        label = model.classes_[np.argmax(shares >= shares.max() - 1e-6)]
        return {"class": label, "weight": weight, "errors": weight * (1 - shares.max())}
    name = model.feature_names_in_[tree.feature[node]]
    if groups := tree.categories(node):
        pairs = zip(groups, children, strict=True)
        return {"feature": name, "children": {level: child for (level,), child in pairs}}
    left, right = children
    threshold = tree.threshold.item(node)
    threshold = tree._schema.columns[tree.feature[node]].cut_values.get(threshold, threshold)
    return {"feature": name, "threshold": threshold, "left": left, "right": right}


def assert_same_tree(ours, theirs, *, is_empty=lambda leaf: False, within=1e-9, at="root"):
    """Equal, but for their empty leaves, and in the figures that their leaves have."""
    assert ours.get("feature") == theirs.get("feature"), at
    if "class" in theirs:
        assert ours["class"] == theirs["class"], at
        for figure in theirs.keys() & {"weight", "errors"}:
            assert ours[figure] == pytest.approx(theirs[figure], rel=1e-9, abs=2e-6), at
        return
    if "threshold" in theirs:
        # A float32 column's value prints as its shortest decimal.
        forms = [ours["threshold"], float(np.float32(ours["threshold"]))]
        assert pytest.approx(theirs["threshold"], rel=0, abs=within) in forms, at
        pairs = {side: (ours[side], theirs[side]) for side in ("left", "right")}
    else:
        own, other = ours["children"], theirs["children"]
        assert own.keys() <= other.keys(), at
        assert all(is_empty(other[level]) for level in other.keys() - own.keys()), at
        pairs = {level: (own[level], other[level]) for level in own}
    for name, pair in pairs.items():
        below = f"{at} > {theirs['feature']}: {name}"
        assert_same_tree(*pair, is_empty=is_empty, within=within, at=below)


def assert_j48_tree(model, theirs, apart=0):
    """Our threshold prints as J48's, unless the two lie `apart`."""
    within = 1e-9 + apart
    assert_same_tree(nested(model), theirs, is_empty=lambda n: n.get("weight") == 0, within=within)
