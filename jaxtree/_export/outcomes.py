"""What is said of a node beside its condition, and of the whole tree below its last line."""

import math
from typing import NamedTuple

import numpy as np

from jaxtree._export import formatting, style
from jaxtree._export.view import View
from jaxtree._tree import BLEND, Tree


class Outcome(NamedTuple):
    """`bad (weighted 68.9%)` and `3,238 rows, 354 bad`."""

    prediction: str
    rows: str


def outcome(
    view: View,
    node: int,
    *,
    stop: bool = False,
    digits: int = formatting.MEAN_DIGITS,
    of_class: int | None = None,
) -> Outcome:
    """What the node predicts for each output, or else the share `of_class`.

    A share that is not the rows' own says so, and the plain count follows the rows. No training
    row is among those that `stop` at a split.
    """
    tree = view.tree
    rows = formatting.rows(0 if stop else tree.n_node_samples.item(node))
    if view.labels is None:
        means = [view.amount(value, digits) for value in tree.value[node, :, 0].tolist()]
        return Outcome("; ".join(means), rows)

    shown = tree._best_class(tree.value[node]).tolist() if of_class is None else [of_class]
    predictions, counts = [], []
    for output, k in enumerate(shown):
        label = formatting.name(view.labels[output][k])
        share = formatting.percent(tree.value.item(node, output, k))
        if qualifier := _qualifier(tree, node, output, k):
            share = f"{qualifier} {share}"
            counts.append(f"{tree._counts.item(node, output, k):,} {label}")
        predictions.append(f"{label} ({share})" if of_class is None else f"{share} {label}")
    if counts and not stop:
        rows = f"{rows}, {'; '.join(counts)}"
    return Outcome("; ".join(predictions), rows)


def _qualifier(tree: Tree, node: int, output: int, k: int) -> str:
    """Why the share of class `k` is not its rows over the node's; empty if it is."""
    share = tree.value.item(node, output, k)
    if math.isclose(share, tree._counts.item(node, output, k) / tree.n_node_samples.item(node)):
        return ""
    weight = share * tree.weighted_n_node_samples.item(node)
    is_weighted = math.isclose(weight, tree._raw.item(node, output, k), rel_tol=1e-6)
    return "weighted" if is_weighted else "constrained"


def centre_name(tree: Tree) -> str:
    """What a regression tree's node predicts."""
    centre = "median" if tree._impurity_name == "absolute_error" else "mean"
    return f"weighted {centre}" if _has_weights(tree) else centre


def centre_of_target(tree: Tree) -> str:
    """`mean of price`, or `mean` where the target had no name."""
    centre, target = centre_name(tree), tree._schema.target
    return centre if target is None else f"{centre} of {formatting.name(target)}"


def with_target(tree: Tree, prediction: str) -> str:
    """For a box of a picture: `price 3,928`, if it is an amount and the target had a name."""
    if tree._classes is not None or tree._schema.target is None:
        return prediction
    return (
        f"{style.clip_line(formatting.name(tree._schema.target), style.TARGET_LIMIT)} {prediction}"
    )


def closing_sentences(view: View) -> list[str]:
    """What the short form leaves unsaid: where the values go that no condition names."""
    tree = view.tree
    if view.full or tree._saw_missing is None:
        return []
    missing = tree._missing_branch[~tree._is_leaf & ~tree._saw_missing]
    unseen = tree._unseen_branch[np.isnan(tree.threshold)]
    heavier = f"takes the branch with more training {'weight' if _has_weights(tree) else 'rows'}"
    sentences = []
    if (tree._missing_branch == BLEND).any():
        sentences.append("A missing value follows every branch, in proportion to training weight.")
    if tree._may_stop.any():
        value = "category" if tree._blends else "category or a missing value"
        sentences.append(f"A {value} with no branch gets the prediction of its split.")
    if (unseen >= 0).any():
        sentences.append(f"A category or a missing value that a split never saw {heavier}.")
    elif (missing >= 0).any():
        value = "number" if len(unseen) else "value"
        sentences.append(f"A missing {value}, at a split that saw none, {heavier}.")
    if tree._costs is not None and (tree._best_class(tree.value) != tree.value.argmax(-1)).any():
        sentences.append("Each class is the one of least expected cost.")
    if tree._classes is None and centre_name(tree) != "mean":
        sentences.append(f"Predictions are {centre_name(tree)}s.")
    return sentences


def _has_weights(tree: Tree) -> bool:
    return bool((tree.weighted_n_node_samples != tree.n_node_samples).any())
