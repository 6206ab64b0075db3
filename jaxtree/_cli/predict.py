"""`jaxtree predict`: one row of CSV for each row of a table."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jaxtree._cli.names import listing
from jaxtree._cli.output import check_destination, text_output, write_csv
from jaxtree._cli.reading.files import read_file
from jaxtree._cli.reading.later import encode, wanted_by
from jaxtree._estimators.loading import load
from jaxtree._kernels.devices import resolve_devices
from jaxtree._predict import batch
from jaxtree._tree import Tree


def run(options: Namespace) -> None:
    if options.output:
        check_destination(options.output, options.data, options.model)
    model = load(options.model)
    tree = model.tree_
    if tree.n_outputs > 1:
        raise ValueError("This model has several outputs; predict with it from Python.")
    if options.probabilities and tree._classes is None:
        raise ValueError("--probabilities needs a classifier, and this model is a regressor.")
    table = read_file(options, wanted_by(tree._schema))
    kept = [(name, table.columns[name]) for name in table.chosen(options.keep, "named in --keep")]
    matrix, _ = encode(table, model, options)
    if len(table.columns) > 1 and (empty := np.count_nonzero(table.empty_rows())):
        message = f"{empty:,} empty row(s) get a prediction too, so that the output lines up."
        warnings.warn(message, stacklevel=1)
    # Prediction alone would carry on without an absent device.
    resolve_devices(options.device, matrix)
    columns = _columns(tree, matrix, options)
    if twice := [name for name, _ in kept if name in dict(columns)]:
        raise ValueError(f"The output has its own column {listing(twice)}; rename the table's.")
    with text_output(options.output) as file:
        write_csv(file, columns, kept, escaped=file.isatty())


def _columns(
    tree: Tree, matrix: Float[np.ndarray, "rows columns"], options: Namespace
) -> list[tuple[str, Shaped[np.ndarray, "rows"]]]:
    where: dict[str, Any] = {"device": options.device, "n_jobs": options.n_jobs}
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
