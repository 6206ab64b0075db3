"""Dicts, Series, two-level names and other libraries' tensors, through the estimators."""

import pickle
import sqlite3
from collections import namedtuple
from contextlib import closing

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxtree import DecisionTreeRegressor
from jaxtree._data.table import encode_table, read_table

X = pd.DataFrame({"kilos": [1.0, None, 3, 4], "by": ["van", "van", "bike", None]})
Y = np.arange(4.0)


@pytest.fixture(scope="module")
def model():
    return DecisionTreeRegressor().fit(X, Y)


def test_dicts_and_a_series_are_rows_matched_by_name(model):
    backwards = X[["by", "kilos"]].assign(note="extra")
    assert_array_equal(model.predict(backwards.to_dict("records")), Y)
    for number, row in backwards.iterrows():
        assert model.predict(row).tolist() == model.predict(row.to_dict()).tolist() == [number]


def database_rows(table):
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("t", connection, index=False)
        connection.row_factory = sqlite3.Row
        return connection.execute("SELECT * FROM t").fetchall()


NAMED_ROWS = {
    "series": lambda table: [row for _, row in table.iterrows()],
    "named tuples": lambda table: list(table.itertuples(index=False)),
    "database rows": database_rows,
    "structured": lambda table: list(table.to_records(index=False)),
}


@pytest.mark.parametrize("rows", NAMED_ROWS.values(), ids=NAMED_ROWS)
def test_rows_that_name_their_columns_are_matched_by_name(model, rows):
    backwards = rows(X[["by", "kilos"]].assign(note="extra"))
    assert_array_equal(model.predict(backwards), Y)
    assert_array_equal(model.predict(backwards[2]), [2])
    assert_array_equal(model.predict(rows(X)[:2] + backwards[2:]), Y)
    assert_array_equal(DecisionTreeRegressor().fit(rows(X), Y).predict(X[["by", "kilos"]]), Y)
    assert_array_equal(DecisionTreeRegressor().fit(X.to_numpy(), Y).predict(rows(X)), Y)


def test_named_tuples_that_lost_a_name_go_by_position_unless_the_rest_have_moved():
    table = pd.DataFrame({"a b": [1], "c": [2]})
    schema, _ = read_table(table)
    assert_array_equal(encode_table(list(table.itertuples(index=False)), schema), [[1, 2]])
    with pytest.raises(ValueError, match=r"lacks 1 column.*'a b'"):
        encode_table(list(table[["c", "a b"]].itertuples(index=False)), schema)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ([2019, 2020], "2019"),
        ([0.5, 1.5], "0.5"),
        (pd.to_datetime(["2019-01-01", "2020-01-01"]), "2019-01-01"),
    ],
)
def test_columns_with_numbers_or_dates_for_names_are_matched_and_printed(keys, name):
    table = pd.DataFrame([[0, 1], [1, 0]] * 2, columns=keys)
    model = pickle.loads(pickle.dumps(DecisionTreeRegressor().fit(table, [0, 1, 0, 1])))
    assert f"{name} <= 0.5" in model.to_text()
    backwards = table.iloc[:, ::-1]
    for rows in (backwards, backwards.to_dict("records"), NAMED_ROWS["series"](backwards)):
        assert_array_equal(model.predict(rows), [0, 1, 0, 1])
    assert_array_equal(model.predict(backwards.iloc[1]), [1])


def test_a_key_that_some_dicts_lack_is_missing_there(model):
    assert_array_equal(model.predict([{"by": "van"}, {"kilos": 4}]), [1, 3])


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ({"kilo": 1, "by": "van"}, ValueError, "lacks 1 column.*'kilos'.*'kilo'"),
        ([{"kilos": 1, "by": "van"}, [1, "van"]], TypeError, "row 1 is a list"),
        ([[1, "van"], namedtuple("Row", "by kilos")("van", 1)], TypeError, "row 0 is a list"),
        ({"kilos": [1, 2], "by": ["van", "van"]}, TypeError, "list in column 'kilos'"),
        ({0: 1, 1: "van"}, TypeError, "must be column names"),
        ({}, ValueError, "no columns"),
        (X["kilos"][:2], ValueError, "Reshape your data"),
    ],
)
def test_rows_that_are_not_whole_records_are_refused(model, rows, error, message):
    with pytest.raises(error, match=message):
        model.predict(rows)


def test_dicts_go_by_the_printed_names_of_an_arrays_columns():
    schema, _ = read_table([[1, 2]])
    assert_array_equal(encode_table({"x1": 4, "x0": 3}, schema), [[3, 4]])
    with pytest.raises(ValueError, match="lacks 2 column"):
        encode_table({"a": 3, "b": 4}, schema)


def test_two_level_names_are_matched_and_printed():
    sales = pd.DataFrame({"shop": [1, 1, 2, 2], "price": [1, 9, 2, 9]})
    summary = sales.groupby("shop", as_index=False).agg({"price": ["max", "min"]})
    model = DecisionTreeRegressor(categorical_features=[("price", "max")]).fit(summary, [0, 1])
    assert model.feature_names_in_.tolist() == ["shop", "price_max", "price_min"]
    assert model.is_categorical_.tolist() == [False, True, False]
    model = DecisionTreeRegressor().fit(summary.iloc[:, 1:], [0, 1])
    assert "price_min" in model.to_text()
    assert_array_equal(model.predict(summary.iloc[:, ::-1]), [0, 1])
    assert_array_equal(model.predict(summary.iloc[0, ::-1]), [0])


def test_names_never_collide():
    levels = pd.MultiIndex.from_tuples([("a_b", "c"), ("a", "b_c")])
    table = pd.DataFrame([[1, 2]], columns=levels)
    assert_array_equal(encode_table(table.iloc[:, ::-1], read_table(table)[0]), [[1, 2]])
    with pytest.raises(ValueError, match="'1' 2 times"):
        read_table(pd.DataFrame([[1, 2]], columns=[1, "1"]))


class Tensor:
    """Like CuPy's and PyTorch's on a GPU, it gives its memory only through DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


def test_a_tensor_is_taken_through_dlpack_unrounded():
    seconds = 1.7e9 + np.arange(4.0)[:, None]
    matrix = read_table(Tensor(seconds))[1]
    assert isinstance(matrix, jax.Array)
    assert_array_equal(matrix, seconds)
    model = DecisionTreeRegressor().fit(Tensor(seconds), Tensor(Y), Tensor(np.ones(4)))
    assert_array_equal(model.predict(Tensor(seconds)), Y)


def test_a_tensor_with_gaps_in_its_memory_is_refused_with_the_fix():
    with pytest.raises(TypeError, match=r"X through DLPack.*contiguous"):
        read_table(Tensor(np.ones((4, 6))[:, :3]))


def test_a_table_on_one_device_is_read_under_a_mesh_of_others():
    cpus = jax.devices("cpu")
    table = jax.device_put(np.array([[5, 9], [6, 4]], np.int32), cpus[3])
    with jax.set_mesh(jax.make_mesh((2,), ("rows",), devices=cpus[:2])):
        schema, matrix = read_table(table, [1])
        again = encode_table(table, schema)
    assert matrix.devices() == {cpus[3]}
    assert matrix.tolist() == again.tolist() == [[5, 1], [6, 0]]
