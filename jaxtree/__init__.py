"""Exact decision trees (CART, ID3, C4.5) at histogram speed, in JAX."""

from jaxtree._estimators.c45 import C45Classifier
from jaxtree._estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.id3 import ID3Classifier
from jaxtree._estimators.loading import load
from jaxtree._estimators.scores import feature_scores
from jaxtree._estimators.tree_functions import export_text, plot_tree

__version__ = "0.2.0"

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "export_text",
    "feature_scores",
    "load",
    "plot_tree",
]
