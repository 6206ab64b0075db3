"""For `predict` and `score`: a later file, read as the model's training file was."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxtree._cli.reading import categories
from jaxtree._cli.reading.columns import read_columns
from jaxtree._cli.reading.names import Wanted, find
from jaxtree._cli.reading.table import Table
from jaxtree._cli.reading.text import MISSING, Text, is_text
from jaxtree._data.matrix import stack_columns
from jaxtree._data.table import encode_table
from jaxtree._schema import Column, Schema
from jaxtree._storage.spelling import Reading, Spelling, spelling_of


def wanted_by(schema: Schema) -> Wanted:
    role = "used in fitting" if schema.named else "a model fitted without names expects x0, x1, ..."
    return Wanted([column.name for column in schema.columns], role)


def encode(
    table: Table, schema: Schema, options: Namespace, others: Sequence[Column] = ()
) -> tuple[Float[np.ndarray, "rows columns"], list[Float[np.ndarray, "rows"]]]:
    """The model's matrix, and likewise the `others`, such as the target."""
    columns = [*schema.columns, *others]
    names = find([column.name for column in columns], list(table.columns), wanted_by(schema).role)
    unknown = Spelling({}, Reading(missing=() if table.is_typed else MISSING))
    spelling = spelling_of(schema) or unknown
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
            encoded.append(np.asarray(categories.codes(text, column, known.missing)))
        else:
            values = read[text.name].values
            if column.time_zone and is_text(text.cells) and values.type == pa.timestamp("us"):
                if not (zone := options.zone or known.zone):
                    why = "without a time zone, and the model was fitted on several."
                    text.refuse(values.is_valid(), f"{why} Name one with --zone.")
                values = pc.assume_timezone(values, zone)
            one = pa.table({column.name: values})
            encoded.append(encode_table(one, Schema((column,), named=True))[:, 0])
    return stack_columns(encoded[: len(schema.columns)]), encoded[len(schema.columns) :]


def _record(column: Column, known: Reading, options: Namespace) -> Reading:
    """Also for a model from Python. A column that was empty has no kind, and is not read."""
    kind = {"datetime": "date", "ordered": "category"}.get(column.kind, column.kind)
    missing = known.missing if options.missing is None else options.missing
    zone = known.zone if known.kind else column.time_zone
    return replace(known, kind=None if column.empty else kind, missing=missing, zone=zone)
