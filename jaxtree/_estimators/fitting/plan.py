"""From a table to the fitted tree: grow it, and prune it as the parameters say."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtree._data.dataset import Dataset
from jaxtree._estimators.fitting.costs import CostedGate, Costing
from jaxtree._estimators.fitting.folds import Split
from jaxtree._estimators.fitting.lookahead import better_tree
from jaxtree._estimators.fitting.scoring import Scorer
from jaxtree._estimators.parameters.tables import CROSS_VALIDATED
from jaxtree._grow.grower import grow, grow_together
from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.lookahead.grower import grow_rivals
from jaxtree._grow.placement import cpu_takes_over
from jaxtree._grow.shared.options import Options
from jaxtree._predict.batch import Placement
from jaxtree._prune import scale
from jaxtree._prune.absolute_error import absolute_errors
from jaxtree._prune.collapse import collapse
from jaxtree._prune.cost_complexity import prune_cost_complexity, weakest_links
from jaxtree._prune.cross_validation import (
    compare_sizes,
    mean_costs,
    spread_sizes,
    squared_errors,
    typical_alphas,
)
from jaxtree._prune.held_out import Sample
from jaxtree._prune.path import PruningPath
from jaxtree._prune.pessimistic import prune_pessimistic
from jaxtree._prune.pre import ValidationGate
from jaxtree._prune.raising import prune_with_raising
from jaxtree._prune.reduced_error import prune_reduced_error
from jaxtree._tree import Tree, collapse_nodes

# A scorer predicts a fold once per size; this many sizes still draw a smooth curve.
SCORED_SIZES = 50


@dataclass(frozen=True)
class Plan:
    """All that one fit needs, read and checked."""

    data: Dataset
    options: Options
    placement: Placement
    verbose: bool
    pruning: str | None
    ccp_alpha: float
    ccp_cost: str
    confidence: float
    subtree_raising: bool
    # By true and predicted class. `data` is free of them.
    costs: Float[np.ndarray, "classes classes"] | None = None
    # For splitter="lookahead".
    goal: Goal | None = None
    # For "pre" and "reduced_error".
    validation: Dataset | None = None
    # For "cv" and "cv_1se"; without a scorer, the cost or the squared or absolute error counts.
    folds: tuple[Split, ...] = ()
    scorer: Scorer | None = None


class Fitted(NamedTuple):
    tree: Tree
    ccp_alpha: float | None = None
    cv_path: PruningPath | None = None


@cpu_takes_over
def fit_tree(plan: Plan) -> Fitted:
    plan, shift = _at_safe_scale(plan)
    if plan.pruning in CROSS_VALIDATED:
        return _cross_validate(plan, shift)
    tree = scale.shift_tree(_prune(plan, _grow(plan)), -shift)
    if plan.ccp_alpha > 0:
        tree = prune_cost_complexity(tree, plan.ccp_alpha, plan.ccp_cost)
    return Fitted(tree)


def at_safe_scale(
    data: Dataset, options: Options, validation: Dataset | None = None
) -> tuple[Dataset, Options, int]:
    """With targets that can be squared, also the validation's, and the shift that makes them so."""
    if data.classes is not None:
        return data, options, 0
    shift = scale.shift_for(*(scale.weighed_targets(each) for each in (data, validation) if each))
    least = scale.shifted(options.min_impurity_decrease, scale.cost_shift(options.criterion, shift))
    options = replace(options, min_impurity_decrease=float(least))
    return scale.shift_targets(data, shift), options, shift


def _at_safe_scale(plan: Plan) -> tuple[Plan, int]:
    data, options, shift = at_safe_scale(plan.data, plan.options, plan.validation)
    goal, cost_shift = plan.goal, scale.cost_shift(options.criterion, shift)
    return replace(
        plan,
        data=data,
        validation=plan.validation and scale.shift_targets(plan.validation, shift),
        options=options,
        goal=goal and replace(goal, alpha=float(scale.shifted(goal.alpha, cost_shift))),
    ), shift


def _grow(plan: Plan) -> Tree:
    if plan.goal is not None:
        return _grow_together(plan, [None])[0]
    costing, gate = Costing(plan.data, plan.costs), None
    if plan.pruning == "pre":
        gate = CostedGate(ValidationGate(_validation_sample(plan)), costing)
    data = costing.weighted_data()
    tree = grow(data, plan.options, gate=gate, verbose=plan.verbose, **plan.placement)
    return _collapsed(plan, costing.real_tree(tree))


def _grow_together(plan: Plan, row_sets: list[Int[np.ndarray, "_"] | None]) -> list[Tree]:
    costing = Costing(plan.data, plan.costs)
    data, options, goal = costing.weighted_data(), plan.options, plan.goal
    if goal is None:
        trees = grow_together(data, options, row_sets, verbose=plan.verbose, **plan.placement)
    else:
        if plan.costs is not None:
            # The search knows nothing of expected costs, so alpha acts only in the pruning.
            goal = replace(goal, alpha=0.0)
        rivals = grow_rivals(data, options, goal, row_sets, verbose=plan.verbose, **plan.placement)
        trees = [better_tree(pair, goal) for pair in rivals]
    return [costing.real_tree(tree) for tree in trees]


def _collapsed(plan: Plan, tree: Tree) -> Tree:
    return collapse(tree) if plan.options.criterion == "c45" else tree


def _prune(plan: Plan, tree: Tree) -> Tree:
    if plan.pruning == "reduced_error":
        return prune_reduced_error(tree, _validation_sample(plan))
    if plan.pruning != "pessimistic":
        return tree
    if plan.subtree_raising:
        return prune_with_raising(tree, plan.data, plan.confidence)
    return prune_pessimistic(tree, plan.confidence)


def _validation_sample(plan: Plan) -> Sample:
    assert plan.validation is not None
    return Sample.of(plan.validation, **plan.placement)


def _cross_validate(plan: Plan, shift: int) -> Fitted:
    """Grow one tree on all rows and one per fold, and score the folds' at the first's alphas."""
    trees = _grow_together(plan, [None, *(fold.train for fold in plan.folds)])
    grown, *fold_trees = (_collapsed(plan, tree) for tree in trees)
    links = weakest_links(grown, plan.ccp_cost)
    path = links.path
    tried = np.arange(len(path.costs)) if plan.scorer is None else spread_sizes(path, SCORED_SIZES)
    alphas = typical_alphas(path)[tried]
    pairs = zip(fold_trees, plan.folds, strict=True)
    scores = np.array([_score_fold(plan, tree, fold, alphas, shift) for tree, fold in pairs])

    mean, std_error, best, smallest = compare_sizes(scores)
    chosen = smallest if plan.pruning == "cv_1se" else best

    cost_shift = scale.cost_shift(grown._impurity_name, shift)
    power = 1 if plan.options.criterion == "absolute_error" else 2
    score_shift = power * shift if plan.scorer is None else 0
    cv_path = PruningPath(
        ccp_alphas=scale.shifted(path.ccp_alphas[tried], -cost_shift),
        n_leaves=path.n_leaves[tried],
        costs=scale.shifted(path.costs[tried], -cost_shift),
        cv_score=scale.shifted(mean, -score_shift),
        cv_std_error=scale.shifted(std_error, -score_shift),
        scoring=_score_name(plan),
        chosen=chosen,
    )
    tree = scale.shift_tree(collapse_nodes(grown, links.step <= tried[chosen]), -shift)
    return Fitted(tree, float(cv_path.ccp_alphas[chosen]), cv_path)


def _score_name(plan: Plan) -> str:
    if plan.scorer is not None:
        return plan.scorer.name
    if plan.costs is not None:
        return "negative mean cost"
    if plan.options.criterion == "absolute_error":
        return "negative mean absolute error"
    return "negative mean squared error" if plan.data.classes is None else "negative Brier score"


def _score_fold(
    plan: Plan, tree: Tree, fold: Split, alphas: Float[np.ndarray, "sizes"], shift: int
) -> Float[np.ndarray, "sizes"]:
    """The held-out score of the fold's tree, pruned at each alpha."""
    links = weakest_links(tree, plan.ccp_cost)
    steps = links.step_at(alphas)
    if plan.scorer is None:
        sample = Sample.of(plan.data, fold.test, **plan.placement)
        errors = absolute_errors if plan.options.criterion == "absolute_error" else squared_errors
        return -(errors if plan.costs is None else mean_costs)(tree, links, sample)[steps]
    distinct, index = np.unique(steps, return_inverse=True)
    subtrees = (collapse_nodes(tree, links.step <= step) for step in distinct)
    in_own_unit = (scale.shift_tree(subtree, -shift) for subtree in subtrees)
    return plan.scorer.score(in_own_unit, fold.test)[index]
