"""The textbook's table of split scores."""

from typing import Any

import numpy as np

from jaxtree._data.reading import read_training
from jaxtree._estimators.classifier import require_one_output
from jaxtree._grow import scores
from jaxtree._typing import Host


def feature_scores(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    categorical_features: Any = "from_dtype",
    multiway: bool = True,
) -> dict[str, Host]:
    """Score each column's best split of the whole table, as arrays ready for a data frame.

    The keys are `feature`; `entropy`, `conditional_entropy` and `gain`, in bits; `gain_ratio`;
    `gini`, the children's weighted Gini index; and `threshold`, that of the best gain, which is
    NaN for categories. With `multiway=False`, categories are split into two subsets.
    """
    if not isinstance(multiway, bool | np.bool_):
        raise ValueError(f"multiway must be True or False, but is {multiway!r}.")
    data = read_training(
        X, y, sample_weight, classify=True, categorical_features=categorical_features
    )
    require_one_output(data, "feature_scores")
    names = np.array([column.name for column in data.schema.columns], object)
    return {"feature": names, **scores.feature_scores(data, bool(multiway))}
