"""Weka's files, read with the types that they declare."""

import gzip
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from jaxtree import load
from tests.cli.running import WHOLE, training

WEKA_EXAMPLES = Path("/usr/share/doc/weka/examples")
ARFF = """% A comment, with a comma.
@relation 'small shops'

@attribute 'floor area' numeric
@attribute staff integer
@attribute zone {1, 2, 03}
@attribute owner {'Ann, Bo', NA, na}
@attribute note string
@attribute opened date "yyyy-MM-dd"
@attribute label {A, a}

@data
% Another.
12.5,2,1,'Ann, Bo','50% off',2020-01-31,A
?,2.5,03,NA,'it\\'s',?,a
1e2,?,?,na,?,2021-02-01,a
"""
EXPECTED = {
    "floor area": [12.5, None, 100],
    "staff": [2, 2.5, None],
    "zone": ["1", "03", None],
    "owner": ["Ann, Bo", "NA", "na"],
    "note": ["50% off", "it's", None],
    "opened": [date(2020, 1, 31), None, date(2021, 2, 1)],
}
SAME = {
    "clean": ARFF,
    "from Windows": "\ufeff" + ARFF.replace("\n", "\r\n"),
    "capitals": ARFF.replace("@attribute", "@ATTRIBUTE").replace("numeric", "REAL"),
    "tabs in the header": ARFF.replace("@attribute ", "@attribute\t").replace("n '", "n\t'"),
    "double quotes": ARFF.replace("'floor area'", '"floor area"'),
    "spaces after commas": ARFF.replace("12.5,2,1,", " 12.5, 2 , 1, "),
    "a comment after a type": ARFF.replace("integer", "integer % of people"),
    "tabs between values": ARFF.replace("12.5,2,1,", "12.5\t2 \t1 "),
    "blanks between categories": ARFF.replace("{1, 2, 03}", "{ 1 2\t03 }"),
    "a comment after a row": ARFF.replace("31,A", "31,A % Ann's, too"),
    "a comment after categories": ARFF.replace("{A, a}", "{A, a} % or {b}"),
    "a range after a type": ARFF.replace("integer", "integer [0,9]"),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.filterwarnings("error")
def test_columns_have_their_declared_types(file, name):
    data = training(file(SAME[name], "shops.ARFF"))
    assert (data.X.to_pydict(), data.y.tolist()) == (EXPECTED, ["A", "a", "a"])


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ("yy-MM-dd", "24-01-02", date(2024, 1, 2)),
        ("yyyyMMdd", "20240102", date(2024, 1, 2)),
        ("'yyyy-MM'", "2024-02", date(2024, 2, 1)),
        ('"dd/MM/yyyy"', "02/01/2024", date(2024, 1, 2)),
        ('"MM/dd/yyyy"', "02/01/2024", date(2024, 2, 1)),
        ("", "2024-01-02T03:04:05", datetime(2024, 1, 2, 3, 4, 5)),
        ("\"yyyyMMdd'T'HHmm\"", "20240102T0304", datetime(2024, 1, 2, 3, 4)),
        (
            '"EEE, d MMM yy HH:mm Z"',
            "'Tue, 2 Jan 24 03:04 +0100'",
            datetime(2024, 1, 2, 2, 4, tzinfo=UTC),
        ),
    ],
)
def test_dates_are_read_as_declared(file, declared, cell, value):
    text = f"@relation r\n@attribute x date {declared}\n@attribute label {{a}}\n@data\n{cell},a\n"
    assert training(file(text, "x.arff")).X["x"].to_pylist() == [value]


def test_a_gzipped_file_with_sparse_rows_is_read(file):
    text = "@relation r\n@attribute x real\n@attribute label {n,y}\n@data\n{0 3, 1 y}\n{}\n"
    data = training(file(gzip.compress(text.encode()), "sparse.arff.gz"))
    assert (data.X.to_pydict(), data.y.tolist()) == ({"x": [3, 0]}, ["y", "n"])


def test_the_targets_declaration_decides_the_task(file):
    path = file("@relation r\n@attribute a real\n@attribute b {.5,1}\n@data\n0,.5\n1,1\n", "x.arff")
    assert training(path, target="a").is_regression
    assert not training(path, target="b").is_regression
    assert not training(path, "--task", "classification", target="a").is_regression


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("12.5,2,1,", "12.5,2,7,", "7 not found in nominal declaration, at line 14"),
        ("12.5,2,1,", "12.5,1,", "line 14"),
        ("12.5,", "wide,", "line 14"),
        ("note string", "note relational", "line 8"),
        ("@data", "", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(file, old, new, message):
    with pytest.raises(ValueError, match=message):
        training(file(ARFF.replace(old, new), "x.arff"))


def test_predict_reads_the_file_that_fit_did(run, file):
    path = file(ARFF, "x.arff")
    assert run("fit", path, "--target", "label", "-o", "m", *WHOLE).status == 0
    result = run("predict", "m", path, "--keep", "staff")
    assert (result.rows[1:], result.err) == ([["2", "A"], ["2.5", "a"], ["", "a"]], "")


@pytest.mark.skipif(not WEKA_EXAMPLES.is_dir(), reason="needs the examples of Debian's weka")
def test_wekas_weather_gives_the_tree_of_j48(run):
    path = WEKA_EXAMPLES / "weather.nominal.arff"
    run("fit", path, "--target", "play", "--algorithm", "c45", "-o", "m")
    assert [line.split(" (")[0] for line in str(load("m").rules()).splitlines()[:-1]] == [
        "if outlook = overcast then yes",
        "if outlook = rainy and windy = FALSE then yes",
        "if outlook = rainy and windy = TRUE then no",
        "if outlook = sunny and humidity = high then no",
        "if outlook = sunny and humidity = normal then yes",
    ]
