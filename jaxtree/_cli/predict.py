"""`jaxtree predict`: one row of CSV for each row of a table."""

from argparse import Namespace

import numpy as np
from jaxtyping import Float, Shaped

from jaxtree._cli.applying import open_model, placement
from jaxtree._cli.names import listing, warn
from jaxtree._cli.output import text_output, write_csv
from jaxtree._cli.reading.files import read_file
from jaxtree._cli.reading.later import encode, wanted_by
from jaxtree._predict import batch
from jaxtree._tree import Tree


def run(options: Namespace) -> None:
    model = open_model(options)
    tree = model.tree_
    if options.probabilities and tree._classes is None:
        raise ValueError("--probabilities needs a classifier, and this model is a regressor.")
    table = read_file(options, wanted_by(tree._schema))
    kept = [(name, table.columns[name]) for name in table.chosen(options.keep, "named in --keep")]
    matrix, _ = encode(table, model, options)
    if len(table.columns) > 1 and (empty := np.count_nonzero(table.empty_rows())):
        warn(f"{empty:,} empty row(s) get a prediction too, so that the output lines up.")
    columns = _columns(tree, matrix, options)
    if twice := [name for name, _ in kept if name in dict(columns)]:
        raise ValueError(f"The output has its own column {listing(twice)}; rename the table's.")
    with text_output(options.output) as file:
        write_csv(file, columns, kept, escaped=file.isatty())


def _columns(
    tree: Tree, matrix: Float[np.ndarray, "rows columns"], options: Namespace
) -> list[tuple[str, Shaped[np.ndarray, "rows"]]]:
    where = placement(options)
    if tree._classes is None:
        columns = [("prediction", batch.values(tree, matrix, **where)[:, 0, 0])]
    else:
        labels = tree._classes[0]
        columns = [("prediction", batch.labels(tree, matrix, **where)[0])]
        if options.probabilities:
            shares = np.transpose(batch.values(tree, matrix, **where)[:, 0])
            columns += zip((f"probability_{label}" for label in labels), shares, strict=True)
    if options.node:
        columns.append(("node", batch.apply(tree, matrix, **where)))
    return columns
