"""Numbers as people write them: their values, or a message with a cell and the way on."""

import pytest

from tests.cli.running import training

READ = [
    (["27,3", "-0,5", "7"], [27.3, -0.5, 7]),
    (["1,234.5", "7"], [1234.5, 7]),
    (["1.234,5", "−7"], [1234.5, -7]),
    (["1.234.567", "1.200"], [1234567, 1200]),
    (["1\u00a0234,5", "1\u202f000"], [1234.5, 1000]),
    (["1'234.50", "1’000"], [1234.5, 1000]),
    (["12,34,567", "1,000"], [1234567, 1000]),
    (["0,125", "1,125"], [0.125, 1.125]),
    (["１２．５", "2"], [12.5, 2]),
    (["1,5E3", "2"], [1500, 2]),
    (["$16,100.00", "-$5.50", "($7)", "$ (8)", "$-9"], [16100, -5.5, -7, -8, -9]),
    (["$1,200", "$850"], [1200, 850]),
    (["US$5.50", "US$ -", "7"], [5.5, 0, 7]),
    (["R$ 5,50", "R$ 1.000,00"], [5.5, 1000]),
    (["5.50 EUR", "6.00- EUR"], [5.5, -6]),
    (["12 %", "3.5%", "-1\u00a0%"], [12, 3.5, -1]),
    (["5 kg", "6.5KG"], [5, 6.5]),
    (["1 year", "2 years"], [1, 2]),
    (["5.00-", "(2)", "+3"], [-5, -2, 3]),
    ([r"\N", ".", "1.5"], [None, None, 1.5]),
]


@pytest.mark.parametrize(("cells", "numbers"), READ, ids=str)
@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_numbers_that_can_mean_one_thing_are_read(column, cells, numbers, delimiter):
    assert column(cells, delimiter=delimiter) == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["A1", "B2", "G5"],
        ["A1", "A2", "A3"],
        ["1A", "2A", "3A"],
        ["3G", "4G", "5G"],
        ["1st", "2nd", "4th", "5th", "6th"],
        ["1 low", "2 medium", "3 high"],
        ["2", "3", "4", "5 more"],
        ["1 room"] * 9 + ["2 rooms", "studio"],
        ["900", "1.2 million", "3 million"],
        ["18-24", "25-34"],
        ["1.2.3", "1.2.4"],
        ["+", "-"],
    ],
    ids=str,
)
def test_codes_and_scales_remain_categories(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["5 kg", "3 lb"], [], "'3 lb' in data row 2, but '5 kg' in data row 1. Convert"),
        (["$5", "€3"], ["--unit", "$", "--unit", "€"], "one unit"),
        (
            ["1", "2", "3", "-"],
            [],
            r"'-' in data row 4, which may be missing or zero.*--missing='-'",
        ),
        (
            ["1.5", "2.5", "1,5"],
            [],
            "'1,5' in data row 3, which is no number with the decimal point",
        ),
        (["1,500", "1,5"], ["--thousands", ","], "'1,5' in data row 2.* from --thousands ,"),
        (["kg", "1", "2", "3", "4"], [], "If that row only gives the columns' units, remove it"),
        (["1", "2", "3", "4", "10²"], [], "'10²' in data row 5"),
        (["1", "2", "3", "4", "(5"], [], r"'\(5' in data row 5"),
        (
            ["1,200", "850"],
            [],
            r"'1,200' in data row 1.* 1200 \(--decimal \.\) or 1.2 \(--decimal ,",
        ),
    ],
    ids=str,
)
def test_numbers_that_can_mean_two_things_are_refused(column, cells, options, message):
    with pytest.raises(ValueError, match=message):
        column(cells, *options)


def test_a_point_before_three_digits_is_in_doubt_between_semicolons_only(column):
    cells = ["850", "990", "1.200", "12.000"]
    assert column(cells, delimiter=",") == [850, 990, 1.2, 12]
    with pytest.raises(ValueError, match=r"'1.200' in data row 3.* 1.2 \(--decimal \.\) or 1200"):
        column(cells, delimiter=";")
    assert column(cells, "--decimal", ".", delimiter=";") == [850, 990, 1.2, 12]
    for options in (["--decimal", ","], ["--thousands", "."], ["--decimal=,", "--thousands=."]):
        assert column(cells, *options, delimiter=";") == [850, 990, 1200, 12000]


@pytest.mark.parametrize("options", [[], ["--decimal", ","]])
def test_a_column_goes_by_its_own_cells_and_then_by_the_others(file, options):
    path = file('heat,beer,wine,label\n"27,3",25.461,25.461,a\n20,28.9,28.900,b\n')
    assert training(path, *options).X.to_pydict() == {
        "heat": [27.3, 20],
        "beer": [25.461, 28.9],
        "wine": [25461, 28900] if options else [25.461, 28.9],
    }
    assert training(path, "--drop", "beer").X["wine"].to_pylist() == [25461, 28900]


def test_unit_names_one_that_is_not_known(column):
    assert column(["Lot5", "Lot7"], "--unit", "Lot") == [5, 7]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["-999.0", "-999", "-$999", "5"], ["--missing", "-999"], [None, None, None, 5]),
        (["-200,0", "0,5"], ["--missing", "-200"], [None, 0.5]),
        (["-200,00", "0", "0,5"], ["--decimal", ",", "--missing=-200,0"], [None, 0, 0.5]),
        (["-200", "0.0", "0.5"], ["--missing=-200,0"], [None, None, 0.5]),
        (["NA", "-9", "1"], ["--missing=-9"], [None, None, 1]),
    ],
)
def test_a_number_that_means_missing_goes_by_its_value(column, cells, options, numbers):
    assert column(cells, *options) == numbers


def test_a_comma_in_a_marker_is_in_doubt_where_the_file_has_decimal_commas(column):
    with pytest.raises(ValueError, match="-200,0 in --missing may be one number or two"):
        column(["-200,0", "0", "0,5"], "--missing=-200,0")
