"""Names and values, written for people."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np

from jaxtree._schema import DAY_MICROSECONDS, Column

# Digits of a printed mean: enough to tell leaves apart, few enough to scan.
MEAN_DIGITS = 6
# Digits of an impurity or a gain: one more than textbooks give.
IMPURITY_DIGITS = 4
# A picture marks the thousands of a threshold from here on, which spares years.
MARKED_THRESHOLDS = 10_000

_CONTROLS = r"\x00-\x1f\x7f-\x9f"
_SEPARATORS = r"\u2028\u2029"
_DIRECTION_MARKS = r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
# Surrogates, the byte order mark and non-characters, which UTF-8 or XML cannot carry as text.
_NOT_TEXT = r"\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffe\uffff"
UNPRINTABLE = re.compile(f"[{_CONTROLS}{_SEPARATORS}{_DIRECTION_MARKS}{_NOT_TEXT}]")

# Text that has no visible edge, or would be taken for other text that is quoted or escaped.
_UNCLEAR_NAME = re.compile(r'^\Z|^\s|\s\Z|^"|[\t\n\r]|\\x[0-9a-f]{2}|\\u[0-9a-f]{4}')
# Text that would be taken for a part of the condition around it.
_UNCLEAR_CATEGORY = re.compile(r"[,{}]|(^|or )(missing|unseen)\Z")


def escape(text: str) -> str:
    """The text on one line, with Python's escapes for what a terminal or a renderer would obey."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def name(value: object) -> str:
    """A column's name or a class label, in quotes if it would be unclear without."""
    text = str(value)
    return _quoted(text) if _UNCLEAR_NAME.search(text) else escape(text)


def category(value: object) -> str:
    text = number(value) if isinstance(value, float) else str(value)
    return _quoted(text) if _UNCLEAR_CATEGORY.search(text) else name(text)


def _quoted(text: str) -> str:
    inside = escape(text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{inside}"'


def number(value: float) -> str:
    """The shortest decimal that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def marked(value: float) -> str:
    """`number`, with thousands marks if it is large."""
    return (
        f"{float(value):,}".removesuffix(".0") if abs(value) >= MARKED_THRESHOLDS else number(value)
    )


def day(microseconds: float) -> str:
    """The last date that is not after this moment."""
    return str(np.datetime64(math.floor(microseconds) // DAY_MICROSECONDS, "D"))


def moment(microseconds: float) -> str:
    """The last whole microsecond that is not after this moment."""
    text = str(np.datetime64(math.floor(microseconds), "us"))
    return text.replace("T", " ").rstrip("0").removesuffix(".")


def threshold(column: Column, value: float, write: Callable[[float], str] = number) -> str:
    match column.kind:
        case "ordered":
            return category(column.levels[math.floor(value)])
        case "date":
            return day(value)
        case "datetime" if column.by_day:
            return day(value)
        case "datetime" if column.time_zone:
            return f"{moment(value)} UTC"
        case "datetime":
            return moment(value)
        case "duration":
            length = timedelta(microseconds=math.floor(value))
            return f"-({-length})" if value < 0 else str(length)
    return write(column.cut_values.get(value, value))


def count(n: int, one: str, many: str) -> str:
    return f"{n:,} {one if n == 1 else many}"


def rows(n: int) -> str:
    return count(n, "row", "rows")


def percent(share: float) -> str:
    """Only all reads 100%, and only none 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def mean(value: float, digits: int = MEAN_DIGITS, thousands: str = "") -> str:
    """Rounded to so many digits, but never left of the decimal point."""
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e16
    return format(value, f"{thousands}.0f" if is_whole else f"{thousands}.{digits}g")


def shortened(items: Sequence[str], limit: int) -> list[str]:
    """The first items, and in place of those past `limit` characters, `+7 more`."""
    ends = np.cumsum([len(item) + len(", ") for item in items[:limit]])
    shown = max(1, int(ends.searchsorted(limit + len(", "), "right")))
    hidden = len(items) - shown
    # "+1 more" is no shorter than the item it would hide.
    return [*items[:shown], f"+{hidden:,} more"] if hidden > 1 else list(items)
