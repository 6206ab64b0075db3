"""The forests stand in for scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxtree import RandomForestClassifier
from tests.forests.helpers import FORESTS, target_for
from tests.support.tables import CONTINUOUS, make_table

# scikit-learn's own random forests fail these too.
BOOTSTRAP = "A bootstrap of weighted rows and one of repeated rows agree only in distribution."
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": BOOTSTRAP for form in ("dense", "sparse")
}


@pytest.mark.slow
@parametrize_with_checks(
    [kind(5) for kind in FORESTS],
    expected_failed_checks=lambda model: EXPECTED_FAILURES if model.bootstrap else {},
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", FORESTS)
def test_parameters_defaults_and_public_names_cover_scikit_learns(kind):
    peer = getattr(ensemble, kind.__name__)
    ours, theirs = kind().get_params(), peer().get_params() | {"categorical_features": "from_dtype"}
    assert {name: ours[name] for name in theirs} == theirs
    X, y, _ = make_table(0, 60, CONTINUOUS, target_for(kind))
    X, settings = pd.DataFrame(X, columns=[*"abcde"]), {"bootstrap": True, "oob_score": True}
    model, peer = kind(30, **settings).fit(X, y), peer(30, **settings).fit(X, y)
    names = {name for name in dir(peer) if not name.startswith("_") and hasattr(peer, name)}
    # Arguments of its base classes, which its forests store but do not take.
    inherited = {"class_weight", "estimator_params"}
    assert {name for name in names if not hasattr(model, name)} <= inherited


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap=True"),
        ({"bootstrap": False, "max_samples": 5}, "max_samples needs bootstrap=True"),
        ({"max_samples": 1e12}, "the limit is"),
        ({"n_estimators": 0}, "'n_estimators' parameter of RandomForestClassifier"),
        ({"class_weight": {"a": 1}}, "class_weight lists"),
    ],
)
def test_parameters_that_cannot_work_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(**settings).fit(np.eye(4), [0, 1, 0, 1])
