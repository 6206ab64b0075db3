"""Every kind of label that `fit` takes can be scored, also inside cross-validation."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from jaxtree import DecisionTreeClassifier
from jaxtree._estimators.fitting import scoring
from jaxtree._estimators.trees import base

X = np.arange(60.0)[:, None]
CODES = ((X[:, 0] >= 30) ^ (X[:, 0] % 7 == 3)).astype(int)
DAYS = np.array([date(2024, 1, 1), date(2024, 6, 1)])
LABELS = {
    "object booleans": np.array([False, True], object)[CODES],
    "object integers": pd.Series(CODES + 5, dtype=object),
    "huge integers": np.array([2**70, 2**70 + 1], object)[CODES],
    "nullable booleans": pd.Series(CODES, dtype="boolean"),
    "bands": pd.Series(pd.cut(CODES, 2)),
    "dates": DAYS[CODES],
    "timestamps": pd.Series(pd.to_datetime(DAYS[CODES], utc=True)),
    "datetime64": DAYS[CODES].astype("M8[ns]"),
    "durations": pd.Series(pd.to_timedelta(CODES, unit="h")),
    "bytes": np.array([b"a", b"b"])[CODES],
    "polars dates": pl.Series(DAYS[CODES].tolist()),
    "arrow text": pa.array(np.array(["a", "b"])[CODES]),
}


def stump(**parameters):
    return DecisionTreeClassifier(max_depth=1, **parameters)


@pytest.mark.parametrize("kind", LABELS)
def test_the_score_is_the_accuracy_on_the_labels_numbers(kind):
    model, predicted = stump().fit(X, LABELS[kind]), stump().fit(X, CODES).predict(X)
    for weight in (None, X[:, 0]):
        expected = accuracy_score(CODES, predicted, sample_weight=weight)
        assert model.score(X, LABELS[kind], weight) == expected < 1


@pytest.mark.parametrize("kind", ["object booleans", "object integers", "bands", "dates"])
def test_scikit_learn_cross_validates_such_labels(kind):
    cv = KFold(3, shuffle=True, random_state=0)
    scores = [cross_val_score(stump(), X, y, cv=cv) for y in (LABELS[kind], CODES)]
    assert_array_equal(*scores)


@pytest.mark.parametrize("kind", LABELS)
def test_pruning_takes_such_labels_with_scikit_learns_splitters_and_scorers(kind):
    model = stump(pruning="cv", cv=StratifiedKFold(3), scoring="balanced_accuracy")
    assert_array_equal(*[model.fit(X, y).cv_path_.cv_score for y in (LABELS[kind], CODES)])


def test_several_outputs_must_all_be_right():
    y = np.column_stack([CODES, X[:, 0] >= 20]).astype(int)
    model = stump().fit(X, y)
    assert model.score(X, y) == accuracy_score(y, model.predict(X)) < 1
    assert model.score(X, sparse.csr_array(y)) == model.score(X, y)


def test_an_unseen_label_is_wrong():
    model = stump().fit([[0], [1]], ["a", "b"])
    assert model.score([[0], [1]], ["a", "c"]) == 0.5
    assert model.score([[0]], ["c"]) == 0


@pytest.mark.parametrize(
    ("y", "cause"),
    [(["0", "1"], "such as '0'.*such as 0"), ([0], "inconsistent"), ([0.5, 1], "continuous")],
)
def test_labels_that_cannot_be_the_models_are_refused(y, cause):
    with pytest.raises(ValueError, match=cause):
        stump().fit([[0], [1]], [0, 1]).score([[0], [1]], y)


def test_a_named_scorer_encodes_each_fold_once_and_a_function_sees_its_own_changes(monkeypatch):
    encoded, encode = [], base.encode_table
    for module in (base, scoring):
        monkeypatch.setattr(module, "encode_table", lambda *it: encoded.append(1) or encode(*it))
    model = DecisionTreeClassifier(pruning="cv", cv=3, scoring="accuracy").fit(X, CODES)
    assert len(encoded) == 3 < 3 * len(model.cv_path_.n_leaves)

    def nodes_of_blank_rows(model, X, y):
        X[:] = 0
        return len(set(model.apply(X)))

    model.set_params(scoring=nodes_of_blank_rows).fit(X, CODES)
    assert set(model.cv_path_.cv_score) == {1}
