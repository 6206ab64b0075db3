"""For `predict` and `score`: a later file, read as the model's training file was."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxtree._cli import categories, numbers
from jaxtree._cli.columns import read_columns
from jaxtree._cli.names import Wanted, find
from jaxtree._cli.table import Table
from jaxtree._cli.text import MISSING, Text
from jaxtree._data.matrix import stack_columns
from jaxtree._data.table import encode_table
from jaxtree._schema import UNSEEN, Column, Schema
from jaxtree._storage.spelling import Reading, Spelling


def wanted_by(schema: Schema) -> Wanted:
    role = "used in fitting" if schema.named else "a model fitted without names expects x0, x1, ..."
    return Wanted([column.name for column in schema.columns], role)


def encode(
    table: Table, model: Any, options: Namespace, others: Sequence[Column] = ()
) -> tuple[Float[np.ndarray, "rows columns"], list[Float[np.ndarray, "rows"]]]:
    """The model's matrix, and likewise the `others`, such as the target."""
    schema = model.tree_._schema
    columns = [*schema.columns, *others]
    names = find([column.name for column in columns], list(table.columns), wanted_by(schema).role)
    unknown = Spelling({}, Reading(missing=() if table.typed else MISSING))
    spelling: Spelling = getattr(model, "_spelling", unknown)

    values, wanted = {}, []
    for column, name in zip(columns, names, strict=True):
        cells, known = table.columns[name], spelling.of(column.name)
        kind = "date" if column.kind == "datetime" else column.kind
        missing = known.missing if options.missing is None else options.missing
        zone = known.zone if known.kind else column.time_zone
        known = replace(known, kind=kind, missing=missing, zone=zone)
        if column.empty:
            values[name] = pa.nulls(len(cells), pa.float64())
        elif kind in ("category", "ordered"):
            values[name] = _codes(Text(name, cells.cast(pa.string())), column, missing)
        elif name not in table.typed or cells.type in (pa.string(), pa.large_string()):
            wanted.append((Text(name, cells.cast(pa.string())).without(missing), kind, known))
        else:
            is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
            values[name] = numbers.without_marked(cells, known) if is_number else cells
    values |= {name: one.values for name, one in read_columns(table, wanted, options).items()}
    zones = {text.name: (text, options.zone or known.zone) for text, _, known in wanted}

    encoded = []
    for column, name in zip(columns, names, strict=True):
        if column.empty or column.kind in ("category", "ordered"):
            encoded.append(np.asarray(values[name]))
            continue
        if column.time_zone and name in zones and values[name].type == pa.timestamp("us"):
            values[name] = _on_the_clock(*zones[name], values[name])
        one = pa.table({column.name: values[name]})
        encoded.append(encode_table(one, Schema((column,), named=True))[:, 0])
    return stack_columns(encoded[: len(schema.columns)]), encoded[len(schema.columns) :]


def _codes(text: Text, column: Column, missing: tuple[str, ...]) -> pa.ChunkedArray:
    known = column.categories or column.levels
    # A word that the model knows as a category is one, whatever else it may mean.
    text = text.without(set(missing).difference(known))
    text.without(map(str, known)).refuse_spreadsheet_errors()
    codes = categories.codes(text, known)
    # A level that has no place in the order is missing.
    return pc.if_else(pc.equal(codes, UNSEEN), None, codes) if column.levels else codes


def _on_the_clock(text: Text, zone: str | None, times: pa.ChunkedArray) -> pa.ChunkedArray:
    if zone is None:
        why = "without a time zone, and the model was fitted on several. Name one with --zone."
        text.refuse(times.is_valid(), why)
    return pc.assume_timezone(times, zone)
