"""A column of text as dates or times. Day and month are never told apart by a guess."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.cells import CLOCK, Text
from jaxtree._cli.names import quote

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
# What looks like a date, whether or not it is one.
DATE = rf"({_DAY})([T ]{CLOCK}.*)?"
_ZONED = rf".*[T ]{CLOCK} ?(Z|UTC|[+-]\d\d(:?\d\d)?)"

# ISO 8601 is always read, beside any of these.
_FORMATS = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    *(
        f"{day_and_month}{year}"
        for year in ("%Y", "%y")
        for day_and_month in (
            *("%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d.%m."),
            *("%d %b ", "%d %B ", "%d-%b-", "%d-%B-", "%d/%b/"),
            *("%b %d, ", "%B %d, ", "%b %d ", "%B %d "),
        )
    ),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"if(regexp_matches(cell, '^\d{4}-\d\d?-\d'), try_cast(cell as timestamptz), null)"


def try_moments(text: Text, pattern: str | None) -> pa.ChunkedArray:
    """Null where a cell is neither ISO 8601 nor `pattern`, with or without a time of day.

    Cells that name an offset come out in UTC.
    """
    if pattern is None:
        values = text.compute(f"epoch_us({_ISO})")
    else:
        timed = any(code in pattern for code in ("%H", "%I", "%-H", "%-I"))
        patterns = [pattern] if timed else [pattern + time for time in _TIMES]
        # %Y also takes a year of two digits, as one of the first century.
        parsed = "if(year(try_strptime(cell, $1)) < 100, null, epoch_us(try_strptime(cell, $1)))"
        values = text.compute(f"coalesce({parsed}, epoch_us({_ISO}))", patterns)
    return values.cast(pa.timestamp("us"))


def first_fit(text: Text, patterns: Sequence[str]) -> str | None:
    """The first pattern that reads every cell."""
    distinct = text.distinct()
    return next((p for p in patterns if not try_moments(distinct, p).null_count), None)


def find_format(text: Text, otherwise: str = "") -> str | None:
    """The format that reads the most cells; None if it needs none, or has a rival as good."""
    unread = text.distinct()
    unread = Text(
        text.name, unread.cells.filter(try_moments(unread, None).is_null().combine_chunks())
    )
    if not len(unread.cells):
        return None
    readings = {pattern: try_moments(unread, pattern) for pattern in _FORMATS}
    best, *rivals = sorted(readings, key=lambda pattern: readings[pattern].null_count)
    if readings[best].null_count:
        return best
    for rival in rivals:
        if not readings[rival].null_count and not readings[rival].equals(readings[best]):
            differ = pc.not_equal(try_moments(text, best), try_moments(text, rival))
            raise ValueError(
                f"Column {quote(text.name)} has {text.first(differ)}, which may be day first or "
                f"month first. Pass --date-format {best} or --date-format {rival}. {otherwise}"
            )
    return best


def moments(text: Text, pattern: str | None, otherwise: str = "") -> pa.ChunkedArray:
    fix = f"Correct it, list it in --missing, or pass --date-format. {otherwise}".strip()
    return text.require(try_moments(text, pattern), "dates", fix)


def has_offsets(text: Text) -> bool:
    """Whether the times name their offsets from UTC: all must, or none."""
    zoned = text.matches(_ZONED)
    if pc.any(zoned).as_py() and not pc.all(zoned).as_py():
        raise ValueError(
            f"Column {quote(text.name)} has {text.first(zoned)}, with a time zone, and "
            f"{text.first(pc.invert(zoned))}, without. Give one to all or to none."
        )
    return bool(pc.any(zoned).as_py())
