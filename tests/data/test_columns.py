"""Ordered levels, unusual column types, and what is noted or said about a column."""

import warnings
from itertools import permutations
from uuid import UUID

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from jaxtree import DecisionTreeClassifier
from jaxtree._data.table import encode_table, read_table

NAN = np.nan


def in_pandas(values, levels):
    return pd.DataFrame({"c": pd.Categorical(values, levels, ordered=True)})


ORDERED = {
    "pandas": in_pandas,
    "polars": lambda values, levels: pl.DataFrame({"c": values}, {"c": pl.Enum(levels)}),
    "arrow": lambda *both: pa.table(in_pandas(*both)),
    "pandas on arrow": lambda *both: pa.table(in_pandas(*both)).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("choice", ["from_dtype", "all", None])
def test_levels_are_numbered_in_their_declared_order_with_or_without_rows(ordered, choice):
    schema, matrix = read_table(ordered(["L", None, "S"], ["S", "M", "L"]), choice, True)
    assert (schema.columns[0].kind, schema.columns[0].levels) == ("ordered", ("S", "M", "L"))
    assert not schema.categorical.any()
    assert_array_equal(matrix[:, 0], [2, NAN, 0])
    assert_array_equal(encode_table([["M"], ["huge"], [None]], schema)[:, 0], [1, NAN, NAN])


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
def test_a_new_level_is_at_most_a_known_one_exactly_when_its_order_says_so(ordered):
    known, sizes = ["S", "M", "L"], ["XS", "S", "M", "ML", "L", "XL"]
    schema, _ = read_table(ordered(known, known), use_category_order=True)
    codes = encode_table(ordered(sizes, sizes), schema)[:, 0]
    for position, level in enumerate(known):
        assert_array_equal(codes <= position + 0.5, np.arange(6) <= sizes.index(level))
    contradicting = ordered(["S", "XL"], sorted(sizes))
    assert_array_equal(encode_table(contradicting, schema)[:, 0], [0, NAN])


def test_numeric_levels_are_looked_up_in_an_array_too():
    schema, _ = read_table(in_pandas([30, 10], [30, 20, 10]), use_category_order=True)
    assert_array_equal(encode_table(np.array([[10], [20], [30]]), schema)[:, 0], [2, 1, 0])


@pytest.mark.parametrize("library", ORDERED)
def test_by_default_only_a_type_that_is_flagged_as_ordered_splits_by_its_order(library):
    X = ORDERED[library](["L", "S"], ["S", "M", "L"])
    assert read_table(X)[0].columns[0].kind == ("category" if library == "polars" else "ordered")
    assert read_table(X, use_category_order=False)[0].columns[0].kind == "category"


@pytest.mark.parametrize(
    ("levels", "choice", "kind"),
    [
        (["S", "L"], ["c"], "category"),
        (["S", "L"], "all", "category"),
        (["S", "L"], None, "ordered"),
        ([30, 10], None, "number"),
        ([30, 10], "from_dtype", "ordered"),
    ],
)
def test_explicit_categorical_features_overrule_a_flagged_order(levels, choice, kind):
    assert read_table(in_pandas(levels, levels), choice)[0].columns[0].kind == kind


def test_a_type_without_an_order_stays_categories():
    X = pd.DataFrame({"a": pd.Categorical(["b", "a"]), "b": ["b", "a"]})
    for table in (X, pl.from_pandas(X), pa.table(X)):
        assert read_table(table, use_category_order=True)[0].categorical.all()


def test_an_arrow_dictionary_may_hold_a_null_in_any_chunk():
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint8()), words)
        for codes, words in [([0, 1, None], ["b", None]), ([2, 0, 1], [None, "b", "a"])]
    ]
    X = pa.table({"c": pa.chunked_array(chunks)})
    for table in (X, X.to_pandas(types_mapper=pd.ArrowDtype)):
        schema, matrix = read_table(table)
        assert schema.columns[0].categories == ("a", "b")
        assert schema.columns[0].category_rows == (1, 2)
        assert_array_equal(matrix[:, 0], [1, NAN, NAN, 0, NAN, 1])


IDS = [UUID(int=2**127), None, UUID(int=1)]
ARROW_IDS = pa.table({"c": pa.array([one and one.bytes for one in IDS], pa.uuid())})


@pytest.mark.parametrize("choice", ["from_dtype", "all"])
@pytest.mark.parametrize(
    ("X", "lowest"),
    [
        (ARROW_IDS, str(IDS[2])),
        (ARROW_IDS.to_pandas(types_mapper=pd.ArrowDtype), str(IDS[2])),
        (pd.DataFrame({"c": IDS}), str(IDS[2])),
        (pl.DataFrame({"c": IDS}, {"c": pl.Object}), str(IDS[2])),
        (pl.DataFrame({"c": ["b", None, "a"]}, {"c": pl.Object}), "a"),
        (pa.table({"c": [b"b", None, b"a"]}), "a"),
        (pa.table({"c": pa.array([b"b", None, b"a"], pa.binary(1))}), "a"),
        (pl.DataFrame({"c": [b"b", None, b"a"]}), "a"),
        (pd.DataFrame({"c": ["a\0", None, "a"]}, dtype="string[python]"), "a"),
        ([["a\0"], [None], ["a"]], "a"),
    ],
)
def test_uuids_bytes_and_objects_are_read_as_text(X, lowest, choice):
    schema, matrix = read_table(X, choice)
    assert schema.columns[0].categories[0] == lowest
    assert_array_equal(matrix[:, 0], [1, NAN, 0])


@pytest.mark.parametrize("choice", ["from_dtype", "all"])
@pytest.mark.parametrize(
    "X",
    [
        pa.table({"odd": [b"\xff"]}),
        pl.DataFrame({"odd": [b"\xff"]}),
        pd.DataFrame({"odd": [b"\xff"]}),
        pl.DataFrame({"odd": [object()]}),
        pa.table({"odd": [[1]]}),
        pa.table({"odd": pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8()))}),
        pl.DataFrame({"odd": [{"a": 1}]}),
    ],
)
def test_what_cannot_be_read_is_refused_by_the_columns_name(X, choice):
    with pytest.raises(TypeError, match="column 'odd'"):
        read_table(X, choice)


def test_128_bit_integers_are_numbers():
    X = pl.DataFrame({"c": [2**100, None, -3]}, {"c": pl.Int128})
    assert_array_equal(read_table(X)[1][:, 0], [2.0**100, NAN, -3])


LARGE = [2**60, 2**60 + 1, None]


@pytest.mark.parametrize(
    "X",
    [
        [[2**60, 0.5], [2**60 + 1, 0.5], [NAN, 0.5]],
        [{"c": cell} for cell in LARGE],
        pd.DataFrame({"c": pd.array(LARGE, "Int64")}),
        pd.DataFrame({"c": pd.Categorical.from_codes([0, 1, -1], LARGE[:2])}),
        pl.DataFrame({"c": LARGE}),
        pl.DataFrame({"c": LARGE}, {"c": pl.Int128}),
        pa.table({"c": LARGE}),
    ],
)
def test_large_integers_stay_apart_beside_floats_and_gaps(X):
    schema, matrix = read_table(X, [0])
    assert schema.columns[0].categories == (2**60, 2**60 + 1)
    assert_array_equal(matrix[:, 0], [0, 1, NAN])
    assert_array_equal(encode_table(X, schema), matrix)


@pytest.mark.parametrize(
    ("times", "zone", "expected"),
    [
        (["1960-01-01 00:00", None, "2024-05-01 00:00"], None, True),
        (["2024-01-01 00:00:00.000000", "2024-05-01 00:00:00.000001"], None, False),
        (["2024-01-01"], "UTC", False),
    ],
)
def test_a_column_of_midnights_is_noted(times, zone, expected):
    schema, _ = read_table(pd.DataFrame({"t": pd.to_datetime(times).tz_localize(zone)}))
    assert schema.columns[0].whole_days is expected


def test_a_column_of_nothing_but_unseen_values_is_named_in_a_warning():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"smoker": ["no", "yes"]}), [0, 1])
    declared = pd.Categorical(["No", None], ["no", "No"])
    for values in (["No", "Yes", None], declared):
        with pytest.warns(UserWarning, match="column 'smoker' is unseen.*'No'.*'no'") as caught:
            model.predict(pd.DataFrame({"smoker": values}))
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        for values in (["No", "yes"], [None, None], declared[1:]):
            model.predict(pd.DataFrame({"smoker": values}))


def test_frames_that_declare_other_categories_do_not_share_their_codes():
    schema, _ = read_table([["a"], ["b"], ["c"]])
    # Each list is freed before the next is made, which may then get its address.
    for declared in permutations("abc"):
        X = pd.DataFrame({"c": pd.Categorical(list("abc"), declared)})
        assert_array_equal(encode_table(X, schema)[:, 0], [0, 1, 2])
        assert_array_equal(encode_table(X[1:], schema)[:, 0], [1, 2])
        del X


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_polars_times_of_any_unit_can_be_categories(unit):
    X = pl.DataFrame({"c": [2000, None, 1000]}).cast(pl.Datetime(unit))
    assert_array_equal(read_table(X, "all")[1][:, 0], [1, NAN, 0])


def test_bfloat16_can_be_categories():
    X = jnp.array([[3], [NAN], [0.5]], jnp.bfloat16)
    schema, matrix = read_table(X, "all")
    assert schema.columns[0].categories == (0.5, 3)
    assert_array_equal(matrix[:, 0], [1, NAN, 0])
    assert_array_equal(encode_table(X, schema), matrix)


FAR_DAYS = np.array([0, 5_000_000, -1_000_000]).astype("M8[D]")
FAR_COLUMNS = {
    "numpy": FAR_DAYS,
    "pandas": pd.Series(FAR_DAYS.astype("M8[s]")),
    "polars": pl.Series(FAR_DAYS),
    "arrow": pa.array(FAR_DAYS),
}
AS_TABLE = {
    "numpy": lambda column: column[:, None],
    "pandas": lambda column: pd.DataFrame({"x0": column}),
    "polars": lambda column: pl.DataFrame({"x0": column}),
    "arrow": lambda column: pa.table({"x0": column}),
}


@pytest.mark.parametrize("library", FAR_COLUMNS)
def test_years_past_9999_are_ordered_values_but_refused_by_name_as_labels(library):
    column = FAR_COLUMNS[library]
    X = AS_TABLE[library](column)
    assert_array_equal(read_table(X)[1][:, 0], FAR_DAYS.view(np.int64) * 86_400e6)
    with pytest.raises(ValueError, match=r"out of range in column 'x0'.*years 1 to 9999"):
        read_table(X, "all")
    with pytest.raises(ValueError, match="out of range in y"):
        DecisionTreeClassifier().fit([[0], [1], [2]], column)


def test_times_that_overflow_as_microseconds_are_refused_and_not_wrapped():
    seconds = np.array([[0], [1_700_000_000_000_000], ["NaT"]], "M8[s]")
    with pytest.raises(ValueError, match="out of range in column 'x0'"):
        read_table(seconds)
    assert_array_equal(read_table(seconds[::2])[1], [[0], [NAN]])
