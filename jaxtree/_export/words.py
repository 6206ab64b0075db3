"""Values, names and predictions, written for people."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from jaxtree._schema import Column
from jaxtree._tree import Tree

MICROSECONDS_PER_DAY = 86_400_000_000
# Digits of a printed mean: enough to tell leaves apart, few enough to scan.
MEAN_DIGITS = 6

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_AMBIGUOUS = re.compile(r"[,{}\n]|^\s|\s$|^$|^(missing|unseen)$")


def name(value: object) -> str:
    """A user's text as it is, but for control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(value))


def category(value: object) -> str:
    """In quotes where it could be read as part of the condition around it."""
    text = number(value) if isinstance(value, float) else name(value)
    return f'"{text}"' if _AMBIGUOUS.search(text) else text


def number(value: float) -> str:
    """The shortest decimal that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def day(microseconds: float) -> str:
    """The last date that is not after this moment."""
    return str(np.datetime64(math.floor(microseconds) // MICROSECONDS_PER_DAY, "D"))


def moment(microseconds: float) -> str:
    """The last whole microsecond that is not after this moment."""
    text = str(np.datetime64(math.floor(microseconds), "us"))
    return text.replace("T", " ").rstrip("0").removesuffix(".")


def threshold(column: Column, value: float) -> str:
    match column.kind:
        case "date":
            return day(value)
        case "datetime" if column.time_zone:
            return f"{moment(value)} UTC"
        case "datetime":
            return moment(value)
        case "duration":
            length = timedelta(microseconds=math.floor(value))
            return f"-({-length})" if value < 0 else str(length)
    return number(value)


def count(n: int, one: str, many: str) -> str:
    return f"{n:,} {one if n == 1 else many}"


def rows(n: int) -> str:
    return count(n, "row", "rows")


def percent(share: float) -> str:
    """Only a pure node reads 100%."""
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"


def mean(value: float, digits: int = MEAN_DIGITS) -> str:
    """Rounded to so many digits, but never left of the decimal point."""
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e16 else f"{value:.{digits}g}"


def prediction(tree: Tree, node: int, digits: int = MEAN_DIGITS) -> str:
    """What the node predicts for each output: `yes (83.3%)`, or a mean."""
    value = tree.value[node]
    if tree._classes is None:
        return "; ".join(mean(output, digits) for output in value[:, 0].tolist())
    best = tree._best_class(value).tolist()
    return "; ".join(
        f"{name(tree._classes[output][k])} ({percent(value.item(output, k))})"
        for output, k in enumerate(best)
    )


def listing(items: Sequence[str], limit: int | None = None) -> str:
    """`a, b, c`; past `limit` characters, `a, b, +7 more`."""
    shown = len(items)
    if limit is not None:
        ends = np.cumsum([len(item) + 2 for item in items[:limit]])
        shown = max(1, int(ends.searchsorted(limit + 2, "right")))
    # "+1 more" is no shorter than the item it would hide.
    if shown >= len(items) - 1:
        return ", ".join(items)
    return f"{', '.join(items[:shown])}, +{len(items) - shown:,} more"
