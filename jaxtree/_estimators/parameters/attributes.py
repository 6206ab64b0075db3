"""Every fitted attribute. The docstrings and docs/api.md are written from this table."""

from typing import NamedTuple


class Attribute(NamedTuple):
    kind: str
    meaning: str


ATTRIBUTES = {
    "tree_": Attribute("Tree", "The tree, as flat arrays numbered depth-first from the root at 0."),
    "classes_": Attribute(
        "ndarray or list", "A classifier's sorted labels; one array per output if it has several."
    ),
    "n_classes_": Attribute("int or ndarray", "A classifier's number of classes, per output."),
    "n_features_in_": Attribute("int", "The number of columns of `X`."),
    "feature_names_in_": Attribute("ndarray", "The names of the columns; present if `X` had any."),
    "is_categorical_": Attribute(
        "ndarray or None", "A mask of the categorical columns, or `None` if there are none."
    ),
    "n_outputs_": Attribute("int", "The number of columns of `y`."),
    "max_features_": Attribute("int", "The number of columns that each node draws."),
    "feature_importances_": Attribute(
        "ndarray", "Each column's share of the weighted decrease in impurity."
    ),
    "expected_value_": Attribute(
        "float, ndarray or list",
        "The base of `shap_values`: the mean of the leaves' values, by training weight.",
    ),
    "ccp_alpha_": Attribute("float", 'After `pruning="cv"` or `"cv_1se"`: the chosen alpha.'),
    "cv_path_": Attribute(
        "PruningPath",
        "After the same two: the sizes tried, as `pruning_path()` gives them, with `cv_score` "
        "(higher is better) and `cv_std_error`, that of its difference from the best.",
    ),
}
CLASSIFIERS_ONLY = ("classes_", "n_classes_")
