"""Saving, pickling and copying an estimator."""

import copy
import importlib
import inspect
import os
import warnings
from dataclasses import replace
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from jaxtree._estimators.fitted_tree import FittedTree
from jaxtree._storage.container import write_state
from jaxtree._storage.spelling import Spelling, with_spelling
from jaxtree._storage.state import Model, from_state, to_state
from jaxtree._storage.values import NeedsCode, encode

# Field of `Model`: the estimator's attribute.
_FITTED = {
    "tree": "tree_",
    "ccp_alpha": "ccp_alpha_",
    "cv_path": "cv_path_",
    "forest": "_forest",
    "out_of_bag": "_out_of_bag",
}


class SavingMixin:
    device: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `jaxtree.load` reads without running code.

        A file already at `path` is replaced only once the new one is complete. A parameter that
        is code, such as your own scoring function, is left out with a warning.
        """
        check_is_fitted(self)
        model = _model(self)
        parameters = {}
        for name, value in model.parameters.items():
            try:
                encode(value)
                parameters[name] = value
            except NeedsCode as error:
                warnings.warn(
                    f"The parameter {name} is not saved and will load as its default: {error}. "
                    "The model is saved whole. A pickle keeps such parameters.",
                    stacklevel=2,
                )
        write_state(path, to_state(replace(model, parameters=parameters)))

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return new_estimator, (kind.__name__ if _is_ours(kind) else kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        model = _model(self)
        stored = {*model.parameters, *_FITTED.values()}
        # What a subclass, scikit-learn or the user has added.
        extra = {name: value for name, value in vars(self).items() if name not in stored}
        return to_state(model, pickling=True) | {"attributes": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore(self, from_state(state))
        vars(self).update(state["attributes"])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __sklearn_clone__(self) -> Self:
        # scikit-learn deep-copies parameters, and a jax.Device cannot be copied.
        deviceless = copy.copy(self)
        deviceless.device = None
        clone = BaseEstimator.__sklearn_clone__(deviceless)
        clone.device = self.device
        return clone


def new_estimator(kind: str | type) -> Any:
    """Every pickle ever written calls this function: its module and name must not change."""
    return object.__new__(
        getattr(importlib.import_module("jaxtree"), kind) if isinstance(kind, str) else kind
    )


def restore(estimator: Any, model: Model) -> None:
    """A parameter that the model lacks takes its default."""
    vars(estimator).update(default_parameters(_our_class(estimator)), **model.parameters)
    model = replace(model, tree=model.tree and FittedTree.of(model.tree))
    for field, attribute in _FITTED.items():
        if (value := getattr(model, field)) is not None:
            setattr(estimator, attribute, value)


def record_spelling(estimator: Any, spelling: Spelling) -> None:
    """Tell a fitted model how the command line read its training file."""
    estimator._replace_fit({estimator._learned_as: with_spelling(estimator._learned(), spelling)})


def default_parameters(kind: type) -> dict[str, Any]:
    return {name: item.default for name, item in inspect.signature(kind).parameters.items()}


def _model(estimator: Any) -> Model:
    kind, attributes = _our_class(estimator), vars(estimator)
    return Model(
        kind.__name__,
        {name: attributes[name] for name in default_parameters(kind) if name in attributes},
        **{field: attributes.get(attribute) for field, attribute in _FITTED.items()},
    )


def _our_class(estimator: Any) -> type:
    """The estimator's class or, for a user's subclass, the one that it extends."""
    return next(filter(_is_ours, type(estimator).__mro__))


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "jaxtree"
