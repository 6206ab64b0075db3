"""`jaxtree predict`: one row of CSV for each row of a table."""

import io
import sys
from argparse import Namespace
from typing import Any

import numpy as np

from jaxtree._cli.encoding import read_matrix
from jaxtree._cli.output import check_destination, write_csv
from jaxtree._estimators.loading import load
from jaxtree._kernels.devices import resolve_devices
from jaxtree._predict import batch
from jaxtree._storage.atomic import replacing
from jaxtree._tree import Tree
from jaxtree._typing import Host


def run(options: Namespace) -> None:
    if options.output:
        check_destination(options.output, options.data, options.model)
    model = load(options.model)
    tree = model.tree_
    if tree.n_outputs > 1:
        raise ValueError("This model has several outputs; predict with it from Python.")
    if options.probabilities and tree._classes is None:
        raise ValueError("--probabilities needs a classifier, and this model is a regressor.")
    matrix = read_matrix(options, tree._schema, getattr(model, "_spelling", None))
    # Prediction alone would carry on without an absent device.
    resolve_devices(options.device, matrix)
    columns = _columns(tree, matrix, options)
    if options.output:
        with replacing(options.output) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            write_csv(text, columns)
            text.detach()
    else:
        write_csv(sys.stdout, columns)


def _columns(tree: Tree, matrix: Host, options: Namespace) -> list[tuple[str, Host]]:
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
