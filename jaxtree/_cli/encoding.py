"""For `predict`: a data file as the model's matrix. The model decides what each column holds."""

import warnings
from argparse import Namespace
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxtree._cli import cells, dates
from jaxtree._cli.cells import Text
from jaxtree._cli.files import Table
from jaxtree._cli.names import Wanted, find, match, quote
from jaxtree._data.matrix import stack_columns
from jaxtree._data.table import encode_table
from jaxtree._schema import UNSEEN, Column, Schema
from jaxtree._storage.state import Spelling


def wanted_by(schema: Schema) -> Wanted:
    role = "used in fitting" if schema.named else "a model fitted without names expects x0, x1, ..."
    return Wanted([column.name for column in schema.columns], role)


def to_matrix(
    table: Table, options: Namespace, schema: Schema, spelling: Spelling | None
) -> Float[np.ndarray, "rows columns"]:
    wanted, role = wanted_by(schema)
    default = () if table.typed else cells.MISSING
    markers = cells.missing_markers(options.missing, spelling.missing if spelling else default)
    stored = spelling.date_formats if spelling else {}

    encoded = []
    for column, name in zip(schema.columns, find(wanted, list(table.columns), role), strict=True):
        values = table.columns[name]
        is_coded = column.kind in ("category", "ordered")
        if is_coded or name not in table.typed:
            # A word that the model knows as a category is one, whatever else it may mean.
            missing = set(markers).difference(column.categories, column.levels)
            text = Text(name, values.cast(pa.string())).without(missing)
            if is_coded:
                encoded.append(_codes(text, column))
                continue
            values = _quantities(text, column, options, stored.get(column.name))
        one = encode_table(pa.table({column.name: values}), Schema((column,), named=True))
        encoded.append(one[:, 0])
    return stack_columns(encoded)


def _codes(text: Text, column: Column) -> Float[np.ndarray, "rows"]:
    distinct = text.distinct().cells
    spellings = distinct.to_pylist()
    known = column.categories or column.levels
    found = match(spellings, [str(category) for category in known])
    code = {category: number for number, category in enumerate(known)}
    for spelling in set(spellings) - found.keys():
        # The category 1 is also written 1.0 or 01.
        with suppress(ValueError, KeyError):
            found[spelling] = code[float(spelling)]
    codes = pa.array([found.get(spelling, UNSEEN) for spelling in spellings], pa.float64())
    codes = codes.take(pc.index_in(text.cells, distinct))
    unseen = pc.equal(codes, UNSEEN)
    if count := pc.sum(unseen).as_py():
        warnings.warn(
            f"Column {quote(text.name)} has a category that the model never saw in {count:,} of "
            f"{len(codes):,} rows, first {text.first(unseen)}.",
            stacklevel=1,
        )
    # A level that has no place in the order is missing.
    return np.asarray(pc.if_else(unseen, None, codes) if column.levels else codes)


def _quantities(
    text: Text, column: Column, options: Namespace, stored: str | None
) -> pa.ChunkedArray:
    if column.kind == "number":
        return cells.require_numbers(text, cells.try_numbers(text, options))
    if column.kind == "boolean":
        return cells.booleans(text)
    if column.kind == "duration":
        return cells.durations(text)
    values = dates.moments(text, _date_format(text, options.date_format, stored))
    if dates.has_offsets(text):
        return values.cast(pa.timestamp("us", "UTC"))
    # Times without an offset are on the clock of the model's zone.
    return pc.assume_timezone(values, column.time_zone) if column.time_zone else values


def _date_format(text: Text, given: list[str], stored: str | None) -> str | None:
    """The stored format holds if it reads any cell, so that one slip cannot turn all the others."""
    if pattern := dates.first_fit(text, given):
        return pattern
    if (
        stored
        and dates.try_moments(text, stored).null_count < dates.try_moments(text, None).null_count
    ):
        return stored
    return dates.find_format(text)
