"""The estimators' methods for pruning a fitted tree, which needs no training data."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from numbers import Real
from typing import Any, Literal, Self

from jaxtree._data.hints import Table, Values
from jaxtree._data.reading import read_validation
from jaxtree._data.weights import class_weights
from jaxtree._edit.isotonic import with_isotonic_leaves
from jaxtree._estimators.fitted_tree import FittedTree, with_tree
from jaxtree._estimators.parameters.hints import Cost
from jaxtree._estimators.parameters.tables import CROSS_VALIDATED
from jaxtree._prune.cost_complexity import COSTS, prune_cost_complexity, pruning_path
from jaxtree._prune.held_out import Sample
from jaxtree._prune.path import PruningPath
from jaxtree._prune.pessimistic import prune_pessimistic
from jaxtree._prune.reduced_error import prune_reduced_error
from jaxtree._prune.redundant import prune_redundant
from jaxtree._tree import Tree

# The arguments that each method of `prune` takes.
METHODS = {
    "cost_complexity": ("ccp_alpha", "ccp_cost"),
    "reduced_error": ("X_val", "y_val", "sample_weight_val", "ties"),
    "pessimistic": ("confidence",),
    "redundant": (),
}
REQUIRED = ("ccp_alpha", "X_val", "y_val")


class PruningMixin:
    _tree: Callable[[], Tree]

    def prune(
        self,
        method: Literal["cost_complexity", "reduced_error", "pessimistic", "redundant"],
        *,
        ccp_alpha: float | None = None,
        ccp_cost: Cost = "impurity",
        X_val: Table | None = None,
        y_val: Values | None = None,
        sample_weight_val: Values | None = None,
        ties: Literal["prune", "keep"] = "prune",
        confidence: float = 0.25,
    ) -> Self:
        """A new fitted estimator with a smaller tree, and the matching parameters set.

        Parameters
        ----------
        method : "cost_complexity", "reduced_error", "pessimistic" or "redundant"
            The last merges the subtrees whose leaves all predict the same. Each of the
            others takes its own arguments below.
        ccp_alpha, ccp_cost
            For "cost_complexity", which needs the first: as the parameters of these names.
        X_val, y_val, sample_weight_val
            For "reduced_error", which needs the first two: the validation set. A subtree
            becomes a leaf if that lowers its error.
        ties : "prune" or "keep"
            For "reduced_error": what becomes of a subtree that leaves the error equal.
        confidence : float in (0, 0.5]
            For "pessimistic", which is C4.5's error estimate without subtree raising.
            Smaller prunes more.

        Examples
        --------
        >>> from jaxtree import DecisionTreeRegressor
        >>> model = DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 1, 10, 11])
        >>> model.prune("cost_complexity", ccp_alpha=1.0).predict([[1], [4]]).tolist()
        [0.5, 10.5]
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        model = with_tree(self, self._tree())
        _check_arguments(**arguments)
        if model.pruning in CROSS_VALIDATED:
            # The choice that cross-validation made becomes a plain parameter.
            model.set_params(pruning=None, ccp_alpha=getattr(self, "ccp_alpha_", 0.0))
        if method == "cost_complexity":
            _by_cost_complexity(model, ccp_alpha, ccp_cost)
        elif method == "reduced_error":
            _by_reduced_error(model, X_val, y_val, sample_weight_val, ties)
        elif method == "pessimistic":
            _by_pessimism(model, confidence)
        else:
            model.tree_ = prune_redundant(model.tree_)
        model.tree_ = FittedTree.of(with_isotonic_leaves(model.tree_))
        return model

    def pruning_path(self, ccp_cost: Cost = "impurity") -> PruningPath:
        """Every subtree that some `ccp_alpha` gives: `ccp_alphas`, `n_leaves`, `costs`, `plot`.

        Examples
        --------
        >>> from jaxtree import DecisionTreeRegressor
        >>> path = DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 1, 10, 11]).pruning_path()
        >>> path.ccp_alphas.tolist(), path.n_leaves.tolist()
        ([0.0, 0.125, 25.0], [4, 2, 1])
        """
        _require_one_of("ccp_cost", ccp_cost, COSTS)
        return pruning_path(self._tree(), ccp_cost)


def _by_cost_complexity(model: Any, ccp_alpha: Any, ccp_cost: str) -> None:
    # The subtrees of one cost are nested, so the larger alpha is the one that gives the result.
    earlier = model.ccp_alpha if model.ccp_cost == ccp_cost else 0.0
    model.set_params(ccp_alpha=ccp_alpha, ccp_cost=ccp_cost)
    model._check_parameters("ccp_alpha", "ccp_cost")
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
    sample = Sample.of(validation, **model._placement())
    model.pruning, model.tree_ = "reduced_error", prune_reduced_error(tree, sample, ties)


def _by_pessimism(model: Any, confidence: float) -> None:
    model.set_params(confidence=confidence)._check_parameters("confidence")
    model.pruning, model.tree_ = "pessimistic", prune_pessimistic(model.tree_, confidence)
    if hasattr(model, "subtree_raising"):
        model.subtree_raising = False


def _check_arguments(method: str, **arguments: Any) -> None:
    """Refuse the arguments of another method, unless they are left at their defaults."""
    _require_one_of("method", method, tuple(METHODS))
    taken, declared = METHODS[method], signature(PruningMixin.prune).parameters
    given = {name for name, value in arguments.items() if _differs(value, declared[name].default)}
    if strays := sorted(given.difference(taken)):
        raise ValueError(
            f"prune({method!r}) does not take {', '.join(strays)}; it takes "
            f"{', '.join(taken) or 'no arguments'}."
        )
    if absent := [name for name in taken if name in REQUIRED and name not in given]:
        raise ValueError(f"prune({method!r}) needs {' and '.join(absent)}.")


def _differs(value: Any, default: Any) -> bool:
    return value != default if isinstance(value, str | Real) else value is not default


def _require_one_of(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
