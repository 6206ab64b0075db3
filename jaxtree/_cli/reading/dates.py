"""Text as dates, with or without a time of day. Each order of their fields is a choice."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.table import Table
from jaxtree._cli.reading.text import Choice, Text, some
from jaxtree._cli.reading.times import TIME_OF_DAY, ZONE, durations, in_utc
from jaxtree._storage.spelling import POSIX_CENTURY, Reading

_ISO = "%Y-%m-%d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR, _ONE_TO_12, _GAP = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"[-/., ]*"
# What looks like a day or a month, whether or not there is such a one.
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\. ?\d\d?\. ?\d{4}"
    rf"|\d\d\.\d\d\.\d\d|{_YEAR}[-/]{_ONE_TO_12}|{_ONE_TO_12}[-/]{_YEAR}"
    rf"|(\d\d?|{_YEAR}){_GAP}{_MONTH}{_GAP}\d\d?(\d\d)?|{_MONTH}{_GAP}\d\d?[-/, ]+\d\d(\d\d)?"
    rf"|{_MONTH}{_GAP}{_YEAR}|{_YEAR}{_GAP}{_MONTH}|{_MONTH}-\d\d"
)
# A spreadsheet's count of days, from 1927 to 2173.
_SERIAL = r"\d{5}([.,]\d+)?"
# A day's fields (Y is four digits, N one or two, B a month's name): the codes that they may be.
_ORDERS = {
    "YNN": ["Ymd"], "NNY": ["dmY", "mdY"], "NNN": ["dmy", "mdy", "ymd"], "YN": ["Ym"], "NY": ["mY"],
    "NBY": ["dbY"], "NBN": ["dby"], "BNY": ["bdY"], "BNN": ["bdy"], "YBN": ["Ybd"],
    "BY": ["bY"], "YB": ["Yb"], "BN": ["by"],
}  # fmt: skip
# %Y also takes a year of two digits, as one of the first century: such a reading does not count.
_LONG = "list_filter([try_strptime(cell, $1)], lambda day: year(day) >= 100)[1]"
_SHORT = "try_strptime(cell, $2)"
_IN_CENTURY = f"{_SHORT} + to_years(100 * ceil(($3 - year({_SHORT})) / 100)::int)"
# Few plans reach further ahead than a mortgage does.
_YEARS_AHEAD = 30
# A format that fails is slow, so a given one is first tried on this many cells.
_SAMPLE_CELLS = 20


def look_alike(text: Text) -> pa.ChunkedArray:
    return _split(text)[0].matches(_DAY)


def first_fit(text: Text, patterns: Sequence[str]) -> str | None:
    """The first pattern that reads every cell which is not ISO 8601."""
    for pattern in patterns:
        parts = (text.holding(text.cells.drop_null()[:_SAMPLE_CELLS]), text)
        if not any(some(part.unread(_by_pattern(part, pattern, POSIX_CENTURY))) for part in parts):
            return pattern
    return None


def choices(text: Text, known: Reading, table: Table, options: Namespace) -> list[Choice]:
    declared = table.of(text.name).date_format
    formats = [declared] if declared else options.date_format
    known = replace(known, century=options.century or known.century)
    if not formats and (values := text.cast(pa.timestamp("us"))) is not None:
        return [Choice(replace(known, date_format=_ISO, century=_century(values, known)), values)]
    stored = [known.date_format] if known.date_format else []
    if some(text.distinct.matches(_SERIAL)) and not first_fit(text, [*formats, *stored]):
        text = _without_serials(text, table.epoch)
    day, time, zone = _split(text)
    plans = _plans(day)
    # A stored format that no shape gives was the user's, too.
    own = [pattern for pattern in stored if not any(pattern in plan for plan in plans)]
    if given := first_fit(text, [*formats, *own]):
        plans = [[given]]
        # strptime has applied an offset that does not end its cell.
        zone = zone.replace("^$", "Z") if "%z" in given.lower() else zone

    def read(plan: list[str], century: int) -> pa.ChunkedArray:
        if given:
            return _by_pattern(text, given, century)
        return pc.add(_days(day, plan, century), time)

    usual, past = known.century or POSIX_CENTURY, date.today().year - 99
    tried = [(plan, read(plan, usual)) for plan in plans]
    # An option that names one of a column's spellings gives the order of the others too.
    suited = [(plan, values) for plan, values in tried if not some(text.unread(values))]
    if not (asked := [(plan, values) for plan, values in suited if set(plan) & set(formats)]):
        _refuse_strays(text, day, tried, known)
    found = []
    for plan, values in asked or suited:
        pattern = _ISO if day.distinct.share(r"\d{4}-\d\d?-\d\d?") == 1 else plan[0]
        by_century = {usual: values}
        if known.century is None and "%y" in "".join(plan):
            by_century = _likely({usual: values, past: read(plan, past)})
        for century, local in by_century.items():
            values, clock = in_utc(text, local, zone, options.zone or known.zone)
            option = f"--date-format '{pattern}'" + f" --century {century}" * (len(by_century) > 1)
            reading = replace(known, date_format=pattern, zone=clock)
            found.append(Choice(replace(reading, century=_century(local, known)), values, option))
    # With slashes a short year is nearly always last: first, it would scatter the dates.
    others = [choice for choice in found if choice.reading.date_format != "%y/%m/%d"]
    is_unlikely = others and _span(found[-1].values) > _span(others[0].values)
    return others if is_unlikely and known.date_format != "%y/%m/%d" else found


def _without_serials(text: Text, epoch: datetime) -> Text:
    """A spreadsheet's counts of days, as ISO 8601."""
    seconds = "to_seconds(round(86400 * replace(cell, ',', '.')::double))"
    serials = text.matches(_SERIAL)
    counts = text.holding(pc.if_else(serials, text.cells, None))
    dated = counts.compute(f"($1 + {seconds})::text", epoch)
    why = "and such numbers are read as a spreadsheet's count of days"
    text.warn(serials, f"{why}, this one as {dated.drop_null()[0].as_py()[:10]}.")
    return text.holding(pc.coalesce(dated, text.cells))


def _split(text: Text) -> tuple[Text, pa.ChunkedArray, Text]:
    """The day without its weekday, the time since midnight, and the zone."""
    tidy = text.distinct.replace(r"\p{Zs}+", " ").replace(r"(?i)(\d)(st|nd|rd|th)\b", r"\1")
    parts = tidy.replace(r"(?i)\b(sep)t\b", r"\1").parts(
        r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>.*?)"
        rf"(?:(?:,? (?:at )?|[T:])(?P<time>{TIME_OF_DAY}) ?(?P<zone>{ZONE})?)?"
    )
    day, time, zone = (text.holding(text.spread(part.cells)) for part in parts)
    return day, durations(time.replace("^$", "0:00")), zone


def _plans(day: Text) -> list[list[str]]:
    """For each order that the fields may have, the formats of all the column's spellings."""
    days = day.holding(day.distinct.cells.filter(day.distinct.matches(_DAY)))
    shapes = days.replace(f"(?i){_MONTH}", "B").replace(r"\d{4}", "Y").replace(r"\d\d?", "N")
    fixed: list[str] = []
    by_order: dict[str, list[str]] = {}
    for shape in sorted(shapes.distinct.cells.to_pylist()):
        orders = _ORDERS.get(re.sub("[^YNB]", "", shape), [])
        # Only those who put the day first write dots.
        orders = orders[:1] if "." in shape else orders
        for order in orders:
            pattern = re.sub("[YNB]", "%{}", shape).format(*order)
            formats = by_order.setdefault(order.lower(), []) if orders[1:] else fixed
            formats += dict.fromkeys([pattern, pattern.replace("%b", "%B")])
    fixed.sort(key=lambda pattern: pattern == _ISO)
    return [[*formats, *fixed] for formats in by_order.values()] or [fixed or [_ISO]]


def _days(day: Text, formats: list[str], century: int) -> pa.ChunkedArray:
    long = [pattern for pattern in formats if "%y" not in pattern]
    short = [pattern for pattern in formats if "%y" in pattern]
    sql = f"epoch_us(coalesce({_LONG}, {_IN_CENTURY}))" if short else f"epoch_us({_LONG})"
    arguments = [short, century] if short else []
    return day.compute(sql, [*long, _ISO], *arguments).cast(pa.timestamp("us"))


def _by_pattern(text: Text, pattern: str, century: int) -> pa.ChunkedArray:
    """By a format that the user gave, of the day or of the whole cell. Offsets are left in."""
    day, time, _ = _split(text)
    of_the_day = re.sub(r"^%[aA][., ]*|[, T:]*%-?[HI].*", "", pattern) or pattern
    values = pc.add(_days(day, [of_the_day], century), time)
    if not some(unread := text.unread(values)):
        return values
    rest = text.holding(pc.if_else(unread, text.cells, None))
    return pc.coalesce(values, _days(rest, [pattern], century))


def _refuse_strays(
    text: Text, day: Text, tried: list[tuple[list[str], pa.ChunkedArray]], known: Reading
) -> None:
    for plan, values in tried:
        strays = text.unread(values)
        # One slip must not turn all the other days; several show that the order has changed.
        is_slip = len(day.cells.filter(strays).unique()) == 1 < len(day.distinct.cells)
        if known.date_format == plan[0] and is_slip:
            why = f"which is no date in the model's format, {known.date_format}. Correct it or, if "
            text.refuse(strays, f"{why}this file has another format, pass --date-format.")
    best = min((values for _, values in tried), key=lambda values: values.null_count)
    why = "where a date should be. Correct it, list it in --missing, or pass --date-format."
    text.refuse(text.unread(best), why)


def _likely(by_century: dict[int, pa.ChunkedArray]) -> dict[int, pa.ChunkedArray]:
    """Of the usual century and the past hundred years, the one that keeps the dates together."""
    (_, usual), (_, past) = items = list(by_century.items())
    is_near = pc.max(pc.year(usual)).as_py() <= date.today().year + _YEARS_AHEAD
    if usual.equals(past) or (is_near and _span(usual) < _span(past)):
        return dict(items[:1])
    return dict(items[1:]) if _span(past) < _span(usual) else by_century


def _span(values: pa.ChunkedArray) -> int:
    ends = pc.min_max(pc.year(values)).as_py()
    return int(ends["max"] - ends["min"])


def _century(values: pa.ChunkedArray, known: Reading) -> int | None:
    """Unless it is known, the hundred years that have these dates in their middle, if any do."""
    if known.century or (span := _span(values)) >= 100:
        return known.century
    return int(pc.min(pc.year(values)).as_py()) + (span + 1) // 2 - 50
