"""A number of folds stands for scikit-learn's shuffled folds, row for row."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, StratifiedKFold

from jaxtree._data.reading import read_training
from jaxtree._estimators.fitting.folds import folds


@pytest.mark.parametrize("count", [2, 5, 7, 300])
@pytest.mark.parametrize("n_classes", [0, 1, 2, 9])
def test_the_folds_are_scikit_learns_among_the_rows_with_weight(count, n_classes):
    rng = np.random.default_rng(count)
    y = rng.integers(n_classes, size=1003) if n_classes else rng.normal(size=1003)
    weight = rng.integers(5, size=1003)
    data = read_training(np.zeros((1003, 1)), y, weight, classify=n_classes > 0)
    rows = np.flatnonzero(weight)
    stratified = n_classes and np.bincount(y[rows]).min() >= count
    peer = (StratifiedKFold if stratified else KFold)(count, shuffle=True, random_state=3)
    pairs = zip(folds(data, count, 3, None, None), peer.split(rows, y[rows]), strict=True)
    for fold, (train, test) in pairs:
        assert_array_equal(fold.train, rows[train])
        assert_array_equal(fold.test, rows[test])
