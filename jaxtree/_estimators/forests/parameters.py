"""The forests' parameters and attributes, as `parameters/` has the trees'."""

from math import inf

from jaxtree._estimators.parameters import tables
from jaxtree._estimators.parameters.allowed import (
    BOOLEAN,
    CALLABLE,
    NONE,
    instance,
    integer,
    number,
    one_of,
    text,
)
from jaxtree._estimators.parameters.attributes import ATTRIBUTES as OF_TREES
from jaxtree._estimators.parameters.attributes import Attribute
from jaxtree._estimators.parameters.tables import Parameter

# Each tree gets these as they are.
PASSED_ON = (
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
    "monotonic_cst",
    "categorical_features",
    "use_category_order",
    "device",
    "backend",
    "n_jobs",
)


def _of_a_forest(of_a_tree: dict[str, Parameter]) -> dict[str, Parameter]:
    def reworded(name: str, meaning: str) -> dict[str, Parameter]:
        return {name: of_a_tree[name]._replace(meaning=meaning)}

    own_sample = "a float is a share of the rows that a tree draws."
    return {
        **{name: of_a_tree[name] for name in (*PASSED_ON, "verbose")},
        **reworded("min_samples_split", f"The fewest distinct rows in a split node; {own_sample}"),
        **reworded("min_samples_leaf", f"The fewest distinct rows in a leaf; {own_sample}"),
        **reworded("max_leaf_nodes", "Grows each tree best-first, to this many leaves."),
        **reworded("ccp_alpha", "Prunes each tree by cost complexity; 0 prunes nothing."),
        **reworded("random_state", "Seeds the trees' rows, columns and ties. `None` acts as 0."),
        "n_estimators": Parameter([integer(1)], "The number of trees."),
        "bootstrap": Parameter(
            [BOOLEAN],
            "Whether each tree draws its own rows, with replacement and in proportion to their "
            "weights. Otherwise every tree has all rows, with their weights.",
        ),
        "max_samples": Parameter(
            [integer(1), number(0, inf, "()")._replace(words="float > 0"), NONE],
            "How many rows a bootstrap draws. A float is a share of the rows, or of their total "
            "weight. `None` is as many as there are rows.",
        ),
        "oob_score": Parameter(
            [BOOLEAN, CALLABLE],
            "Scores each row by the trees that did not draw it: by accuracy or R², or by your "
            "`metric(y_true, y_pred)`, which gets classes as their indices, and `sample_weight` "
            "if it takes that. It changes no tree.",
        ),
        "warm_start": Parameter(
            [BOOLEAN],
            "`fit` keeps the trees that there are, and adds more up to `n_estimators`. The "
            "columns, their categories and the classes must stay the same.",
        ),
        "min_samples_category": Parameter(
            [integer(1), text("auto")],
            "In a subset split, the categories with fewer distinct rows in the node move together "
            'as one. `"auto"` leaves alone the columns of up to 12 categories, and for each other '
            "takes 3 to 100 rows, by what it tells of the targets in the tree's own sample. "
            "1 pools nothing.",
        ),
    }


REGRESSOR = _of_a_forest(tables.CART_REGRESSOR)
CLASSIFIER = _of_a_forest(tables.CART_CLASSIFIER) | {
    "class_weight": Parameter(
        [
            instance("dict", dict),
            instance("list", list),
            *one_of("balanced", "balanced_subsample"),
            NONE,
        ],
        "The weight of each label, or a list of one such dict per output; it multiplies "
        '`sample_weight`. `"balanced"` gives all classes the same total, and '
        '`"balanced_subsample"` does so within each tree\'s sample.',
    )
}

_SHARED = ("classes_", "n_classes_", "n_features_in_", "feature_names_in_", "is_categorical_")
_ATTRIBUTES = {
    "estimators_": Attribute(
        "sequence", "The trees, as fitted estimators. Each is made when it is asked for."
    ),
    "estimators_samples_": Attribute("list", "For each tree, the rows that it drew, ascending."),
    "estimator_": Attribute("estimator", "An unfitted tree with the forest's parameters."),
    **{name: OF_TREES[name] for name in (*_SHARED, "n_outputs_")},
    "feature_importances_": Attribute(
        "ndarray",
        "Each column's share of the decrease in impurity, averaged over the trees. It favours "
        "columns of many values; `sklearn.inspection.permutation_importance` does not.",
    ),
    "expected_value_": Attribute("float, ndarray or list", "The base of `shap_values`."),
    "oob_score_": Attribute(
        "float", "With `oob_score`: the score of the rows that are out of bag for some tree."
    ),
}
CLASSIFIER_ATTRIBUTES = _ATTRIBUTES | {
    "oob_decision_function_": Attribute(
        "ndarray",
        "With `oob_score`: each training row's class shares, or NaN if every tree drew it. "
        "Several outputs add a last axis.",
    )
}
REGRESSOR_ATTRIBUTES = _ATTRIBUTES | {
    "oob_prediction_": Attribute(
        "ndarray", "With `oob_score`: each training row's prediction, or NaN if every tree drew it."
    )
}
