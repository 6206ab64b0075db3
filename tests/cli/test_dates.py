"""Dates and times as people write them: their values, or a message with both readings."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tests.cli.running import training


@pytest.mark.parametrize(
    "cells",
    [
        ["2013-02-01", "2013-02-13"],
        ["2013/2/1", "2013/2/13"],
        ["01/02/2013", "13/02/2013"],
        ["01/02/13", "13/02/13"],
        ["2/1/13", "2/13/13"],
        ["01.02.13", "13.02.13"],
        ["01.02.2013", "2013-02-13"],
        ["1 FEB 2013", "13-Feb-13"],
        ["February 1st, 2013", "Feb. 13, 2013"],
        ["01FEB2013", "13FEB2013"],
        ["Friday, February 1, 2013", "Wed 13 Feb 2013"],
    ],
    ids=str,
)
def test_spellings_of_days_read_alike(column, cells):
    assert column([*cells, "."]) == [date(2013, 2, 1), date(2013, 2, 13), None]


@pytest.mark.parametrize(
    "cells",
    [
        ["2001-12", "2023-01"],
        ["Dec-01", "Jan-23"],
        ["Dec-2001", "January 2023"],
        ["12/2001", "1/2023"],
    ],
    ids=str,
)
def test_a_month_is_its_first_day(column, cells):
    assert column(cells) == [date(2001, 12, 1), date(2023, 1, 1)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2013-01-02 10:00:00.000001", datetime(2013, 1, 2, 10, 0, 0, 1)),
        ("1/13/2013 1:05 PM", datetime(2013, 1, 13, 13, 5)),
        ("1/22/2023, 3:04:05\u202fPM", datetime(2023, 1, 22, 15, 4, 5)),
        ("22/01/2023 18.00.00", datetime(2023, 1, 22, 18)),
        ("02JAN2023:10:30:00", datetime(2023, 1, 2, 10, 30)),
        ("2013-01-02T10:00:00+02:00", datetime(2013, 1, 2, 8, tzinfo=UTC)),
        ("2013-01-02 10:00:00.5 -0330", datetime(2013, 1, 2, 13, 30, 0, 500_000, UTC)),
        ("2013-01-02 09:00:00 EST", datetime(2013, 1, 2, 14, tzinfo=UTC)),
        ("2013-01-02 09:00 PST", datetime(2013, 1, 2, 17, tzinfo=UTC)),
        ("2013-07-02 09:00 Europe/Paris", datetime(2013, 7, 2, 7, tzinfo=UTC)),
        ("8:30 AM", timedelta(hours=8.5)),
        ("12:30 a.m.", timedelta(hours=0.5)),
        ("09:00:00 EST", timedelta(hours=9)),
        ("18.00.00", timedelta(hours=18)),
        ("26:00:01", timedelta(hours=26, seconds=1)),
        ("-0:30", timedelta(minutes=-30)),
        ("-1 days +23:30:00", timedelta(minutes=-30)),
    ],
    ids=str,
)
def test_times_keep_their_precision_and_their_zone(column, cell, value):
    assert column([cell, ""]) == [value, None]


def test_a_zone_of_several_meanings_names_the_option_that_then_reads_it(column):
    cells = ["2013-01-02 09:00 IST"]
    with pytest.raises(ValueError, match=r"IST names several zones. Pass --zone .*\(\+05:30"):
        column(cells)
    assert column(cells, "--zone", "Asia/Kolkata") == [datetime(2013, 1, 2, 3, 30, tzinfo=UTC)]
    assert [time.hour for time in column(["2013-01-02 9:00 CST", "2013-07-02 9:00 CDT"])] == [
        15,
        14,
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2013-02-01", "2013-02-30"], "'2013-02-30' in data row 2"),
        (["13/02/2013", "02/14/2013"], "'02/14/2013' in data row 2"),
        (["2013-01-02T10:00:00Z", "2013-01-02 10:00"], "row 2, without a time zone"),
        (["9:00 EST", "9:00 PST"], "'9:00 PST' in data row 2, where the times are in EST"),
        (["2013-01-02 10:00 XYZT"], "zone is unknown"),
        (["24-01-15", "24-06-28"], r"2015-01-24 \(--date-format '%d-%m-%y'.* or 2024-01-15 \("),
        (["24/01/15", "24/06/28"], r"2024-01-15 \(--date-format '%y/%m/%d'"),
        (["25/03/60", "28/11/68"], r"2060-03-25 \(.*--century 1969\) or 1960-03-25 \(.*--century"),
    ],
    ids=str,
)
def test_dates_that_are_impossible_or_in_doubt_are_refused(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)


def test_ambiguous_dates_name_the_option_that_then_reads_them(column):
    cells = ["03/03/2013", "01/02/2013"]
    with pytest.raises(ValueError, match=r"'01/02/2013' in data row 2.*--date-format '%d/%m/%Y'"):
        column(cells)
    assert column(cells, "--date-format", "%m/%d/%Y")[1] == date(2013, 1, 2)
    assert column([*cells, "4/5/13"], "--date-format", "%m/%d/%Y")[2] == date(2013, 4, 5)


def test_a_late_row_or_another_column_settles_day_and_month(column, file):
    assert column(["01/02/2013"] * 100 + ["01/13/2013"])[0] == date(2013, 1, 2)
    path = file("ordered,sent,label\n01/02/2013,01/13/2013,a\n")
    assert training(path).X["ordered"].to_pylist() == [date(2013, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "options", "years"),
    [
        (["25/03/55", "28/11/99"], [], [1955, 1999]),
        (["25/03/55", "28/11/99", "13/01/05"], [], [1955, 1999, 2005]),
        (["3/25/24", "11/28/35"], [], [2024, 2035]),
        (["25/03/60", "28/11/68"], ["--century", "1900"], [1960, 1968]),
        (["24-01-15", "24-06-28"], ["--date-format", "%y-%m-%d"], [2024, 2024]),
        (["20240115"], ["--date-format", "%Y%m%d"], [2024]),
    ],
    ids=str,
)
def test_years_of_two_digits_keep_their_column_together(column, cells, options, years):
    assert [day.year for day in column(cells, *options)] == years
