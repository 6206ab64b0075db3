"""Files as people save and type them: the clean file's table, or a message with the cause."""

import gzip

import pandas as pd
import pytest

from tests.cli.running import HEADER, as_text, people, training

ROWS = people()
CLEAN = as_text(ROWS)
LINES = CLEAN.splitlines(keepends=True)
EXPECTED = {
    "age": [float(row[0]) for row in ROWS],
    "income": [float(row[1]) if row[1] else None for row in ROWS],
    "colour": [row[2] for row in ROWS],
    "label": [row[3] for row in ROWS],
}


def inserted(line, at=20):
    return "".join([*LINES[:at], line, *LINES[at:]])


def marked(marker):
    return as_text([[cell or marker for cell in row] for row in ROWS])


def contents(path, *options):
    data = training(path, *options)
    return {name.lower(): cells for name, cells in data.X.to_pydict().items()} | {
        "label": data.y.tolist()
    }


SAME = {
    "clean": CLEAN,
    "semicolons": as_text(ROWS, delimiter=";"),
    "tabs": as_text(ROWS, delimiter="\t"),
    "bars": as_text(ROWS, delimiter="|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Excel's Unicode text": as_text(ROWS, delimiter="\t", end="\r\n").encode("utf-16"),
    "UTF-16, high byte first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-32, high byte first": ("\ufeff" + CLEAN).encode("utf-32-be"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "CR": as_text(ROWS, end="\r"),
    "CRLF": as_text(ROWS, end="\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n\n" + inserted("\n\n") + "\n",
    "a row of spaces": inserted("   \n"),
    "bare title": "Survey of 2024\n\n" + CLEAN,
    "title with a comma": "Survey, by label\n" + as_text(ROWS, delimiter=";"),
    "title that is the target": "label\n" + CLEAN,
    "spreadsheet title": "Report,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + as_text(ROWS, delimiter=";"),
    "trailing separators": as_text(ROWS, end=",\n"),
    "NA": marked("NA"),
    "N/A": marked("N/A"),
    "?": marked("?"),
    "spaces after commas": marked("?").replace(",", ", "),
    "all quoted": as_text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "quoted, with spaces": as_text([[f' "{cell}" ' for cell in row] for row in ROWS]),
    "title with a quotation mark": '"Survey" of 2024\n' + CLEAN,
    "capital header": as_text(ROWS, [name.upper() for name in HEADER]),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.filterwarnings("error")
def test_a_variant_reads_as_the_clean_file(file, name):
    assert contents(file(SAME[name])) == EXPECTED


def test_rows_of_separators_are_dropped_and_counted(file):
    with pytest.warns(UserWarning, match="Dropped 3 empty row"):
        assert contents(file(inserted(",,,\n") + ",,,\n,,,\n")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,300000,,\n,,,\n", "Dropped data row 61, 'Total', as a row of totals"),
        (CLEAN + ",,Sum:,60\n", "Dropped data row 61, 'Sum:'"),
        (inserted("years,(€/m2),-,\n", 1), "row of units under the header: 'years', '€/m2'"),
    ],
    ids=["totals", "a sum", "units"],
)
def test_a_row_of_totals_or_units_is_dropped_aloud(file, text, message):
    with pytest.warns(UserWarning, match=message):
        assert contents(file(text)) == EXPECTED


@pytest.mark.filterwarnings("error")
def test_rows_of_data_are_taken_for_neither_totals_nor_units(file):
    path = file("firm,x,label\nTotal,?,a\nShell,2,b\nBP,3,a\nTotal,4,b\n")
    assert contents(path)["firm"] == ["Total", "Shell", "BP", "Total"]


def test_rows_without_a_target_are_dropped_and_counted(file):
    with pytest.warns(UserWarning, match="Dropped 1 row.*'label' is missing, first data row 20"):
        assert contents(file(inserted("33,5.5,red,?\n"))) == EXPECTED


def test_other_letter_case_joins_the_usual_spelling_unless_kept(file):
    path = file(CLEAN.replace("red", "RED", 2).replace("yes", "Yes", 1))
    with pytest.warns(UserWarning, match="'(RED|Yes)' is read as '(red|yes)'.*--keep-case"):
        assert contents(path) == EXPECTED
    assert set(contents(path, "--keep-case")["colour"]) == {"RED", "red", "green"}


def test_an_unnamed_index_column_is_left_out(file):
    text = as_text([[str(i), *row] for i, row in enumerate(ROWS)], ["", *HEADER])
    with pytest.warns(UserWarning, match="Column 1 has no name"):
        assert contents(file(text)) == EXPECTED


REFUSED = {
    "ragged row": (inserted("1,2\n"), "Line 21 has fewer fields.*'1,2'"),
    "under a title": ("Title\n\n" + inserted("1,2\n"), "Line 23 has fewer fields"),
    "footer": (CLEAN + "60 rows\n", "Line 62 has fewer fields.*'60 rows'"),
    "extra field last": (CLEAN + "1,2,red,no,3\n", "Line 62 has more fields"),
    "extra field first": (inserted("1,2,red,no,3\n", 1), "Line 2 has more fields"),
    "open quote": (inserted('1,2,"red,no\n'), "Line 21 has a quotation mark"),
    "open quote first": (inserted('1,2,"red,no\n', 1), "Line 2 has a quotation mark"),
    "open quote last": (inserted('1,2,red,"no\n'), "Line 21 has a quotation mark"),
    "below a cell of two lines": (inserted('1,2,"a\nb",no\n1,2\n'), "Line 23 has fewer"),
    "spreadsheet error": (inserted("#DIV/0!,1,red,no\n"), "--missing '#DIV/0!'"),
    "no header": ("".join(LINES[1:]), "no column 'label'.*pass --no-header"),
    "repeated header": (inserted(LINES[0]), "Data row 20 repeats the header"),
    "repeated name": (CLEAN.replace("income", "age"), "Several columns are called 'age'"),
    "empty": ("", "empty"),
    "header only": (LINES[0], "no rows"),
    "target only": ("label\na\nb\n", "no column to learn from"),
    "no target values": ("x,label\n1,\n2,?\n", "missing in every row"),
    "workbook": (b"\xd0\xcf\x11\xe0rest", "save the table as CSV"),
    "misspelt target": (CLEAN.replace("label", "lable"), "no column 'label'.*Did you mean 'lable'"),
    "misspelt under a title": ("Report,,,\n" + CLEAN.replace("label", "lable"), "mean 'lable'"),
    "no such target": (CLEAN.replace("label", "y"), "It has 'age', 'income', 'colour', 'y'"),
    "unusual delimiter": (as_text(ROWS, delimiter="~"), "--delimiter"),
    "stray word": (inserted("old,1,red,no\n"), "'age'.*'old' in data row 20.*--missing 'old'"),
    "error among text": (inserted("1,2,#REF!,no\n"), "'colour' has '#REF!' in data row 20"),
    "an unquoted decimal comma": ("x,label\n1,5,a\n2,5,b\n", "Line 2 has more fields"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_broken_file_is_refused_with_the_cause(file, name):
    content, message = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        training(file(content))


@pytest.mark.parametrize(("delimiter", "mark"), [(" ", '"'), (",", '"'), ("\t", "")])
def test_the_row_names_of_r_are_left_out(file, delimiter, mark):
    rows = [[f"{mark}{i}{mark}", *(cell or "NA" for cell in row)] for i, row in enumerate(ROWS)]
    path = file(as_text(rows, [f"{mark}{name}{mark}" for name in HEADER], delimiter))
    with pytest.warns(UserWarning, match="Column 1 has no name"):
        assert contents(path) == EXPECTED


@pytest.mark.parametrize(
    ("delimiter", "options"),
    [(",", []), (", ", []), (";", []), ("\t", []), ("::", ["--delimiter", "::"])],
)
def test_without_a_header_the_columns_are_numbered(file, delimiter, options):
    path = file("\n" + as_text(ROWS[1:], ROWS[0], delimiter), "people.data")
    data = training(path, "--no-header", *options, target="4")
    assert data.X.column_names == ["1", "2", "3"]
    assert [*data.X.to_pydict().values(), data.y.tolist()] == list(EXPECTED.values())


def test_a_row_of_data_is_not_silently_taken_for_the_header(file):
    with pytest.raises(ValueError, match=r"no column '3'.*--no-header"):
        training(file("7,8,a\n3,9,b\n5,6,c\n"), target="3")
    with pytest.warns(UserWarning, match="Line 1 is taken for the header.*--no-header"):
        training(file("7,8,3\n3,9,4\n"), target="3")


def test_other_delimiters_stay_text_between_quotes(file):
    aligned = file('x     name        label\n 18.0   "ford  torino"\ta\n9.5 "vw"  b \n')
    assert contents(aligned, "--delimiter", "spaces")["name"] == ["ford  torino", "vw"]
    assert contents(file('x::label\n"a::b"::c\n'), "--delimiter", "::")["x"] == ["a::b"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32-le"])
def test_another_encoding_names_the_option_that_then_reads_it(file, encoding):
    path = file("x,label\nit’s €5,a\n".encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        training(path)
    assert contents(path, "--encoding", encoding)["x"] == ["it’s €5"]


def test_a_name_is_never_a_pattern_or_a_url(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file("x,label\n1,other\n", "x1.csv")
    assert contents(file(CLEAN, "x[1].csv")) == EXPECTED
    for name in ("x*.csv", f"file://{tmp_path}/x1.csv"):
        with pytest.raises(FileNotFoundError):
            training(name)


def test_gzip_and_parquet_read_as_the_clean_file(file, tmp_path):
    assert contents(file(gzip.compress(CLEAN.encode()), "data.csv.gz")) == EXPECTED
    frame = pd.DataFrame(EXPECTED).astype({"colour": "category"})
    for name in ("x[1].parquet", "part-0000", "table.csv"):
        frame.to_parquet(tmp_path / name)
        assert contents(tmp_path / name) == EXPECTED


def test_a_late_decimal_is_not_rounded(column):
    assert column(["20"] * 35_000 + ["20.7"])[-1] == 20.7


def test_yes_and_no_stay_words_and_a_hash_is_no_comment(column):
    assert column(["yes", "no", "#1 choice"]) == ["yes", "no", "#1 choice"]


def test_leading_zeros_make_categories_unless_numbers_are_asked_for(column):
    with pytest.warns(UserWarning, match="'007' in data row 2.*--numeric"):
        assert column(["7", "007"]) == ["7", "007"]
    assert column(["7", "007"], "--numeric", "x") == [7, 7]


def test_a_scale_with_a_word_is_categories(column):
    assert column(["2", "3", "4", "5more"]) == ["2", "3", "4", "5more"]


def test_measurements_among_many_placeholders_are_refused(column):
    cells = [str(value) for value in range(30)] + ["-"] * 200
    with pytest.raises(ValueError, match="'-' in data row 31"):
        column(cells)
    with pytest.warns(UserWarning, match="identifier"):
        assert column(cells, "--missing", "-")[29:31] == [29, None]
    assert column(cells, "--categorical", "x") == cells


def test_the_words_for_missing_can_be_set(column):
    assert column(["NA", "EU", "?"]) == [None, "EU", None]
    assert column(["NA", "EU", "?"], "--missing", "?") == ["NA", "EU", None]
    assert column(["NA", "EU", "?"], "--missing", "") == ["NA", "EU", "?"]


@pytest.mark.parametrize("cells", [[f"P{i}" for i in range(30)], [str(i) for i in range(30)]])
def test_an_identifier_gets_a_warning(column, cells):
    with pytest.warns(UserWarning, match="looks like an identifier.*--drop 'x'"):
        column(cells)


def test_columns_are_chosen_by_repeated_options_or_lists(file):
    path = file(CLEAN.replace("income", '"income, net"'))
    assert list(contents(path, "--drop", "age,colour")) == ["income, net", "label"]
    assert list(contents(path, "--drop", "income, net", "--drop", "AGE")) == ["colour", "label"]
    with pytest.raises(ValueError, match=r"'color' \(named in --drop\). Did you mean 'colour'"):
        training(path, "--drop", "color")


@pytest.mark.parametrize(
    ("cells", "options", "values", "is_regression"),
    [
        (["0", "1.0"], [], [0, 1], False),
        (["007", "7"], [], ["007", "7"], False),
        (["0.5", "2"], [], [0.5, 2.0], True),
        ([str(i) for i in range(21)], [], [float(i) for i in range(21)], True),
        (["US$5.50", "US$1200.00"], [], [5.5, 1200.0], True),
        (["36 months", "60 months"], [], ["36 months", "60 months"], False),
        (["5 kg", "3 lb"], ["--task", "classification"], ["5 kg", "3 lb"], False),
        (["2013-01-02", "2013-01-03"], [], ["2013-01-02", "2013-01-03"], False),
        (["0", "1"], ["--task", "regression"], [0.0, 1.0], True),
        (["0.5", "2"], ["--task", "classification"], ["0.5", "2"], False),
    ],
)
def test_the_target_decides_the_task(file, cells, options, values, is_regression):
    data = training(file(as_text([["1", cell] for cell in cells], ["x", "label"])), *options)
    assert (repr(data.y.tolist()), data.is_regression) == (repr(values), is_regression)


def test_a_target_whose_labels_hardly_repeat_is_refused_unless_classes_are_asked_for(file):
    path = file(as_text([["1", f"lot {row % 30}"] for row in range(40)], ["x", "label"]))
    with pytest.raises(ValueError, match=r"30 different labels in 40 rows.*--task regression"):
        training(path)
    assert len(set(training(path, "--task", "classification").y)) == 30


def test_parquet_keeps_its_types_and_its_order_and_loses_marked_values(tmp_path):
    grade = pd.Categorical(["low", "high", "?"], ["low", "high", "?"], ordered=True)
    small = pd.array([-99.9, 1, 2], "float32")
    frame = pd.DataFrame({"n": [1, -999, 3], "small": small, "code": ["1", "2", "3"]})
    frame.assign(grade=grade, label=[True, False, True]).to_parquet(tmp_path / "x")
    data = training(tmp_path / "x", "--missing=-999,-99.9,?")
    assert data.X.to_pydict() == {
        "n": [1, None, 3],
        "small": [None, 1, 2],
        "code": ["1", "2", "3"],
        "grade": ["low", "high", None],
    }
    assert data.X["grade"].type.ordered
    assert data.y.tolist() == [True, False, True]
