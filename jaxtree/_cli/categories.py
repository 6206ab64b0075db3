"""Text as categories: in `fit` the file's own, and later the model's."""

import warnings
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.names import fold, fold_label, match, quote
from jaxtree._cli.text import Text, some
from jaxtree._schema import UNSEEN


def merged(text: Text) -> pa.ChunkedArray:
    """Spellings that `fold_label` makes equal become the most frequent of them."""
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
    return text.spread(
        pa.array([groups[fold_label(one)][0] for one in text.distinct.cells.tolist()])
    )


def codes(text: Text, known: Sequence[object]) -> pa.ChunkedArray:
    """Each cell's position among the model's categories or classes, or UNSEEN."""
    spellings = text.distinct.cells.to_pylist()
    found = match(spellings, [str(category) for category in known], _meaning)
    codes = text.spread(pa.array([found.get(one, UNSEEN) for one in spellings], pa.float64()))
    if some(unseen := pc.equal(codes, UNSEEN)):
        warnings.warn(
            f"Column {quote(text.name)} has a category that the model never saw in "
            f"{pc.sum(unseen).as_py():,} of {len(codes):,} rows, first {text.first(unseen)}.",
            stacklevel=1,
        )
    return codes


def _meaning(spelling: str) -> object:
    """The category 1 is also written 1.0 or 01, and True is 1."""
    try:
        number = float({"true": "1", "false": "0"}.get(fold(spelling), spelling))
    except ValueError:
        return fold(spelling)
    # Long identifiers differ in digits that a float lacks.
    return number if abs(number) < 2**53 else fold(spelling)
