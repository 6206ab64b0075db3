"""For `fit`: what each column of a text file holds, judged from all of its cells."""

import re
import warnings
from argparse import Namespace
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Real

from jaxtree._cli import dates
from jaxtree._cli.cells import CLOCK, Text, durations, require_numbers, try_numbers
from jaxtree._cli.names import fold_label, quote

# "Nearly all": above the three quarters of a scale such as 2, 3, 4, "5 or more".
_NEARLY_ALL = 0.8
# More distinct numbers than this are measurements, however many placeholders stand among them.
_FEW_VALUES = 20
# A number as a spreadsheet may dress it: 1.234,5 or $5 or 12% or (3).
_DRESSED_NUMBER = r"\(?[+−-]?\p{Sc}?\p{Zs}?-?[.,]?\d[\d.,'\p{Zs}]*(e[+-]?\d+)?(%|\p{Sc})?\)?"
_LEADING_ZERO = r"0\d+"
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index|row|no|nr)$)|[a-z]I[dD]$")


def convert(text: Text, options: Namespace) -> tuple[pa.ChunkedArray, str | None]:
    """The column in its own type, and the date format that it needed."""
    otherwise = f"For categories, pass --categorical {quote(text.name)}."
    if pattern := dates.first_fit(text, options.date_format):
        return _times(text, pattern, otherwise), pattern
    if text.share(_LEADING_ZERO) and text.share(r"\d+") == 1:
        warnings.warn(
            f"Column {quote(text.name)} is read as categories, since it has "
            f"{text.first(text.matches(_LEADING_ZERO))}. For numbers, pass --numeric.",
            stacklevel=1,
        )
        return text.cells, None
    numbers = try_numbers(text, options)
    if numbers.null_count == text.cells.null_count:
        return numbers, None
    if _nearly_all(text, dates.DATE):
        pattern = dates.find_format(text, otherwise)
        return _times(text, pattern, otherwise), pattern
    if text.share(CLOCK) == 1:
        return durations(text), None
    if looks_numeric(text):
        require_numbers(text, numbers, otherwise)
    return categories(text, options.keep_case), None


def looks_numeric(text: Text) -> bool:
    return _nearly_all(text, _DRESSED_NUMBER)


def categories(text: Text, keep_case: bool) -> pa.ChunkedArray:
    """Spellings that `fold_label` makes equal become the most frequent of them."""
    if keep_case:
        return text.cells
    counts = pc.value_counts(text.cells.drop_null())
    spellings = counts.field("values").to_pylist()
    groups = defaultdict(list)
    for _, spelling in sorted(zip(-counts.field("counts").to_numpy(), spellings, strict=True)):
        groups[fold_label(spelling)].append(spelling)
    if len(groups) == len(spellings):
        return text.cells
    usual, other, *_ = next(group for group in groups.values() if len(group) > 1)
    warnings.warn(
        f"In column {quote(text.name)}, {quote(other)} is read as {quote(usual)}, and likewise "
        "any other such pair. To keep them apart, pass --keep-case.",
        stacklevel=1,
    )
    merged = pa.array([groups[fold_label(spelling)][0] for spelling in spellings])
    return merged.take(pc.index_in(text.cells, counts.field("values")))


def is_identifier(name: str, column: pa.ChunkedArray) -> bool:
    """Text that hardly repeats, or whole numbers that count the rows or are named as a key."""
    known = column.drop_null()
    is_text = pa.types.is_string(known.type)
    if len(known) < _FEW_VALUES // 2 or not (is_text or is_number(known)):
        return False
    if is_text:
        return len(known.unique()) > _NEARLY_ALL * len(known)
    values = known.to_numpy()
    counts_rows = (np.diff(values) == 1).all()
    is_key = _IDENTIFIER_NAME.search(name) and len(known.unique()) == len(known)
    return bool((counts_rows or is_key) and is_whole(values))


def is_number(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def is_whole(values: Real[np.ndarray, "rows"]) -> bool:
    """Within the range where float64 holds every integer."""
    return bool(((values == np.round(values)) & (np.abs(values) <= 2**53)).all())


def are_classes(numbers: pa.ChunkedArray) -> bool:
    """A few whole numbers, such as 0 and 1, are labels; other numbers are amounts."""
    distinct = numbers.drop_null().unique().to_numpy()
    return len(distinct) <= _FEW_VALUES and is_whole(distinct)


def _nearly_all(text: Text, pattern: str) -> bool:
    distinct = text.distinct()
    share = distinct.share(pattern)
    is_varied = share > 0.5 and share * len(distinct.cells) > _FEW_VALUES
    return share > 0 and (is_varied or text.share(pattern) >= _NEARLY_ALL)


def _times(text: Text, pattern: str | None, otherwise: str) -> pa.ChunkedArray:
    values = dates.moments(text, pattern, otherwise)
    if dates.has_offsets(text):
        return values.cast(pa.timestamp("us", "UTC"))
    at_midnight = pc.all(pc.equal(values, pc.floor_temporal(values, unit="day"))).as_py()
    return values.cast(pa.date32()) if at_midnight else values
