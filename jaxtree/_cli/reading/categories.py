"""Text as categories: in `fit` the file's own, and later the model's."""

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.names import fold, fold_label, match, quote, warn
from jaxtree._cli.reading.text import Text, some
from jaxtree._schema import UNSEEN, Column


def merged(text: Text) -> pa.ChunkedArray:
    """Spellings that `fold_label` makes equal become the most frequent of them."""
    counts = pc.value_counts(text.cells.drop_null())
    ranked = sorted(zip(-counts.field(1).to_numpy(), counts.field(0).to_pylist(), strict=True))
    by_key: dict[object, str] = {}
    usual = {one: by_key.setdefault(fold_label(one), one) for _, one in ranked}
    if (other := next((one for one in usual if usual[one] != one), None)) is None:
        return text.cells
    warn(
        f"In column {quote(text.name)}, {quote(other)} is read as {quote(usual[other])}, and "
        "likewise any other such pair. To keep them apart, pass --keep-case."
    )
    return text.spread(pa.array(map(usual.get, text.distinct.cells.to_pylist())))


def codes(text: Text, column: Column, missing: tuple[str, ...]) -> pa.ChunkedArray:
    """Each cell's position among the model's categories, levels or classes, or UNSEEN."""
    known = column.categories or column.levels
    # A word that the model knows as a category is one, whatever else it may mean.
    text = text.holding(text.cells.cast(pa.string())).without(set(missing).difference(known))
    text.without(map(str, known)).refuse_spreadsheet_errors()
    spellings = text.distinct.cells.to_pylist()
    found = match(spellings, [*map(str, known)], _meaning)
    codes = text.spread(pa.array([found.get(one, UNSEEN) for one in spellings], pa.float64()))
    if some(unseen := pc.equal(codes, UNSEEN)):
        warn(
            f"Column {quote(text.name)} has a category that the model never saw in "
            f"{pc.sum(unseen).as_py():,} of {len(codes):,} rows, first {text.first(unseen)}."
        )
    # A level that has no place in the order is missing.
    return pc.if_else(unseen, None, codes) if column.levels else codes


def _meaning(spelling: str) -> object:
    """The category 1 is also written 1.0 or 01, and True is 1."""
    try:
        number = float({"true": "1", "false": "0"}.get(fold(spelling), spelling))
    except ValueError:
        return fold(spelling)
    # Long identifiers differ in digits that a float lacks.
    return number if abs(number) < 2**53 else fold(spelling)
