"""`jaxtree predict`: one row of CSV for each row of a table."""

from argparse import Namespace
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxtree._cli.applying import best_classes, is_forest, open_model, placement
from jaxtree._cli.output import text_output, write_csv
from jaxtree._cli.reading.files import read_file
from jaxtree._cli.reading.later import encode, wanted_by
from jaxtree._cli.reading.names import listing, warn
from jaxtree._predict import batch
from jaxtree._predict.forest import mean_values


def run(options: Namespace) -> None:
    model = open_model(options)
    learned = model._learned()
    if options.probabilities and learned._classes is None:
        raise ValueError("--probabilities needs a classifier, and this model is a regressor.")
    if options.node and is_forest(model):
        raise ValueError("--node needs a single tree, and this model is a forest.")
    table = read_file(options, wanted_by(learned._schema))
    kept = [(name, table.columns[name]) for name in table.chosen(options.keep, "named in --keep")]
    matrix, _ = encode(table, learned._schema, options)
    if len(table.columns) > 1 and (empty := np.count_nonzero(table.empty_rows())):
        warn(f"{empty:,} empty row(s) get a prediction too, so that the output lines up.")
    columns = _columns(model, matrix, options)
    if twice := [name for name, _ in kept if name in dict(columns)]:
        raise ValueError(f"The output has its own column {listing(twice)}; rename the table's.")
    with text_output(options.output) as file:
        write_csv(file, columns, kept, escaped=file.isatty())


def _columns(
    model: Any, matrix: Float[np.ndarray, "rows columns"], options: Namespace
) -> list[tuple[str, Shaped[np.ndarray, "rows"]]]:
    learned, where = model._learned(), placement(options)
    walk: Any = mean_values if is_forest(model) else batch.values
    if learned._classes is None:
        columns = [("prediction", walk(learned, matrix, **where)[:, 0, 0])]
    elif options.probabilities or is_forest(model):
        labels, shares = learned._classes[0], walk(learned, matrix, **where)[:, 0]
        columns = [("prediction", labels[best_classes(model, shares)])]
        if options.probabilities:
            columns += zip((f"probability_{label}" for label in labels), shares.T, strict=True)
    else:
        # Without holding every row's share of every class.
        columns = [("prediction", batch.labels(learned, matrix, **where)[0])]
    if options.node:
        columns.append(("node", batch.apply(learned, matrix, **where)))
    return columns
