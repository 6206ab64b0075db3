"""A model remembers how each column was read, and reads a later file to the same values."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

from jaxtree import load
from jaxtree._storage.container import read_state, write_state
from jaxtree._storage.spelling import Reading, spelling_of
from tests.cli.running import WHOLE, as_text

# Each was saved by the code of its format, from training.csv with `--missing -`, and gave
# predictions.csv there. They stand for what users have, so they are never written again.
OLD_MODELS = Path(__file__).parent / "models"


def table(*columns, header=("x", "y")):
    return as_text(zip(*columns, strict=True), header[: len(columns)], ";")


@pytest.fixture
def learn(fit):
    """Fits a tree that tells the first of two cells, "low", from the second, "high"."""

    def learn(cells, *options):
        text = table(cells, ["low", "high"], header=("x", "label"))
        assert fit(*WHOLE, *options, text=text).status == 0

    return learn


@pytest.mark.parametrize(
    ("cells", "options", "later"),
    [
        (["990", "1.200"], ["--thousands", ".", "--decimal", ","], ["990", "1.200"]),
        (["850", "990"], ["--thousands", "."], ["850", "1.200"]),
        (["990", "1.200"], ["--thousands", "."], ["990.5", "1200.5"]),
        (["1.5", "900.5"], [], ["1.200", "900"]),
        (["1.5", "900.5"], [], ["1,5", "1.200,5"]),
        (["5 kg", "9 kg"], [], ["5", "9KG"]),
        (["5%", "9%"], [], ["5", "9"]),
        (["Lot5", "Lot9"], ["--unit", "Lot"], ["Lot5", "Lot9"]),
        (["-999", "5"], ["--missing=-999"], ["-999.0", "5"]),
        (["12", "30"], ["--categorical", "x"], ["12.0", "030"]),
        (["25/03/55", "28/11/99"], [], ["01/02/50", "01/02/01"]),
        (["1955-03-25", "1999-11-28"], [], ["25 Mar 55", "28 Nov 99"]),
        (["2013-01-13", "9999-12-31"], [], ["25 Mar 13", "9999-12-31"]),
        (["01/13/2013", "06/13/2013"], [], ["13/01/2013", "13/06/2013"]),
        (["13/01/2013", "13/06/2013"], [], ["06/01/13", "01/06/13"]),
        (["20130113", "20130613"], ["--date-format", "%Y%m%d"], ["20130101", "2013-06-13"]),
        (
            ["2013-01-02 9:00 EST", "2013-01-02 11:00 EST"],
            [],
            ["2013-01-02 9:00", "2013-01-02 11:00"],
        ),
        (
            ["2013-01-02 9:00 IST", "2013-01-02 11:00 IST"],
            ["--zone", "Asia/Kolkata"],
            ["2013-01-02 9:00 IST", "2013-01-02T05:30Z"],
        ),
        (["8:30 AM", "1:00 PM"], [], ["08:30", "13.00.00"]),
    ],
    ids=str,
)
def test_predict_needs_no_options(learn, predict, cells, options, later):
    learn(cells, *options)
    assert predict(table(later, "ab")) == (0, "prediction\nlow\nhigh\n", "")


@pytest.mark.parametrize(
    ("cells", "later", "message"),
    [
        (["5 kg", "9 kg"], "9 lb", "'9 lb' in data row 1, but the model was fitted on 'kg'"),
        (["$5", "$9"], "9 €", "the model was fitted on '$'"),
        (["0.05", "0.09"], "9%", "the model knows no unit for it. If it is the same, pass --unit"),
        (["5%", "9%"], "0.09", "may be 0.5% or 50%"),
        (["1.5", "9.5"], "1,200", "1200 (--decimal .) or 1.2 (--decimal ,)"),
        (["2013-01-13", "2013-06-13"], "01/06/2013", "--date-format"),
        (["2013-01-02 9:00 EST", "2013-07-02 9:00 EDT"], "2013-01-02 9:00", "--zone"),
        (["9:00 EST", "11:00 EST"], "9:00 CET", "where the times are in EST"),
        (["red", "green"], "#REF!", "a spreadsheet's error"),
    ],
    ids=str,
)
def test_predict_refuses_what_the_record_cannot_settle(learn, predict, cells, later, message):
    learn(cells)
    assert message in predict(table([later], "a")).error


@pytest.mark.parametrize(
    ("cells", "later", "day"),
    [
        (["2013-01-13", "2013-01-14"], ["41287", "41288"], "2013-01-13"),
        (["13/01/2013", "14/01/2013"], ["41287", "14/01/2013"], "2013-01-13"),
        (["2013-01-14 11:00", "2013-01-14 13:00"], ["41288,49", "41288,51"], "2013-01-14"),
    ],
    ids=str,
)
def test_a_spreadsheets_count_of_days_is_a_date_where_the_model_has_dates(
    learn, predict, cells, later, day
):
    learn(cells)
    result = predict(table(later, "ab"))
    assert result.rows[1:] == [["low"], ["high"]]
    assert result.err.endswith(f"a spreadsheet's count of days, this one as {day}.\n")


def test_five_digits_in_the_models_own_format_are_no_count_of_days(learn, predict):
    learn(["13013", "13014"], "--date-format", "%y%j")
    assert predict(table(["13013", "13014"], "ab")) == (0, "prediction\nlow\nhigh\n", "")


def test_a_row_of_units_is_held_against_the_models(fit, predict):
    assert "(unit kg dropped): x" in fit(*WHOLE, text="x,label\n[kg],\n5,low\n9,high\n").out
    result = predict("x,y\nkg,-\n5,1\n9 kg,2\n7,3\nTotal,6\n")
    assert result.rows[1:] == [["low"], ["high"], ["low"]]
    assert result.err.count("jaxtree: warning: Dropped") == 2
    assert "fitted on 'kg'. Convert it from 'lb'" in predict("x,y\nlb,\n5,1\n").error


def test_the_other_columns_show_that_a_file_is_spelled_anew(fit, predict):
    fit(*WHOLE, text="x,y,label\n1.5,0.5,low\n900.5,0.5,high\n")
    assert predict(table(["1.200"], ["0.5"])).rows[1] == ["low"]
    assert predict(table(["1.200"], ["0,5"])).rows[1] == ["high"]
    # Here the columns have always differed.
    fit(
        *WHOLE,
        text=table(["1.5", "900.5"], ["0,5"] * 2, ["low", "high"], header=("x", "y", "label")),
    )
    assert predict(table(["1.200"], ["0,5"])).rows[1] == ["low"]


def test_a_column_that_was_empty_may_hold_anything(fit, predict):
    assert "Empty: y" in fit(*WHOLE, text="x,y,label\n1,,low\n2,,high\n").out
    assert predict("x,y\n2,text\n").rows[1] == ["high"]


def test_the_model_holds_a_record_for_each_column(fit):
    text = "price;born;seen;label\n1.200,5 €;25/03/55;2013-01-02 9:00 EST;a\n3 €;28/11/99;;b\n"
    fit(*WHOLE, "--missing", "-", text=text)
    assert spelling_of(load("m").tree_._schema).columns == {
        "price": Reading("number", ("-",), decimal=",", thousands=".", unit="€"),
        "born": Reading("date", ("-",), date_format="%d/%m/%y", century=1927),
        "seen": Reading("date", ("-",), date_format="%Y-%m-%d", century=1963, zone="-05:00"),
        "label": Reading("category", ("-",)),
    }


@pytest.mark.parametrize("algorithm", ["cart", "forest"])
def test_the_record_lasts_as_long_as_the_fit(fit, predict, algorithm):
    text = table(["990", "1.200"] * 20, ["low", "high"] * 20, header=("x", "label"))
    fit("--algorithm", algorithm, "--thousands", ".", text=text)
    later = table(["1.200"], "a")
    model = pickle.loads(pickle.dumps(load("m")))
    model.save("m")
    assert predict(later).rows[1:] == [["high"]]
    model.fit(pd.DataFrame({"x": [990, 1200] * 20}), ["low", "high"] * 20).save("m")
    assert "which may be 1.2 (--decimal .) or 1200" in predict(later).error


@pytest.mark.parametrize("damage", [{"century": "old"}, {"colour": "red"}, {"missing": None}])
def test_a_damaged_record_is_refused(fit, run, damage):
    fit(*WHOLE)
    with open("m", "rb") as saved:
        state = read_state(saved)
    state["spelling"]["others"] |= damage
    write_state("m", state)
    assert "damaged" in run("predict", "m", "people.csv").error


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_of_an_earlier_format_predicts_as_its_release_did(run, version):
    model, data = OLD_MODELS / f"version_{version}.jaxtree", OLD_MODELS / "new.csv"
    expected = (OLD_MODELS / "predictions.csv").read_text()
    assert run("predict", model, data) == (0, expected, "")
    assert "pass --target" in run("score", model, data).error
