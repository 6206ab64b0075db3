"""The textbook's table of split scores."""

from __future__ import annotations

import numpy as np
from jaxtyping import Shaped

from jaxtree._data.hints import CategoryOrder, Table, Values
from jaxtree._data.reading import read_training
from jaxtree._estimators.parameters.allowed import BOOLEAN, require, text
from jaxtree._estimators.parameters.hints import CategoricalFeatures
from jaxtree._estimators.trees.classifier import require_one_output
from jaxtree._grow import scores


def feature_scores(
    X: Table,
    y: Values,
    sample_weight: Values | None = None,
    *,
    categorical_features: CategoricalFeatures = "from_dtype",
    multiway: bool = True,
    use_category_order: CategoryOrder = "auto",
) -> dict[str, Shaped[np.ndarray, "features"]]:
    """Score each column's best split of the whole table, as arrays ready for a data frame.

    The keys are `feature`; `entropy`, `conditional_entropy` and `gain`, in bits; `gain_ratio`;
    `gini`, the children's weighted Gini index; and `threshold`, that of the best gain, which is
    NaN for categories. With `multiway=False`, categories are split into two subsets.
    The other arguments are those of the estimators.

    Examples
    --------
    >>> from jaxtree import feature_scores
    >>> scores = feature_scores([["sun", 1], ["sun", 2], ["fog", 1], ["fog", 2]], [1, 1, 0, 0])
    >>> scores["gain"].round(6).tolist()
    [1.0, 0.0]
    """
    require(multiway, [BOOLEAN], "multiway", "feature_scores")
    require(use_category_order, [text("auto"), BOOLEAN], "use_category_order", "feature_scores")
    data = read_training(
        X,
        y,
        sample_weight,
        classify=True,
        categorical_features=categorical_features,
        use_category_order=use_category_order,
    )
    require_one_output(data, "feature_scores")
    names = np.array([column.name for column in data.schema.columns], object)
    return {"feature": names, **scores.feature_scores(data, bool(multiway))}
