"""Scoring every size of a fold's tree at once, and choosing a size from the folds' scores."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer, Real

from jaxtree._predict.route import Parts
from jaxtree._prune.cost_complexity import Links
from jaxtree._prune.held_out import LOSS_TIE, Sample, Tally, visits, whole_and_blended
from jaxtree._prune.path import PruningPath
from jaxtree._prune.scale import shift_for, shifted
from jaxtree._tree import Tree


def typical_alphas(path: PruningPath) -> Float[np.ndarray, "subtrees"]:
    """For each subtree, the geometric middle of the range of alphas that give it."""
    root = np.sqrt(path.ccp_alphas)
    return np.append(root[:-1] * root[1:], np.inf)


def spread_sizes(path: PruningPath, count: int) -> Integer[np.ndarray, "some"]:
    """At most `count` entries, first and last included, about evenly spaced in log(leaves)."""
    leaves = path.n_leaves[::-1]
    if len(leaves) <= count:
        return np.arange(len(leaves))
    wanted = leaves.searchsorted(np.geomspace(1, leaves[-1], count).round())
    # Small sizes coincide; move each repeat on to the next entry.
    rank = np.arange(count)
    distinct = np.minimum(np.maximum.accumulate(wanted - rank), len(leaves) - count) + rank
    return len(leaves) - 1 - distinct[::-1]


class Comparison(NamedTuple):
    # The mean over the folds, and the standard error of its difference from the best.
    score: Float[np.ndarray, "subtrees"]
    std_error: Float[np.ndarray, "subtrees"]
    # The smallest subtree with the best score, and the smallest within its own error of that.
    best: int
    within_error: int


def compare_sizes(scores: Float[np.ndarray, "folds subtrees"]) -> Comparison:
    """Compare fold by fold: a hard fold lowers every size's score, and tells none from another."""
    score = scores.mean(0)
    if not np.isfinite(score).any():
        raise ValueError(
            "Cross-validation gave no size of the tree a finite score; use fewer folds (cv) or "
            "another scoring."
        )
    top = score[np.isfinite(score)].max()
    tie = LOSS_TIE * abs(top)
    best = np.flatnonzero(np.isfinite(score) & (score >= top - tie))[-1]

    # Scores can be too large or too small to square.
    shift = shift_for(np.nan_to_num(scores, posinf=0, neginf=0))
    scaled = shifted(scores, shift)
    with np.errstate(invalid="ignore"):
        spread = shifted((scaled - scaled[:, [best]]).std(0), -shift)
    std_error = spread / np.sqrt(max(len(scores) - 1, 1))
    # Sizes that differ in one fold alone lie exactly one error apart, so rounding must not decide.
    within_error = np.flatnonzero(score + std_error >= score[best] - tie)[-1]
    return Comparison(score, std_error, int(best), int(within_error))


def squared_errors(tree: Tree, links: Links, sample: Sample) -> Float[np.ndarray, "subtrees"]:
    """The mean squared error on the sample of each subtree on the path; for classes, Brier's."""
    whole, blended = whole_and_blended(tree, sample)
    row, node, _ = whole
    tally = Tally(tree)
    tally.add(sample, whole)
    tally.pass_up()
    rises = np.bincount(links.step, tally.squared_savings())
    rises[0] = sample.weight[row] @ _losses(tree, node, tree.value, sample.y[row])
    for parts in visits(tree, sample.matrix, blended):
        rises += _blended_rises(tree, links, sample, parts)
    # Like scikit-learn, count only one of two classes.
    halved = tree._classes is not None and tree.value.shape[-1] == 2
    return rises.cumsum() / sample.weight.sum() / (2 if halved else 1)


def mean_costs(tree: Tree, links: Links, sample: Sample) -> Float[np.ndarray, "subtrees"]:
    """The mean misclassification cost on the sample of each subtree on the path."""
    assert tree._costs is not None
    row, node, _ = ends = whole_and_blended(tree, sample)[0]
    tally = Tally(tree)
    tally.add(sample, ends)
    tally.pass_up()
    rises = np.bincount(links.step, tally.error_savings(ties=0))
    predicted = tree._best_class(tree.value[:, 0])[node]
    rises[0] = sample.weight[row] @ tree._costs[sample.y[row, 0], predicted]
    return rises.cumsum() / sample.weight.sum()


def _losses(
    tree: Tree,
    index: Integer[np.ndarray, "n"],
    values: Float[np.ndarray, "values outputs classes"],
    y: Real[np.ndarray, "n outputs"],
) -> Float[np.ndarray, "n"]:
    """The squared error of `values[index]`."""
    if tree._classes is None:
        return ((y - values[index, :, 0]) ** 2).mean(-1)
    right = values[index[:, None], np.arange(y.shape[1]), y]
    return ((values**2).sum(-1)[index] - 2 * right + 1).mean(-1)


def _blended_rises(
    tree: Tree, links: Links, sample: Sample, parts: Parts
) -> Float[np.ndarray, "subtrees"]:
    """The loss of rows that blend in the whole tree, then its rise at each step of the path.

    A row's answer is the root's, moved by each visit to a child for as long as the parent is split.
    So follow each row from the root alone to the whole tree, adding the moves as they come.
    """
    steps = len(links.path.ccp_alphas)
    row, node, weight = parts
    step = np.where(node > 0, links.step[tree._parent[node]], steps)
    order = np.argsort(row * (steps + 1) - step)
    row, node, weight, step = row[order], node[order], weight[order], step[order]

    first = node == 0
    moves = weight[:, None, None] * (tree.value[node] - tree.value[tree._parent[node]])
    moves[first] = 0
    moved = moves.cumsum(0)
    answers = tree.value[0] + moved - moved[first][first.cumsum() - 1]
    loss = sample.weight[row] * _losses(tree, np.arange(len(row)), answers, sample.y[row])

    rises = np.bincount(step, -np.diff(loss, prepend=0), steps + 1)[:steps]
    rises[0] = loss[np.roll(first, -1)].sum()
    return rises
