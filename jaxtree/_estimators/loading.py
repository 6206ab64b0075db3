"""Reading a saved model."""

import os
from typing import Any

from sklearn.base import is_regressor

from jaxtree._estimators.saving import default_parameters, restore
from jaxtree._estimators.trees.c45 import C45Classifier
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.trees.id3 import ID3Classifier
from jaxtree._storage.checks import require
from jaxtree._storage.container import read_state
from jaxtree._storage.migrations import NewerFormat
from jaxtree._storage.state import Model, from_state

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier)
}


def load(
    path: str | os.PathLike[str],
) -> DecisionTreeClassifier | DecisionTreeRegressor | ID3Classifier | C45Classifier:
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
    require(
        model.tree and (model.tree._classes is None) == is_regressor(estimator),
        f"it holds no tree of a {model.estimator}",
    )
    restore(estimator, model)
    return estimator
