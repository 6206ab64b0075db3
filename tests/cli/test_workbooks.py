"""A sheet gives what the same table gives as CSV."""

import re
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from tests.cli.running import HEADER, WHOLE, people, training

ROWS = [[int(age), float(income) if income else None, *rest] for age, income, *rest in people()]


@pytest.fixture
def workbook(tmp_path):
    def save(name="book.xlsx", **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return save


SAME = {
    "clean": [HEADER, *ROWS],
    "title": [["Survey of 2024"], ["by", "label"], [], HEADER, *ROWS],
    "moved to B2": [[], *([None, *row] for row in [HEADER, *ROWS])],
    "numbers as text": [HEADER, *([f" {cell} " for cell in row] for row in people())],
    "empty rows": [HEADER, *ROWS[:9], [], *ROWS[9:], [None] * 9, [""]],
}


@pytest.mark.parametrize("name", SAME)
def test_a_sheet_gives_the_model_of_the_csv_file(workbook, fit, run, name):
    fit(*WHOLE)
    path = workbook("BOOK.XLSX", hidden=[["lists"]], data=SAME[name])
    assert run("fit", path, "--target", "label", "-o", "other", *WHOLE).status == 0
    assert Path("other").read_bytes() == Path("m").read_bytes()


def test_the_only_sheet_that_has_the_target_is_taken(workbook):
    with pytest.warns(UserWarning, match="taken from sheet 'Data'"):
        assert len(training(workbook(Notes=[["Read me"]], Data=[HEADER, *ROWS])).y) == len(ROWS)


def test_sheet_picks_a_sheet_and_the_errors_list_them(workbook, fit, run):
    path = workbook(Notes=[["Read me"]], Data=[HEADER, *ROWS], More=[HEADER, *ROWS[:9]])
    with pytest.raises(ValueError, match=r"sheet 'Notes' \(--sheet picks one of 'Notes', 'Data'"):
        training(path)
    with pytest.raises(ValueError, match=r"no sheet 'Date'. It has 'Notes', 'Data'"):
        training(path, "--sheet", "Date")
    fit(*WHOLE)
    assert run("predict", "m", path, "--sheet", "data") == run("predict", "m", "people.csv")


# An error's cell decides which library reads the values.
@pytest.mark.parametrize("last", ["#N/A", None])
def test_cells_keep_their_types(workbook, last):
    columns = {
        "day": (date(2024, 2, 1), date(2024, 2, 1)),
        "moment": (datetime(2024, 2, 1, 9, 30), datetime(2024, 2, 1, 9, 30)),
        "clock": (time(9, 5), timedelta(hours=9, minutes=5)),
        "length": (timedelta(hours=26, seconds=1), timedelta(hours=26, seconds=1)),
        "like thousands": (25.461, 25.461),
        "small": (1.25e-7, 1.25e-7),
        "truth": (True, "True"),
        "last": (last, None),
    }
    written, read = zip(*columns.values(), strict=True)
    path = workbook(data=[[*columns, "label"], [*written, "a"]])
    for options in ([], ["--decimal", ","]):
        assert training(path, *options).X.to_pylist() == [dict(zip(columns, read, strict=True))]


@pytest.mark.parametrize("value", [date(1850, 1, 2), timedelta(minutes=-30)], ids=str)
def test_a_negative_count_of_days_is_an_early_date_or_a_duration(workbook, value):
    path = workbook(data=[["x", "label"], [value, "a"]])
    assert training(path).X["x"].to_pylist() == [value]


def test_a_sheet_without_a_header_has_numbered_columns(workbook):
    data = training(workbook(data=ROWS), "--no-header", target="4")
    assert data.X.to_pylist()[0] == dict(zip("123", ROWS[0], strict=False))
    assert len(data.y) == len(ROWS)


def test_a_file_that_is_not_what_its_name_says_is_refused(workbook, file):
    with pytest.raises(ValueError, match=r"is no \.xlsx workbook"):
        training(file("x,label\n1,a\n", "text.xlsx"))
    path = workbook("book.csv", data=[HEADER, *ROWS])
    with pytest.raises(ValueError, match="If it is a workbook"):
        training(path)
    assert len(training(path, "--sheet", "data").y) == len(ROWS)


def edited(path, edit):
    book = openpyxl.load_workbook(path)
    edit(book.active)
    book.save(path)
    return path


def test_a_formula_gives_its_saved_value_or_a_message(workbook, tmp_path):
    path = workbook(data=[["x", "y", "label"], [1, "=A2*2", "a"], [2, '=""', "b"]])
    with pytest.raises(ValueError, match=r"'y'.*data row 1, a formula without a saved value"):
        training(path)
    assert training(path, "--drop", "y").X.to_pydict() == {"x": [1, 2]}
    # What a spreadsheet adds in saving it.
    with ZipFile(path) as source, ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in source.namelist():
            xml = re.sub(rb"2</f><v ?/>|2</f><v></v>", b"2</f><v>2</v>", source.read(name))
            saved.writestr(name, xml.replace(b'<c r="B3"', b'<c r="B3" t="str"'))
    assert training(tmp_path / "saved.xlsx").X["y"].to_pylist() == [2, None]


def test_merged_cells_all_hold_their_value(workbook):
    rows = [["label"], ["region", "x", "label"], ["north", 1, "a"], [None, 2, "b"], [None, 3, "b"]]
    path = workbook(data=[[], *([None, *row] for row in rows)])
    edited(path, lambda sheet: [*map(sheet.merge_cells, ["B2:D2", "B4:B5"])])
    assert training(path).X["region"].to_pylist() == ["north", "north", None]


@pytest.mark.parametrize(
    ("value", "style", "kept"),
    [
        (500, "00000", "00500"),
        (500, "0", "500"),
        (2**53 - 1, "0", str(2**53 - 1)),
        ("#REF!", "0", "#REF!"),
    ],
)
def test_keep_copies_what_a_cell_shows(workbook, fit, run, value, style, kept):
    path = workbook(data=[["zip", *HEADER], [value, *ROWS[0]]])
    edited(path, lambda sheet: setattr(sheet["A2"], "number_format", style))
    fit(*WHOLE)
    assert run("predict", "m", path, "--keep", "zip").rows[1][0] == kept


def test_a_sheets_numbers_are_not_read_by_the_marks_of_a_text_file(workbook, fit, run):
    fit(*WHOLE, "--thousands", ".", text="x;label\n850;low\n1.200;high\n")
    assert run("predict", "m", workbook(data=[["x"], [1.234], [1234]])).rows[1:] == [
        ["low"],
        ["high"],
    ]


@pytest.mark.parametrize(("epoch", "first"), [(WINDOWS_EPOCH, 41287), (MAC_EPOCH, 39825)])
def test_a_count_of_days_starts_where_its_workbook_says(workbook, fit, run, epoch, first):
    fit(*WHOLE, text="x,label\n2013-01-13,low\n2013-01-14,high\n")
    path = workbook(data=[["x"], [first], [first + 1]])
    edited(path, lambda sheet: setattr(sheet.parent, "epoch", epoch))
    assert run("predict", "m", path).rows[1:] == [["low"], ["high"]]
