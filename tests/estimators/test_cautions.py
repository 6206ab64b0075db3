"""The warning about weights at the steps that count rows."""

import numpy as np
import pytest
from sklearn.base import clone

from jaxtree import C45Classifier, DecisionTreeClassifier
from jaxtree._estimators.fitting.cautions import RowsNotWeightsWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y, COUNTS = np.arange(12.0)[:, None], np.arange(12) == 11, np.full(12, 500)


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(),
        *(DecisionTreeClassifier(pruning=each) for each in ("cv", "pre", "reduced_error")),
    ],
)
def test_few_rows_that_stand_for_many_get_a_warning_whose_advice_works(model):
    with pytest.warns(
        RowsNotWeightsWarning, match="12 rows add up to 6,000.*rows, not w"
    ) as caught:
        clone(model).fit(X, Y, COUNTS)
    assert caught[0].filename == __file__
    assert clone(model).fit(X.repeat(COUNTS, 0), Y.repeat(COUNTS)).get_n_leaves() == 2


def test_there_is_no_warning_where_no_step_counts_rows_or_the_weights_are_light():
    DecisionTreeClassifier().fit(X, Y, COUNTS)
    DecisionTreeClassifier(pruning="cv").fit(X, Y, COUNTS / 500)
    DecisionTreeClassifier(pruning="cv", class_weight={True: 500}).fit(X, Y)
    DecisionTreeClassifier(pruning="pre").fit(X, Y, COUNTS, X_val=X, y_val=Y)
    assert C45Classifier().fit(np.where(Y, "a", "b")[:, None], Y, COUNTS).get_n_leaves() == 2
