"""Text as durations or times of day, and times in a zone as UTC."""

import re
from collections import defaultdict
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.text import Text

_SECONDS = r"(?::[0-5]\d(?:[.,]\d+)?)?"
TIME_OF_DAY = (
    rf"(?:0?[1-9]|1[0-2])(?::[0-5]\d{_SECONDS})? ?[ap]\.?m\.?"
    rf"|(?:[01]?\d|2[0-4])(?::[0-5]\d{_SECONDS}|\.[0-5]\d\.[0-5]\d)"
)
_CLOCK = r"(?-i:[A-Z]{2,3}T|UTC|Z)"
DURATION = rf"(?:{TIME_OF_DAY})(?: ?{_CLOCK})?|(?:-?\d+ days?,? \+?)?-?\d+:[0-5]\d{_SECONDS}"
ZONE = r"(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|(?-i:[A-Z]{3,5})|Z|[a-z]+/[\w/+-]+"
_TWELVE_HOURS = ["%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p", "%I%p"]
# They share PST and CDT with North America, to which the standard for e-mail gives those names.
_NAMESAKES = ("Asia/Manila", "America/Havana", "Cuba")


def durations(text: Text) -> pa.ChunkedArray:
    """Null where a cell is none. A time of day is the time since midnight."""
    tidy = text.distinct.replace(r"(?i)\p{Zs}?([ap])\.?m\.?$", r"\1m").replace(r",? \+?", " ")
    tidy = tidy.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3").replace(",", ".")
    # DuckDB reads a bare number as seconds, which would be a guess.
    expression = """case
        when cell ilike '%am' or cell ilike '%pm' then epoch_us(try_strptime(cell, $1)::time)
        when try_cast(cell as double) is null then epoch_us(try_cast(cell as interval)) end"""
    return text.spread(tidy.compute(expression, _TWELVE_HOURS)).cast(pa.duration("us"))


def without_clock(text: Text, fitted: str | None) -> tuple[Text, str | None]:
    """Times of day without the zone that they name. With no date, two zones cannot be compared."""
    time, label = text.distinct.parts(rf"(?P<time>.*?) ?(?P<clock>{_CLOCK})?")
    labels = text.holding(text.spread(label.without([""]).cells))
    clock = fitted or next(iter(labels.distinct.cells.to_pylist()), None)
    why = f"where the times are in {clock}. Convert it."
    text.refuse(pc.not_equal(labels.cells, pa.scalar(clock, pa.string())), why)
    return text.holding(text.spread(time.cells)), clock


def in_utc(
    text: Text, local: pa.ChunkedArray, labels: Text, home: str | None
) -> tuple[pa.ChunkedArray, str | None]:
    """The times, in UTC if they name their zones, and the zone that they are all in, if any."""
    named = pc.not_equal(labels.cells, "")
    if not (distinct := labels.without([""]).distinct.cells.to_pylist()):
        return local, None
    why = f"without a time zone, but {text.first(named)}. Give one to all or to none."
    text.refuse(pc.invert(named), why)
    times, zones = pa.nulls(len(local), pa.timestamp("us", "UTC")), set()
    for label in distinct:
        rows = pc.equal(labels.cells, label)
        meanings = _meanings(label, distinct, home)
        if len(meanings) != 1:
            ways = " or ".join(
                f"--zone {place} ({offset})" for offset, place in sorted(meanings.items())
            )
            why = f"and {label} names several zones. Pass {ways}."
            text.refuse(rows, why if meanings else "whose zone is unknown. Write it as in +05:30.")
        [zone] = meanings
        zones.add(zone)
        theirs = pc.assume_timezone(pc.if_else(rows, local, None), zone)
        times = pc.coalesce(times, theirs.cast(times.type))
    return times, zones.pop() if len(zones) == 1 else home


def _meanings(label: str, labels: list[str], home: str | None) -> dict[str, str]:
    """Each offset or zone that the label may stand for, with a place where it does."""
    if offset := re.fullmatch(r"(?i:UTC|GMT|Z)?(?:([+-])(\d\d?):?(\d\d)?)?", label):
        return {f"{offset[1] or '+'}{offset[2] or 0:0>2}:{offset[3] or '00'}": label}
    if "/" in label:
        return {label: label} if label in available_timezones() else {}
    places = _abbreviations()[label]
    # Beside CDT, CST is not China's.
    shared = [place for place in places if all(place in _abbreviations()[one] for one in labels)]
    if home in places.values():
        return {str(home): ""}
    likely = [home] if home in places else shared or list(places)
    # The database's older names, such as Eire, have no slash.
    return {places[place]: place for place in sorted(likely, key=lambda place: "/" in place)}


@cache
def _abbreviations() -> dict[str, dict[str, str]]:
    """From the tz database: each name's offset in each place that uses it, in winter or summer."""
    offsets: dict[str, dict[str, str]] = defaultdict(dict)
    for place in sorted(available_timezones().difference(_NAMESAKES)):
        for month in (1, 7):
            name, offset = f"{datetime(2020, month, 1, tzinfo=ZoneInfo(place)):%Z %z}".split()
            offsets[name][place] = f"{offset[:3]}:{offset[3:]}"
    return offsets
