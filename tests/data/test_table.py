"""Tables of every kind become the same schema and matrix."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from jaxtree._data import limits
from jaxtree._data.table import encode_table, read_table
from jaxtree._schema import UNSEEN

NAN = np.nan
DAY = 86_400e6
CELLS = {
    "number": [0.1, None, -np.inf],
    "count": [3, None, 2**40 + 1],
    "flag": [True, None, False],
    "text": ["b", None, "a"],
    "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
    "time": [datetime(1970, 1, 1, 0, 0, 0, 7), None, datetime(1970, 1, 2)],
    "wait": [timedelta(seconds=1), None, timedelta(days=-1)],
}
KINDS = ["number", "number", "boolean", "category", "date", "datetime", "duration"]
ENCODED = [
    [0.1, 3, 1, 1, 2 * DAY, 7, 1e6],
    [NAN] * 7,
    [-np.inf, 2**40 + 1, 0, 0, -DAY, DAY, -DAY],
]
CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas on arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "dicts": lambda cells: pl.DataFrame(cells).to_dicts(),
    "lists": lambda cells: [list(row) for row in zip(*cells.values(), strict=True)],
    "objects": lambda cells: np.array(list(cells.values()), object).T,
}
WORDS = ["b", None, "a", "b"]
CATEGORY_COLUMNS = {
    "pandas": pd.DataFrame({"c": pd.Categorical(WORDS, ["unused", "b", "a"], ordered=True)}),
    "polars": pl.DataFrame({"c": WORDS}, {"c": pl.Categorical}),
    "polars enum": pl.DataFrame({"c": WORDS}, {"c": pl.Enum(["unused", "b", "a"])}),
    "arrow chunks": pa.table(
        {"c": pa.chunked_array([pa.array(w).dictionary_encode() for w in (WORDS[:2], WORDS[2:])])}
    ),
    "arrow view": pa.table({"c": pa.array(WORDS, pa.string_view())}),
    "arrow from an enum": pl.DataFrame({"c": WORDS}, {"c": pl.Enum(["z", "b", "a"])}).to_arrow(),
    "list with NaN": [["b"], [NAN], ["a"], ["b"]],
    "masked": np.ma.masked_equal([["b"], ["?"], ["a"], ["b"]], "?"),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_kinds_and_numbers(container):
    schema, matrix = read_table(container(CELLS))
    assert [column.kind for column in schema.columns] == KINDS
    assert_array_equal(matrix, ENCODED)
    assert matrix.flags.forc


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_a_schema_reads_rows_from_any_other_container(container):
    schema, _ = read_table(pl.DataFrame(CELLS))
    assert_array_equal(encode_table(container(CELLS), schema), ENCODED)
    nothing = container({name: [None] for name in CELLS})
    assert np.isnan(encode_table(nothing, schema)).all()


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_any_column_can_be_categories_with_the_same_values_everywhere(container):
    schema, matrix = read_table(container(CELLS), "all")
    for column, cells in zip(schema.columns, CELLS.values(), strict=True):
        expected = sorted([cells[0], cells[2]])
        assert list(column.categories) == expected
        assert list(map(type, column.categories)) == list(map(type, expected))
    assert np.isnan(matrix[1]).all()


@pytest.mark.parametrize("X", CATEGORY_COLUMNS.values(), ids=CATEGORY_COLUMNS)
def test_categories_are_the_sorted_values_present_whatever_their_codes(X):
    schema, matrix = read_table(X, use_category_order=False)
    assert schema.columns[0].categories == ("a", "b")
    assert_array_equal(matrix[:, 0], [1, NAN, 0, 1])


def test_a_new_category_is_unseen_and_not_missing():
    schema, _ = read_table([["a"], ["b"]])
    assert_array_equal(encode_table([["b"], ["z"], [None]], schema)[:, 0], [1, UNSEEN, NAN])


def test_numeric_categories_match_across_dtypes_and_keep_large_integers_apart():
    schema, _ = read_table(np.array([[2**60], [7], [2**60 + 1]]), [0])
    assert schema.columns[0].categories == (7, 2**60, 2**60 + 1)
    assert_array_equal(encode_table([[7.0], [NAN], [0.5]], schema)[:, 0], [0, NAN, UNSEEN])


@pytest.mark.parametrize("by_order", [False, True])
@pytest.mark.parametrize(
    "column",
    [
        pd.cut([5, 50, NAN], [0, 18, 99]),
        pd.cut([5, 50, NAN], [-np.inf, 18.5, np.inf]),
        pd.Categorical(pd.PeriodIndex(["2020-01", "2020-02", None], freq="M"), ordered=True),
        pd.Categorical([time(8), time(9), None], ordered=True),
    ],
)
def test_the_objects_of_a_categorical_are_the_same_outside_it(column, by_order):
    X = pd.DataFrame({"c": column, "x": 1.0})
    schema, matrix = read_table(X, use_category_order=by_order)
    assert list(schema.columns[0].codes) == list(map(str, column.categories))
    assert_array_equal(matrix[:, 0], [0, 1, NAN])
    rows = [X.iloc[row] for row in range(3)]
    for other in (X.to_dict("records"), X.to_numpy(), X.astype(object), rows):
        assert_array_equal(encode_table(other, schema), matrix)
    assert_array_equal(encode_table(X.iloc[1], schema), matrix[1:2])


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, jnp.asarray])
def test_fractions_are_the_same_categories_in_float32_and_float64(container):
    wide = np.array([[0.1], [0.2], [0.5]])
    narrow = wide.astype(np.float32)
    for fitted, given in [(wide, narrow), (narrow, wide)]:
        schema, _ = read_table(fitted, "all")
        assert_array_equal(encode_table(container(given), schema)[:, 0], [0, 1, 2])


def test_categories_that_float32_would_merge_or_make_whole_stay_unseen_in_it():
    fitted = np.array([[0.1], [0.1 + 1e-12], [0.7], [1 + 1e-12], [2**24 + 1]])
    schema, matrix = read_table(fitted, "all")
    assert_array_equal(matrix[:, 0], range(5))
    codes = encode_table(fitted.astype(np.float32), schema)[:, 0]
    assert_array_equal(codes, [UNSEEN, UNSEEN, 2, UNSEEN, UNSEEN])


def test_a_date_is_the_same_category_as_its_midnight():
    days = [[date(2024, 1, 1)], [date(2024, 1, 2)]]
    times = [[datetime(2024, 1, 1)], [datetime(2024, 1, 2)], [datetime(2024, 1, 2, 9)]]
    assert_array_equal(encode_table(times, read_table(days, "all")[0])[:, 0], [0, 1, UNSEEN])
    assert_array_equal(encode_table(days, read_table(times, "all")[0])[:, 0], [0, 1])


@pytest.mark.parametrize("nothing", [NAN, None, pd.NaT])
@pytest.mark.parametrize("later", ["text", 1.5, date(2024, 1, 1), timedelta(1)])
def test_a_column_that_was_empty_may_hold_anything_later(nothing, later):
    for fitted in (pd.DataFrame({"a": [nothing] * 5, "b": 1}), np.array([[NAN, 1]] * 5)):
        given = pd.DataFrame({"a": [later], "b": 2})
        assert_array_equal(encode_table(given, read_table(fitted)[0]), [[NAN, 2]])


@pytest.mark.parametrize("row", range(9))
def test_one_value_anywhere_keeps_a_column_from_being_empty(row):
    X = np.where(np.arange(9) == row, 1.0, NAN)[:, None]
    assert_array_equal(encode_table(X.astype(object), read_table(X)[0]), X)


def test_text_and_numbers_share_a_column_only_as_declared_categories():
    X = np.array([["a"], [2], [None], [1.5]], object)
    assert read_table(X, [0])[0].columns[0].categories == ("a", 1.5, 2)
    with pytest.raises(TypeError, match="column 'x0', such as"):
        read_table(X)


def test_a_stray_number_far_down_a_text_column_is_found():
    with pytest.raises(TypeError, match="different kinds in column 'c'"):
        read_table(pd.DataFrame({"c": ["a"] * 500 + [3]}))


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"odd": [{"a": 1}, {"a": 2}]}),
        pd.DataFrame({"odd": pd.period_range("2020", periods=2)}),
        pl.DataFrame({"odd": [[1], [2]]}),
    ],
)
@pytest.mark.parametrize("choice", ["from_dtype", None])
def test_other_objects_are_a_type_error_that_names_the_column(X, choice):
    with pytest.raises(TypeError, match="column 'odd'"):
        read_table(X, choice)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_decimals_are_the_nearest_floats(container):
    _, matrix = read_table(container({"price": [Decimal("0.10"), None, Decimal("19.99")]}))
    assert_array_equal(matrix[:, 0], [0.1, NAN, 19.99])


def test_an_instant_is_the_same_number_in_any_unit_and_zone():
    moments = pd.to_datetime(1_700_000_000_000_000 + np.arange(1000), unit="us", utc=True)
    schema, matrix = read_table(pd.DataFrame({"t": moments.tz_convert("Asia/Tokyo")}))
    assert schema.columns[0].time_zone == "Asia/Tokyo"
    assert_array_equal(matrix[:, 0], 1.7e15 + np.arange(1000))
    nanoseconds = pd.DataFrame({"t": moments.as_unit("ns")})
    objects = [[moment] for moment in moments.tz_convert("America/Lima")]
    for other in (nanoseconds, pl.from_pandas(nanoseconds), pa.table(nanoseconds), objects):
        assert_array_equal(encode_table(other, schema), matrix)


def test_nanoseconds_stay_apart_in_a_duration():
    _, matrix = read_table(np.array([[1], [2], ["NaT"]], "m8[ns]"))
    assert_array_equal(matrix[:, 0], [0.001, 0.002, NAN])


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (1.5, "1.5", "Expected numbers in column 'c', but found the text '1.5'"),
        ("007", 7, "'c' held text in fitting"),
        (date(2020, 1, 1), 5, "'c' held dates or times in fitting, but now holds numbers"),
        (datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 1), "with a time zone in fitting"),
    ],
)
def test_a_column_that_changed_type_is_refused_by_name(fitted, given, message):
    schema, _ = read_table(pd.DataFrame({"c": [fitted]}))
    with pytest.raises(ValueError, match=message):
        encode_table(pd.DataFrame({"c": [given]}), schema)


def test_columns_are_matched_by_name_and_extra_ones_are_not_even_read():
    schema, _ = read_table(pd.DataFrame({"a b": [1], "a-b": [2]}))
    other = pl.DataFrame({"extra": [[1]], "a-b": [20], "a b": [10]})
    assert_array_equal(encode_table(other, schema), [[10, 20]])


def test_an_absent_column_is_named_with_its_likely_misspelling():
    schema, _ = read_table(pd.DataFrame({"height": [1], "age": [2]}))
    with pytest.raises(ValueError, match=r"lacks 1 column.*'height'.*'hieght'"):
        encode_table(pd.DataFrame({"hieght": [1], "age": [2]}), schema)


@pytest.mark.parametrize(
    ("fitted", "given", "expected"),
    [
        ([0, 1], ["b", "a"], [3, 4]),
        ([0, 1], [5, 6], [3, 4]),
        ([0, 1], [1, 0], [4, 3]),
        ([1, 0], [0, 1], [4, 3]),
        ([1, 2], [0, 1], [3, 4]),
        ([7, 8], [8.0, 7.0], [4, 3]),
        ([7, 8], ["8", "7"], [4, 3]),
        (["7", "8"], [8, 7], [4, 3]),
        (["a", "b"], [1, 0], [3, 4]),
    ],
)
def test_keys_that_are_not_text_are_matched_unless_they_only_count(fitted, given, expected):
    schema, _ = read_table(pd.DataFrame([[1, 2]], columns=fitted))
    assert_array_equal(encode_table(pd.DataFrame([[3, 4]], columns=given), schema), [expected])


def test_other_years_are_not_taken_for_the_fitted_ones():
    schema, _ = read_table(pd.DataFrame({2019: [1], 2020: [2]}))
    with pytest.raises(ValueError, match=r"lacks 1 column.*'2019'"):
        encode_table(pd.DataFrame({2020: [1], 2021: [2]}), schema)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("from_dtype", [False, True]),
        ("all", [True, True]),
        (None, [False, False]),
        ([], [False, False]),
        (["a"], [True, False]),
        (pd.Index(["a"]), [True, False]),
        ([0], [True, False]),
        (np.array([True, False]), [True, False]),
    ],
)
def test_categorical_features_chooses_the_columns(choice, expected):
    X = pd.DataFrame({"a": [5, 6], "b": pd.Categorical([30, 10])})
    schema, matrix = read_table(X, choice)
    assert schema.categorical.tolist() == expected
    assert_array_equal(matrix[:, 1], [1, 0] if expected[1] else [30, 10])


@pytest.mark.parametrize("choice", ["auto", ["c"], [2], [-1], [True], [0.5], ["a", 0], 3, [[0]]])
def test_a_wrong_categorical_features_is_refused(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        read_table(pd.DataFrame({"a": [5], "b": [6]}), choice)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_a_contiguous_float_array_is_not_copied(dtype, order):
    X = np.ones((4, 3), dtype, order)
    schema, matrix = read_table(X)
    assert matrix is X
    assert encode_table(X, schema) is X


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.array([-(2**24), 2**24]), np.float32),
        (np.array([0, 2**24 + 1], np.int32), np.float64),
        (np.array([0, 2**63], np.uint64), np.float64),
        (np.array([True, False]), np.float32),
        (np.array([0.5, NAN], np.float16), np.float32),
        (np.array([0.1, 1e300], ">f8"), np.float64),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_float32_is_used_only_where_it_loses_nothing(values, dtype, wrap):
    if wrap is sparse.csr_array and values.dtype in (np.float16, ">f8"):
        values = values.astype(np.float64)
    _, matrix = read_table(wrap(values[:, None]))
    assert matrix.dtype == dtype
    assert_array_equal(matrix[np.arange(2), np.zeros(2, int)], values)


def test_a_frame_of_many_blocks_is_copied_whole_and_unrounded():
    X = np.arange(300_000.0).reshape(-1, 3)
    X[-1, -1] = 0.1
    assert_array_equal(read_table(pd.DataFrame(X))[1], X)


def test_reading_categories_leaves_the_input_as_it_was():
    X = np.array([[10.0, 1], [30, 2]])
    assert_array_equal(read_table(X, [0])[1], [[0, 1], [1, 2]])
    assert_array_equal(X, [[10, 1], [30, 2]])


@pytest.mark.parametrize("x64", [False, True])
def test_a_jax_array_stays_on_its_device_unrounded(x64):
    device = jax.devices()[-1]
    with jax.enable_x64(x64):
        floats = jax.device_put(np.ones((2, 2), np.float32), device)
        assert read_table(floats)[1] is floats
        X = jax.device_put(np.array([[2**24 + 1, 9], [0, 4]], np.int32), device)
        schema, matrix = read_table(X, [1])
        again = encode_table(X, schema)
    assert matrix.devices() == {device}
    assert schema.columns[1].categories == (4, 9)
    assert_array_equal(matrix, [[2**24 + 1, 1], [0, 0]])
    assert_array_equal(again, matrix)


def test_a_traced_array_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="to_jax"):
        jax.jit(lambda X: read_table(X)[1])(jnp.ones((2, 2)))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ("data.csv", "this str"),
        (np.ones((0, 2)), "no rows"),
        (pl.DataFrame({"a": []}), "no rows"),
        (np.ones((2, 0)), "no columns"),
        ([[1, 2], [3]], "same length"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' 2 times"),
        (pd.DataFrame({"a": [1j]}), "Complex data"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        read_table(X)


def test_a_lazy_frame_is_refused_with_the_fix():
    with pytest.raises(TypeError, match="collect"):
        read_table(pl.LazyFrame({"a": [1]}))


@pytest.mark.parametrize(
    ("X", "what"),
    [
        (np.broadcast_to(np.int8(0), (limits.MAX_ROWS + 1, 1000)), "rows"),
        (np.broadcast_to(np.int8(0), (10**6, limits.MAX_COLUMNS + 1)), "columns"),
        (sparse.coo_array((2**40, 10)), "rows"),
    ],
)
def test_a_table_past_a_limit_is_refused_before_anything_is_allocated(X, what):
    with pytest.raises(ValueError, match=f"Too many {what}.*the limit is"):
        read_table(X)


@pytest.mark.parametrize("values", [["a", "b", "c"], [0.5, 1.5, 2.5]])
@pytest.mark.parametrize(
    "container", [*CONTAINERS.values(), lambda table: np.array([table["x0"]]).T]
)
def test_too_many_categories_are_refused_before_each_is_looked_at(container, values, monkeypatch):
    monkeypatch.setattr("jaxtree._data.cells.MAX_CATEGORIES", 2)
    assert read_table(container({"x0": [*values[:2], None]}), "all")[0].n_categories == [2]
    monkeypatch.setattr("jaxtree._data.cells.plain_labels", None)
    monkeypatch.setattr("jaxtree._data.frames.plain_labels", None)
    with pytest.raises(ValueError, match="Too many categories in column 'x0': 3"):
        read_table(container({"x0": values}), "all")
