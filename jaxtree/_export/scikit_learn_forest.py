"""A forest as a fitted scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn import ensemble

from jaxtree._forest.forest import Forest

KINDS = {
    ("best", True): ensemble.RandomForestClassifier,
    ("best", False): ensemble.RandomForestRegressor,
    ("random", True): ensemble.ExtraTreesClassifier,
    ("random", False): ensemble.ExtraTreesRegressor,
}
# These are spelled scikit-learn's way in the converted trees.
OF_THE_TREES = ("criterion", "monotonic_cst")


def to_sklearn(
    forest: Forest, trees: list[Any], splitter: str, parameters: dict[str, Any]
) -> ensemble.BaseEnsemble:
    """`trees` are the forest's, converted."""
    first, has_classes = trees[0], forest._classes is not None
    # A tiny forest of the right shape, so that scikit-learn sets its own private state.
    n_classes = np.atleast_1d(first.n_classes_) if has_classes else np.ones(forest.n_outputs, int)
    y = np.arange(2 * n_classes.max())[:, None] % n_classes
    model = KINDS[splitter, has_classes](1, bootstrap=False, random_state=0)
    model.fit(np.zeros((len(y), first.n_features_in_)), y[:, 0] if y.shape[1] == 1 else y)

    if has_classes:
        model.classes_ = first.classes_
    if hasattr(first, "feature_names_in_"):
        model.feature_names_in_ = first.feature_names_in_
        # The forest checks the names, and gives its trees an array.
        for tree in trees:
            del tree.feature_names_in_
    model.estimators_ = trees
    shared = model.get_params().keys() & parameters.keys() - {"categorical_features"}
    settings = {name: parameters[name] for name in shared} | {"n_estimators": len(trees)}
    return model.set_params(**settings | {name: getattr(first, name) for name in OF_THE_TREES})
