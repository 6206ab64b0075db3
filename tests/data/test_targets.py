"""Targets and weights, on the host and on a device."""

from datetime import date

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from jax.sharding import AxisType, NamedSharding
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight

from jaxtree._data.limits import MAX_CLASSES
from jaxtree._data.reading import read_training, read_validation
from jaxtree._data.table import encode_table
from jaxtree._data.targets import FIRST_ROWS

X = np.zeros((4, 1))
COLUMNS = [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, pa.chunked_array]


def column(wrap, values):
    return wrap([values] if wrap is pa.chunked_array else values)


@pytest.mark.parametrize("wrap", COLUMNS)
@pytest.mark.parametrize(
    ("low", "high"),
    [(-3, 5), (0, 2**62 + 1), (False, True), (1.0, 4.0), ("no", "yes")],
)
def test_classes_are_the_sorted_labels(wrap, low, high):
    data = read_training(X, column(wrap, [high, low, low, high]), classify=True)
    assert data.classes[0].tolist() == [low, high]
    assert_array_equal(data.y, [[1], [0], [0], [1]])
    assert data.y.dtype == np.int32


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "?", "U3", "S3", "M8[D]"])
def test_classes_keep_the_dtype_of_an_array(dtype):
    y = np.array([0, 127, 0, -128]).astype(dtype)
    data = read_training(X, y, classify=True)
    assert data.classes[0].dtype == y.dtype
    assert_array_equal(data.classes[0], np.unique(y))
    assert_array_equal(data.classes[0][data.y[:, 0]], y)


@pytest.mark.parametrize("wrap", [list, pd.Series, pl.Series])
def test_dates_can_be_classes(wrap):
    days = [date(2020, 1, 2), date(2020, 1, 1)]
    assert read_training(X, wrap(days * 2), classify=True).classes[0].tolist() == days[::-1]


def test_each_output_of_a_frame_has_its_own_classes():
    data = read_training(X, pl.DataFrame({"a": list("xyyx"), "b": [7, 8, 9, 7]}), classify=True)
    assert [labels.tolist() for labels in data.classes] == [["x", "y"], [7, 8, 9]]
    assert_array_equal(data.y, [[0, 0], [1, 1], [1, 2], [0, 0]])


@pytest.mark.parametrize("wrap", COLUMNS)
@pytest.mark.parametrize(("label", "classify"), [(1, True), (1, False), ("a", True), (True, True)])
def test_a_missing_target_is_refused_with_its_first_row(wrap, label, classify):
    with pytest.raises(ValueError, match="missing value, first in row 2"):
        read_training(X, column(wrap, [label, label, None, None]), classify=classify)


@pytest.mark.parametrize("wrap", [*COLUMNS, jnp.array])
def test_a_continuous_target_is_refused_by_name(wrap):
    with pytest.raises(ValueError, match=r"continuous.*DecisionTreeRegressor"):
        read_training(X, column(wrap, [1.0, 2.0, 2.5, 3.0]), classify=True)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "target y is None"),
        ([1, 2, 3], r"4 rows, but y has shape \(3,\)"),
        (5, "4 rows"),
        (np.ones((4, 1, 1)), "must have shape"),
        (np.ones((4, 0)), "must have shape"),
        ([1, 2, np.inf, 3], "infinity, first in row 2"),
        (list("abab"), "must be numbers.*'a'"),
        (np.arange(4).astype("M8[D]"), "must be numbers"),
    ],
)
def test_a_target_that_is_not_one_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_training(X, y, classify=False)


def test_weights_without_a_shape_are_a_type_error_as_in_scikit_learn():
    with pytest.raises(TypeError, match=r"sample_weight has shape \(\)"):
        read_training(X, [0, 1, 0, 1], np.array(0), classify=True)


def test_a_sparse_target_is_refused_with_the_fix():
    with pytest.raises(TypeError, match="toarray"):
        read_training(X, sparse.eye(4), classify=True)


def test_too_many_classes_are_refused():
    y = np.arange(MAX_CLASSES + 1)
    with pytest.raises(ValueError, match="Too many classes in y"):
        read_training(y[:, None], y, classify=True)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -1, 1, -1], "Negative values in sample_weight.*row 1"),
        ([1, 1, None, 1], "sample_weight contains NaN.*row 2"),
        ([1, 1, 1, np.inf], "sample_weight contains infinity"),
        ([0, 0, 0, 0], "weight is zero"),
        ([1e308] * 4, "overflows"),
        ([1, 1], "sample_weight has shape"),
        (np.ones((4, 2)), "sample_weight must have shape"),
    ],
)
def test_bad_weights_are_refused(weight, message):
    with pytest.raises(ValueError, match=message):
        read_training(X, [0, 1, 0, 1], weight, classify=True)


@pytest.mark.parametrize(
    ("y", "class_weight"),
    [
        ([5, 5, 5, 7], "balanced"),
        (list("aaab"), {"b": 3}),
        ([5.0, 5.0, 5.0, 7.0], {5: 0.5, 7: 2, 9: 4}),
        ([[0, 1], [0, 2], [1, 2], [0, 2]], "balanced"),
        ([[0, 1], [0, 2], [1, 2], [0, 2]], [{0: 2, 1: 3}, {1: 5, 2: 7}]),
    ],
)
def test_class_weights_multiply_sample_weights_as_in_scikit_learn(y, class_weight):
    weight = np.array([1.0, 2, 3, 4])
    data = read_training(X, y, weight, classify=True, class_weight=class_weight)
    assert_allclose(data.weight, [1, 2, 3, 4] * compute_sample_weight(class_weight, y))
    assert weight.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("class_weight", [{"0": 2}, {0: -1}, {0: np.nan}, [{}, {}], [1], {0: 0}])
def test_bad_class_weights_are_refused(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        read_training(X, [0, 0, 0, 0], classify=True, class_weight=class_weight)


def test_a_validation_class_that_training_lacked_is_minus_one_and_weighs_one():
    data = read_training(X, list("abab"), classify=True)
    validation = read_validation(
        X,
        pl.Series(list("bzaa")),
        [1, 10, 1, 2],
        schema=data.schema,
        classes=data.classes,
        n_outputs=1,
        by_class=[np.array([2.0, 3.0])],
    )
    assert_array_equal(validation.y[:, 0], [1, -1, 0, 0])
    assert_array_equal(validation.weight, [3, 10, 2, 4])


def test_targets_and_weights_come_to_the_host_from_any_devices():
    arrays = X, np.array([7, 2**24 + 1, 7, 7]), np.ones(4)
    table, y, weight = map(jax.device_put, arrays, jax.devices("cpu"))
    classes = read_training(table, y, weight, classify=True, class_weight="balanced")
    values = read_training(table, y, classify=False)
    assert {type(array) for array in (classes.y, classes.weight, values.y)} == {np.ndarray}
    assert classes.classes[0].tolist() == [7, 2**24 + 1]
    assert_array_equal(classes.y[:, 0], [0, 1, 0, 0])
    assert_array_equal(classes.weight, [4 / 6, 2, 4 / 6, 4 / 6])
    assert_array_equal(np.asarray(values.y)[:, 0], [7, 2**24 + 1, 7, 7])


def test_rows_sharded_over_an_explicit_mesh_stay_sharded():
    mesh = jax.make_mesh((2,), ("rows",), (AxisType.Explicit,), devices=jax.devices("cpu")[:2])
    labels = np.array([9, 5, 5, 9], np.int32)
    table, y = jax.device_put((labels[:, None], labels), NamedSharding(mesh, jax.P("rows")))
    data = read_training(table, y, classify=True, categorical_features="all")
    for array in (data.matrix, encode_table(table, data.schema)):
        assert [shard.data.tolist() for shard in array.addressable_shards] == [
            [[1], [0]],
            [[0], [1]],
        ]


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("wrap", [np.asarray, jnp.asarray])
def test_a_missing_target_on_a_device_is_refused_with_its_row(dtype, wrap):
    with pytest.raises(ValueError, match="first in row 3"):
        read_training(wrap(X), jnp.array([0, 1, 0, np.nan], dtype), classify=True)


@pytest.mark.parametrize(
    "y",
    [
        ["a\0", "a"],
        ["a\0c", "a\0b"],
        pd.Series(["a\0", "a"], dtype="string[python]"),
        pd.Series(["a\0", "a"]),
        pl.Series(["a\0", "a"]),
        [2**63 + 1, 2**63],
        [2**60 + 1, 2.0**60],
        pl.Series([2**100 + 1, 2**100], dtype=pl.Int128),
    ],
)
def test_labels_that_numpy_would_merge_stay_apart(y):
    data = read_training(X[:2], y, classify=True)
    assert data.classes[0].tolist() == list(y)[::-1]
    assert_array_equal(data.y[:, 0], [1, 0])


def test_integer_labels_of_no_common_type_stay_apart():
    y = [-1, 2**63, 2**63 + 1, -1]
    assert read_training(X, y, classify=True).classes[0].tolist() == y[:3]


def test_a_class_that_comes_late_is_found_and_one_without_rows_is_not():
    y = np.tile([0, 3], FIRST_ROWS)
    y[-1] = 2
    data = read_training(y[:, None], y, classify=True)
    assert data.classes[0].tolist() == [0, 2, 3]
    assert_array_equal(data.classes[0][data.y[:, 0]], y)
    declared = pd.Series(pd.Categorical(list("acca"), list("abc")))
    assert read_training(X, declared, classify=True).classes[0].tolist() == ["a", "c"]
