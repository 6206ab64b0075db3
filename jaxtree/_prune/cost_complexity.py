"""Cost-complexity pruning: the smallest subtree that minimises cost + α · leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer

from jaxtree._data.costs import cost_weights
from jaxtree._prune.bottom_up import split_savings
from jaxtree._prune.path import PruningPath
from jaxtree._prune.scale import shifted, with_finite_costs
from jaxtree._tree import Tree, collapse_nodes

COSTS = ("impurity", "entropy", "gini", "error")
# A split that saves less than this share of its node's cost saves only rounding error.
SAVING_NOISE = 2.0**-46
# Alphas this close, relatively, are one: a saving can lose five digits to cancellation.
ALPHA_TIE = 1e-10
# Where the splits that save nothing go, since an alpha of 0 prunes nothing.
LEAST_ALPHA = np.finfo(np.float64).tiny


class Links(NamedTuple):
    """The weakest-link sequence of one tree."""

    path: PruningPath
    # The first entry of the path in which each node is not split.
    step: Integer[np.ndarray, "nodes"]

    def step_at(self, alpha: Float[np.ndarray, "*shape"]) -> Integer[np.ndarray, "*shape"]:
        """The entry of the path that each alpha gives."""
        return self.path.ccp_alphas.searchsorted(alpha * (1 + ALPHA_TIE), side="right") - 1


def prune_cost_complexity(tree: Tree, alpha: float, cost: str = "impurity") -> Tree:
    """The smallest subtree that minimises Σ (N_t / N) · cost_t + alpha · leaves; 0 keeps all."""
    finite, shift = with_finite_costs(tree)
    links = weakest_links(finite, cost)
    least = LEAST_ALPHA if alpha > 0 else 0.0
    return collapse_nodes(tree, links.step <= links.step_at(shifted(alpha, shift).clip(least)))


def pruning_path(tree: Tree, cost: str = "impurity") -> PruningPath:
    """Every subtree that some alpha gives."""
    finite, shift = with_finite_costs(tree)
    path = weakest_links(finite, cost).path
    alphas, costs = shifted(path.ccp_alphas, -shift), shifted(path.costs, -shift)
    return replace(path, ccp_alphas=alphas, costs=costs)


def weakest_links(tree: Tree, cost: str) -> Links:
    """The path, and where on it each split goes."""
    costs = node_costs(tree, cost)
    savings = split_savings(tree, costs)
    savings[savings <= SAVING_NOISE * costs] = 0
    alpha = _critical_alphas(tree, savings)
    for nodes in tree._levels[1:]:
        alpha[nodes] = np.minimum(alpha[nodes], alpha[tree._parent[nodes]])

    splits = np.flatnonzero(~tree._is_leaf)
    splits = splits[np.argsort(alpha[splits])]
    alphas = np.concatenate([[0.0], np.maximum(alpha[splits], LEAST_ALPHA)])
    opens_step = np.concatenate([[True], alphas[1:] > alphas[:-1] * (1 + ALPHA_TIE)])
    step = np.zeros(tree.node_count, np.intp)
    step[splits] = opens_step[1:].cumsum()

    lost_leaves = np.bincount(step, np.maximum(tree._n_children - 1, 0)).astype(np.intp)
    path = PruningPath(
        ccp_alphas=alphas[opens_step],
        n_leaves=tree.n_leaves - lost_leaves.cumsum(),
        costs=costs[tree._is_leaf].sum() + np.bincount(step, savings).cumsum(),
    )
    return Links(path, step)


def node_costs(tree: Tree, cost: str) -> Float[np.ndarray, "nodes"]:
    """Each node's cost as a leaf, times its share of the training weight.

    With misclassification costs, "impurity" and "error" are the expected cost, and "gini" and
    "entropy" are of the weighted classes.
    """
    weight = tree.weighted_n_node_samples
    if tree._classes is None:
        check_regression_cost(cost, tree._impurity_name)
    if tree._classes is None or (cost == "impurity" and tree._costs is None):
        return tree.impurity * (weight / weight[0])
    classes = tree._raw / weight[0]
    if tree._costs is not None:
        if cost in ("impurity", "error"):
            return (classes[:, 0] @ tree._costs).min(-1)
        classes = classes * cost_weights(tree._costs)
    return total_impurity(classes, cost).mean(-1)


def total_impurity(
    classes: Float[np.ndarray, "... classes"], name: str
) -> Float[np.ndarray, "..."]:
    """Weight × the "error", "gini" or "entropy" (in bits) of these class weights."""
    total = classes.sum(-1, keepdims=True)
    if name == "error":
        return total[..., 0] - classes.max(-1)
    if name == "gini":
        return (classes * ((total - classes) / total)).sum(-1)
    return (classes * np.log2(total / np.where(classes > 0, classes, total))).sum(-1)


def check_regression_cost(cost: str, impurity_name: str) -> None:
    """A regression tree records no cost but its own impurity."""
    if cost != "impurity" and (cost != "error" or impurity_name == "poisson"):
        raise ValueError(
            f"ccp_cost={cost!r} does not apply to a regression tree grown by {impurity_name}; "
            "use ccp_cost='impurity'."
        )


def _critical_alphas(tree: Tree, savings: Float[np.ndarray, "nodes"]) -> Float[np.ndarray, "nodes"]:
    """The alpha at which each split would go if it were the root; 0 at a leaf.

    A *link* is a group of splits that go at one alpha: their saving ÷ the leaves that they add. A
    node's own link takes in the links below it that would outlast it. The others pass upwards.
    """
    saving, leaves = savings.copy(), tree._n_children - 1.0
    alpha, slot = np.zeros(tree.node_count), np.zeros(tree.node_count, np.intp)
    links = holders = np.zeros(0, np.intp)
    for level in reversed(tree._levels[:-1]):
        nodes = level[~tree._is_leaf[level]]
        slot[nodes] = np.arange(len(nodes))
        holders = tree._parent[holders]
        alpha[nodes] = saving[nodes] / leaves[nodes]

        # Newton's method: taking links in raises the alpha, so that some of them drop out again.
        taken = np.flatnonzero(alpha[links] > alpha[holders])
        while True:
            link, holder = links[taken], holders[taken]
            joint_saving = saving[nodes] + np.bincount(slot[holder], saving[link], len(nodes))
            joint_leaves = leaves[nodes] + np.bincount(slot[holder], leaves[link], len(nodes))
            alpha[nodes] = joint_saving / joint_leaves
            outlasts = alpha[link] >= alpha[holder]
            if outlasts.all():
                break
            taken = taken[outlasts]
        saving[nodes], leaves[nodes] = joint_saving, joint_leaves
        links = np.concatenate([np.delete(links, taken), nodes])
        holders = np.concatenate([np.delete(holders, taken), nodes])
    return alpha
