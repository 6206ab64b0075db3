"""Exact decision trees (CART, ID3, C4.5) and forests at histogram speed, in JAX."""

from jaxtree._estimators.forests.presets import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtree._estimators.loading import load
from jaxtree._estimators.trees.c45 import C45Classifier
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.trees.functions import export_text, plot_tree
from jaxtree._estimators.trees.id3 import ID3Classifier
from jaxtree._estimators.trees.scores import feature_scores

__version__ = "0.3.0"

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "export_text",
    "feature_scores",
    "load",
    "plot_tree",
]
