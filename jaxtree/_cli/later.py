"""For `predict` and `score`: a later file, read as the model's training file was."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxtree._cli import categories
from jaxtree._cli.columns import read_columns
from jaxtree._cli.names import Wanted, find
from jaxtree._cli.table import Table
from jaxtree._cli.text import MISSING, Text, is_text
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
    unknown = Spelling({}, Reading(missing=() if table.is_typed else MISSING))
    spelling: Spelling = getattr(model, "_spelling", unknown)
    texts = [Text(name, table.columns[name]) for name in names]
    records = [_record(column, spelling.of(column.name), options) for column in columns]
    parts = list(zip(columns, texts, records, strict=True))
    wanted = [(text, known) for _, text, known in parts if known.kind not in (None, "category")]
    read = read_columns(table, wanted, options)

    encoded = []
    for column, text, known in parts:
        if known.kind is None:
            encoded.append(np.full(len(text.cells), np.nan))
        elif known.kind == "category":
            encoded.append(np.asarray(_codes(text, column, known.missing)))
        else:
            values = read[text.name].values
            if column.time_zone and is_text(text.cells) and values.type == pa.timestamp("us"):
                values = _on_the_clock(text, options.zone or known.zone, values)
            one = pa.table({column.name: values})
            encoded.append(encode_table(one, Schema((column,), named=True))[:, 0])
    return stack_columns(encoded[: len(schema.columns)]), encoded[len(schema.columns) :]


def _record(column: Column, known: Reading, options: Namespace) -> Reading:
    """Also for a model from Python. A column that was empty has no kind, and is not read."""
    kind = {"datetime": "date", "ordered": "category"}.get(column.kind, column.kind)
    missing = known.missing if options.missing is None else options.missing
    zone = known.zone if known.kind else column.time_zone
    return replace(known, kind=None if column.empty else kind, missing=missing, zone=zone)


def _codes(text: Text, column: Column, missing: tuple[str, ...]) -> pa.ChunkedArray:
    known = column.categories or column.levels
    # A word that the model knows as a category is one, whatever else it may mean.
    text = text.holding(text.cells.cast(pa.string())).without(set(missing).difference(known))
    text.without(map(str, known)).refuse_spreadsheet_errors()
    codes = categories.codes(text, known)
    # A level that has no place in the order is missing.
    return pc.if_else(pc.equal(codes, UNSEEN), None, codes) if column.levels else codes


def _on_the_clock(text: Text, zone: str | None, times: pa.ChunkedArray) -> pa.ChunkedArray:
    if zone is None:
        why = "without a time zone, and the model was fitted on several. Name one with --zone."
        text.refuse(times.is_valid(), why)
    return pc.assume_timezone(times, zone)
