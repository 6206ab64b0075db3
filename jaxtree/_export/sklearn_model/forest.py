"""A forest as a fitted scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn import ensemble

from jaxtree._export.sklearn_model import tree as scikit_learn
from jaxtree._forest.forest import Forest

KINDS = {
    ("best", True): ensemble.RandomForestClassifier,
    ("best", False): ensemble.RandomForestRegressor,
    ("random", True): ensemble.ExtraTreesClassifier,
    ("random", False): ensemble.ExtraTreesRegressor,
}


def to_sklearn(
    forest: Forest, parameters: dict[str, Any], tree_parameters: dict[str, Any]
) -> ensemble.BaseEnsemble:
    trees = [
        scikit_learn.to_sklearn(
            tree, tree_parameters | {"random_state": member.seed}, is_in_forest=True
        )
        for tree, member in zip(forest.trees(), forest.members, strict=True)
    ]
    first, has_classes = trees[0], forest._classes is not None
    # A tiny forest of the right shape, so that scikit-learn sets its own private state.
    n_classes = np.atleast_1d(first.n_classes_) if has_classes else np.ones(forest.n_outputs, int)
    y = np.arange(2 * n_classes.max())[:, None] % n_classes
    model = KINDS[tree_parameters["splitter"], has_classes](1, bootstrap=False, random_state=0)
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
    return model.set_params(**settings | {"criterion": first.criterion})
