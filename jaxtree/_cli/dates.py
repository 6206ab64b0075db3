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
# %Y also takes a year of two digits, as one of the first century: such a reading does not count.
_YEAR_100 = "epoch_us(timestamp '0100-01-01')"
# A format that fails is slow, so each is first tried on this many cells.
_SAMPLE_CELLS = 20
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
        parsed = f"nullif(greatest(epoch_us(try_strptime(cell, $1)), {_YEAR_100}), {_YEAR_100})"
        values = text.compute(f"coalesce({parsed}, epoch_us({_ISO}))", patterns)
    return values.cast(pa.timestamp("us"))


def first_fit(text: Text, patterns: Sequence[str]) -> str | None:
    """The first pattern that reads every cell."""
    for pattern in patterns:
        parts = (_sample(text), text)
        if all(try_moments(part, pattern).null_count == part.cells.null_count for part in parts):
            return pattern
    return None


def find_format(text: Text, otherwise: str = "") -> str | None:
    """The format that reads the most cells; None if they need none. A rival as good is an error."""
    sample = _sample(Text(text.name, text.cells.filter(text.unread(try_moments(text, None)))))
    if not len(sample.cells):
        return None
    failures = {pattern: try_moments(sample, pattern).null_count for pattern in _FORMATS}
    fewest = min(failures.values())
    if fewest == len(sample.cells):
        return None
    readings = {p: try_moments(text, p) for p, count in failures.items() if count == fewest}
    best, *rivals = sorted(readings, key=lambda pattern: readings[pattern].null_count)
    for rival in rivals:
        differ = pc.not_equal(readings[best], readings[rival])
        if readings[rival].null_count == text.cells.null_count and pc.any(differ).as_py():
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


def _sample(text: Text) -> Text:
    return Text(text.name, text.cells.drop_null()[:_SAMPLE_CELLS])
