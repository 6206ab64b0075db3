"""Matching names as people type them, and quoting them in messages."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

# Names listed in a message; more would not fit on a line.
_LISTED = 12
_CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x85\u2028\u2029]")


class Wanted(NamedTuple):
    """The columns that the header must name, and what a message calls them."""

    names: Sequence[str]
    role: str


def fold(text: str) -> str:
    """The text without differences of letter case, spacing, Unicode form or a closing full stop."""
    # Under an ASCII locale, the other letters of an argument arrive as escaped bytes.
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def fold_label(text: str) -> tuple[str, ...]:
    """The same for a category, in which one line break or control code is not another."""
    return (*map(fold, _CONTROL.split(text)), *_CONTROL.findall(text))


def match(
    wanted: Iterable[str], names: Sequence[str], key: Callable[[str], object] = fold
) -> dict[str, int]:
    """The position of each wanted name that is there: as it is, or else as the one of its key."""
    exact = {name: position for position, name in enumerate(names)}
    folded: dict[object, int | None] = {}
    for name, position in exact.items():
        folded[key(name)] = None if key(name) in folded else position
    found = {name: exact[name] if name in exact else folded.get(key(name)) for name in wanted}
    return {name: position for name, position in found.items() if position is not None}


def find(wanted: Sequence[str], names: Sequence[str], role: str, advice: str = "") -> list[str]:
    """The table's own spelling of each wanted name."""
    found = match(wanted, names)
    if absent := [name for name in wanted if name not in found]:
        spelling = {fold(name): name for name in names}
        near = [spelling[name] for name in get_close_matches(fold(absent[0]), spelling)]
        hint = f"Did you mean {listing(near, ' or ')}?" if near else f"It has {listing(names)}."
        raise ValueError(f"The table has no column {listing(absent)} ({role}). {hint}{advice}")
    return [names[found[name]] for name in wanted]


def listing(items: Sequence[object], between: str = ", ") -> str:
    return between.join(map(quote, items[:_LISTED])) + (", ..." if items[_LISTED:] else "")


def quote(item: object) -> str:
    """Text from a file, cut to fit a message and with its control characters escaped."""
    text = str(item)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
