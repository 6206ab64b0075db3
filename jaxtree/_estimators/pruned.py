"""The estimators' pruning: the parameters that act in `fit`, and the methods of a fitted tree."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable

from jaxtree._data.dataset import Dataset
from jaxtree._data.reading import read_validation
from jaxtree._data.weights import class_weights
from jaxtree._estimators.folds import folds, hold_out, only
from jaxtree._estimators.parameters import CROSS_VALIDATED, HOLD_OUT
from jaxtree._prune.c45 import collapse, prune_with_raising
from jaxtree._prune.cost_complexity import (
    COSTS,
    prune_cost_complexity,
    pruning_path,
    weakest_links,
)
from jaxtree._prune.cross_validation import choose, spread_sizes, squared_errors, typical_alphas
from jaxtree._prune.held_out import Sample
from jaxtree._prune.path import PruningPath
from jaxtree._prune.pessimistic import prune_pessimistic
from jaxtree._prune.pre import ValidationGate
from jaxtree._prune.reduced_error import prune_reduced_error
from jaxtree._prune.redundant import prune_redundant
from jaxtree._tree import Tree, cut
from jaxtree._typing import Host

# A scorer predicts a fold once per size; this many sizes still draw a smooth curve.
SCORED_SIZES = 50
# The arguments of each method of `prune`, with their defaults; `...` marks a required one.
METHODS: dict[str, dict[str, Any]] = {
    "cost_complexity": {"ccp_alpha": ..., "ccp_cost": "impurity"},
    "reduced_error": {"X_val": ..., "y_val": ..., "sample_weight_val": None, "ties": "prune"},
    "pessimistic": {"confidence": 0.25},
    "redundant": {},
}

Grow = Callable[[Dataset, ValidationGate | None], Tree]


class Fitted(NamedTuple):
    tree: Tree
    ccp_alpha: float | None = None
    cv_path: PruningPath | None = None


def fit_pruned(
    estimator: Any, data: Dataset, validation: Dataset | None, grow: Grow, X: Any, y: Any
) -> Fitted:
    """Grow and prune as the estimator's parameters say. `X` and `y` are the user's own."""
    pruning = estimator.pruning

    def grow_whole(rows: Dataset, gate: ValidationGate | None) -> Tree:
        tree = grow(rows, gate)
        return collapse(tree) if tree._c45 else tree

    if pruning in CROSS_VALIDATED:
        return _cross_validate(estimator, data, grow_whole, X, y)
    if pruning in HOLD_OUT:
        if validation is None:
            train, test = hold_out(data, estimator.validation_fraction, estimator.random_state)
            data, validation = only(data, train), only(data, test)
        if pruning == "pre":
            tree = grow_whole(data, ValidationGate(validation))
        else:
            tree = prune_reduced_error(grow_whole(data, None), validation)
    else:
        tree = grow_whole(data, None)
    if pruning == "pessimistic":
        if getattr(estimator, "subtree_raising", False):
            tree = prune_with_raising(tree, data, estimator.confidence)
        else:
            tree = prune_pessimistic(tree, estimator.confidence)
    if estimator.ccp_alpha > 0:
        tree = prune_cost_complexity(tree, estimator.ccp_alpha, estimator.ccp_cost)
    return Fitted(tree)


def _cross_validate(estimator: Any, data: Dataset, grow: Grow, X: Any, y: Any) -> Fitted:
    """Grow one tree on all rows and one per fold, and score the folds' at the first's alphas."""
    splits = folds(data, estimator.cv, estimator.random_state, X, y)
    scorer = None if estimator.scoring is None else check_scoring(estimator, estimator.scoring)
    tree = grow(data, None)
    links = weakest_links(tree, estimator.ccp_cost)
    path = links.path
    tried = np.arange(len(path.costs)) if scorer is None else spread_sizes(path, SCORED_SIZES)
    alphas = typical_alphas(path)[tried]

    scores = np.empty((len(splits), len(tried)))
    for fold, (train, test) in enumerate(splits):
        fold_tree = grow(only(data, train), None)
        fold_links = weakest_links(fold_tree, estimator.ccp_cost)
        steps = fold_links.step_at(alphas)
        if scorer is None:
            errors = squared_errors(fold_tree, fold_links, Sample.of(only(data, test)))
            scores[fold] = -errors[steps]
        else:
            score = _bind_scorer(scorer, X, y, data.weight, test)
            for step in np.unique(steps):
                model = _with_tree(estimator, cut(fold_tree, fold_links.step <= step))
                scores[fold, steps == step] = score(model)

    mean, std_error = scores.mean(0), scores.std(0) / np.sqrt(max(len(splits) - 1, 1))
    chosen = tried[choose(mean, std_error, one_se=estimator.pruning == "cv_1se")]
    cv_path = PruningPath(
        path.ccp_alphas[tried], path.n_leaves[tried], path.costs[tried], mean, std_error
    )
    return Fitted(cut(tree, links.step <= chosen), float(path.ccp_alphas[chosen]), cv_path)


def _bind_scorer(
    scorer: Any, X: Any, y: Any, weight: Any, rows: Annotated[Host, "some"]
) -> Callable[[Any], float]:
    """The scorer as a function of the model alone. It gets the weights if it takes any."""
    X_test, y_test = (_safe_indexing(each, rows) for each in indexable(X, y))
    weighted = weight is not None and "sample_weight" in signature(scorer).parameters
    options = {"sample_weight": np.asarray(weight)[rows]} if weighted else {}
    return lambda model: scorer(model, X_test, y_test, **options)


def _with_tree(estimator: Any, tree: Tree) -> Any:
    """A copy of the estimator, with this tree as all that it has learned."""
    model = object.__new__(type(estimator))
    vars(model).update(vars(estimator), tree_=tree)
    for name in ("ccp_alpha_", "cv_path_"):
        vars(model).pop(name, None)
    return model


class PruningMixin:
    """Pruning of a fitted tree, which needs no training data."""

    _tree: Callable[[], Tree]

    def prune(self, method: str, **arguments: Any) -> Self:
        """A new fitted estimator with a smaller tree, and the matching parameters set.

        - `"cost_complexity"`, with `ccp_alpha` and `ccp_cost="impurity"`: as those parameters.
        - `"reduced_error"`, with `X_val`, `y_val`, `sample_weight_val=None` and `ties="prune"`:
          a subtree becomes a leaf if that lowers the validation error, or leaves it equal unless
          `ties="keep"`.
        - `"pessimistic"`, with `confidence=0.25`: C4.5's error estimate, without subtree raising.
        - `"redundant"`: merges the subtrees whose leaves all predict the same.
        """
        tree = self._tree()
        arguments = _complete(method, arguments)
        model = _with_tree(self, tree)
        if model.pruning in CROSS_VALIDATED:
            # The choice that cross-validation made becomes a plain parameter.
            model.set_params(pruning=None, ccp_alpha=getattr(self, "ccp_alpha_", 0.0))
        if method == "cost_complexity":
            _by_cost_complexity(model, **arguments)
        elif method == "reduced_error":
            _by_reduced_error(model, **arguments)
        elif method == "pessimistic":
            _by_pessimism(model, **arguments)
        else:
            model.tree_ = prune_redundant(tree)
        return model

    def pruning_path(self, ccp_cost: str = "impurity") -> PruningPath:
        """Every subtree that some `ccp_alpha` gives: `ccp_alphas`, `n_leaves`, `costs`, `plot`."""
        _require_one_of("ccp_cost", ccp_cost, COSTS)
        return pruning_path(self._tree(), ccp_cost)


def _by_cost_complexity(model: Any, ccp_alpha: float, ccp_cost: str) -> None:
    # The subtrees of one cost are nested, so the larger alpha is the one that gives the result.
    earlier = model.ccp_alpha if model.ccp_cost == ccp_cost else 0.0
    model.set_params(ccp_alpha=ccp_alpha, ccp_cost=ccp_cost)._validate_params()
    model.ccp_alpha = max(ccp_alpha, earlier)
    model.tree_ = prune_cost_complexity(model.tree_, ccp_alpha, ccp_cost)


def _by_reduced_error(
    model: Any, X_val: Any, y_val: Any, sample_weight_val: Any, ties: str
) -> None:
    _require_one_of("ties", ties, ("prune", "keep"))
    tree, by_class = model.tree_, []
    if getattr(model, "class_weight", None) is not None:
        counts = [row[:size] for row, size in zip(tree._counts[0], tree.n_classes, strict=True)]
        by_class = class_weights(model.class_weight, tree._classes, counts)
    validation = read_validation(
        X_val,
        y_val,
        sample_weight_val,
        schema=tree._schema,
        classes=tree._classes,
        n_outputs=tree.n_outputs,
        by_class=by_class,
    )
    model.pruning, model.tree_ = "reduced_error", prune_reduced_error(tree, validation, ties)


def _by_pessimism(model: Any, confidence: float) -> None:
    model.set_params(confidence=confidence)._validate_params()
    model.pruning, model.tree_ = "pessimistic", prune_pessimistic(model.tree_, confidence)
    if hasattr(model, "subtree_raising"):
        model.subtree_raising = False


def _complete(method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The method's arguments, with the defaults filled in."""
    _require_one_of("method", method, tuple(METHODS))
    defaults = METHODS[method]
    if strays := sorted(arguments.keys() - defaults.keys()):
        raise ValueError(
            f"prune({method!r}) does not take {', '.join(strays)}; it takes "
            f"{', '.join(defaults) or 'no arguments'}."
        )
    arguments = defaults | arguments
    if absent := [name for name, value in arguments.items() if value is ...]:
        raise ValueError(f"prune({method!r}) needs {' and '.join(absent)}.")
    return arguments


def _require_one_of(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
