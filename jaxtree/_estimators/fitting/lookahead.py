"""`splitter="lookahead"`: what it cannot go with, and its promise to do no worse than greedy."""

from typing import Any

from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.lookahead.grower import Rivals
from jaxtree._grow.shared.options import Options
from jaxtree._prune.cost_complexity import node_costs, prune_cost_complexity
from jaxtree._tree import Tree

# Objectives this close, relatively, differ only by rounding.
OBJECTIVE_TIE = 2.0**-44


def check_lookahead(model: Any, options: Options) -> None:
    """`options` are what the CART model's parameters came to."""
    if options.max_depth is None and options.max_leaf_nodes is None:
        raise ValueError(
            "splitter='lookahead' searches for the best small tree, so it needs a limit on the "
            "size. Set max_depth, max_leaf_nodes or both."
        )
    refusals = {
        "criterion": (options.criterion in ("gain_ratio", "absolute_error"), "Choose another"),
        "max_features": (options.max_features is not None, "Leave it out"),
        "min_impurity_decrease": (options.min_impurity_decrease > 0, "Set ccp_alpha instead"),
        "monotonic_cst": (options.monotonic is not None, "Leave it out"),
        "multiway": (options.multiway, "Leave it out"),
        "pruning": (model.pruning == "pre", "Take 'reduced_error' or 'cv' instead"),
    }
    for name, (is_refused, remedy) in refusals.items():
        if is_refused:
            raise ValueError(
                f"{name}={getattr(model, name)!r} cannot go with splitter='lookahead'. "
                f"{remedy}, or use splitter='best'."
            )


def better_tree(rivals: Rivals, goal: Goal) -> Tree:
    """The one with the lower objective once pruned; at a tie, the smaller, and then the greedy."""
    (greedy_objective, greedy_leaves), (objective, leaves) = (_merit(tree, goal) for tree in rivals)
    if abs(objective - greedy_objective) <= OBJECTIVE_TIE * greedy_objective:
        return rivals.searched if leaves < greedy_leaves else rivals.greedy
    return rivals.searched if objective < greedy_objective else rivals.greedy


def _merit(tree: Tree, goal: Goal) -> tuple[float, int]:
    if goal.alpha > 0:
        tree = prune_cost_complexity(tree, goal.alpha, goal.cost)
    cost = float(node_costs(tree, goal.cost)[tree._is_leaf].sum())
    return cost + goal.alpha * tree.n_leaves, tree.n_leaves
