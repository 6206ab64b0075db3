"""Reading a saved model."""

import os
from typing import Any, TypeAlias, get_args

from sklearn.base import is_regressor

from jaxtree._estimators.forests.base import BaseForest
from jaxtree._estimators.forests.presets import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtree._estimators.saving import default_parameters, restore
from jaxtree._estimators.trees.c45 import C45Classifier
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.trees.id3 import ID3Classifier
from jaxtree._storage.checks import require
from jaxtree._storage.container import read_state
from jaxtree._storage.migrations import NewerFormat
from jaxtree._storage.state import Model, from_state

Loaded: TypeAlias = (
    DecisionTreeClassifier
    | DecisionTreeRegressor
    | ID3Classifier
    | C45Classifier
    | RandomForestClassifier
    | RandomForestRegressor
    | ExtraTreesClassifier
    | ExtraTreesRegressor
)
_ESTIMATORS = {kind.__name__: kind for kind in get_args(Loaded)}


def load(path: str | os.PathLike[str]) -> Loaded:
    """Read a model that `save` wrote, in this release or any earlier one.

    No code from the file is run, and the device that the model was fitted on is not needed.
    A file that is damaged, foreign or from a newer format raises a ValueError.
    """
    with open(path, "rb") as file:
        try:
            return _estimator(from_state(read_state(file)))
        except (NewerFormat, ImportError, MemoryError):
            raise
        # ZIP, JSON and NumPy report damage through a dozen unrelated exception types.
        except Exception as error:
            cause = f"{error} is absent or unknown" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{os.fspath(path)!r} is not a jaxtree model, or is damaged: {cause}."
            ) from error


def _estimator(model: Model) -> Any:
    kind = _ESTIMATORS[model.estimator]
    unknown = sorted(model.parameters.keys() - default_parameters(kind))
    require(not unknown, f"it has parameters that this release does not know, {unknown}")
    estimator = kind()
    is_forest = isinstance(estimator, BaseForest)
    learned, other = (model.forest, model.tree) if is_forest else (model.tree, model.forest)
    require(
        learned and not other and (learned._classes is None) == is_regressor(estimator),
        f"it holds no {'forest' if is_forest else 'tree'} of a {model.estimator}",
    )
    restore(estimator, model)
    return estimator
