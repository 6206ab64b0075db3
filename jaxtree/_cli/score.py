"""`jaxtree score`: how a saved model does on a file with labels, and each rule of a tree."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Float
from scipy import sparse

from jaxtree._cli import report
from jaxtree._cli.applying import best_classes, is_forest, open_model, placement
from jaxtree._cli.output import text_output, write_csv
from jaxtree._cli.reading.files import read_file
from jaxtree._cli.reading.later import encode, wanted_by
from jaxtree._cli.reading.names import find
from jaxtree._cli.reading.table import checked_weights
from jaxtree._export import formatting
from jaxtree._predict import batch
from jaxtree._predict.forest import mean_values
from jaxtree._predict.route import Parts, destinations
from jaxtree._schema import Column, Learned
from jaxtree._storage.spelling import spelling_of
from jaxtree._tree import Tree

# Rules that fit a terminal's screen below the overall score.
_PRINTED_RULES = 30


def run(options: Namespace) -> None:
    model = open_model(options)
    if options.output and is_forest(model):
        raise ValueError("--output writes a single tree's rules, and this model is a forest.")
    matrix, y, weights = _read(model._learned(), options)
    if is_forest(model):
        values = mean_values(model._learned(), matrix, **placement(options))[:, 0]
        print(_overall("forest", model, values, y, weights))
        return
    tree = model.tree_
    row, node, part = parts = _walk(tree, matrix, options)
    values = sparse.coo_array((part, (row, node)), (len(y), tree.node_count)) @ tree.value[:, 0]
    rules = _by_rule(model, parts, y, weights)
    if options.output:
        with text_output(options.output) as file:
            write_csv(file, list(rules.items()), escaped=True)
    print(_overall("tree", model, values, y, weights), end="\n\n")
    print(_printed(rules))
    if options.output:
        print(f"Saved every rule to {options.output}")


def _overall(
    kind: str,
    model: Any,
    values: Float[np.ndarray, "rows classes"],
    y: Float[np.ndarray, "rows"],
    weights: report.Weights,
) -> str:
    if model._learned()._classes is None:
        mean = float(np.average(y, weights=weights))
        return report.of_amounts(kind, "", y, values[:, 0], weights, mean)
    usual = np.array([np.average(y == k, weights=weights) for k in range(values.shape[1])])
    best = best_classes(model, values)
    return report.of_classes(kind, "", y.astype(int), best, values, weights, usual)


def _read(learned: Learned, options: Namespace) -> tuple[np.ndarray, np.ndarray, report.Weights]:
    """The rows that count: the matrix, the amounts or the classes' positions, and the weights."""
    schema, spelling = learned._schema, spelling_of(learned._schema)
    if not (target := options.target or schema.target):
        raise ValueError("This model does not name its target; pass --target.")
    weight = options.weight if options.weight is not None else spelling and spelling.weight
    table = read_file(options, wanted_by(schema))
    find([target], list(table.columns), "the target; --target names another")
    labels = () if learned._classes is None else tuple(learned._classes[0].tolist())
    others = [Column(target, "category" if labels else "number", labels)]
    if weight:
        find([weight], list(table.columns), "the weight; --weight '' scores without one")
        others.append(Column(weight))
    matrix, (y, *weighed) = encode(table, schema, options, others)
    kept, weights = table.rows_with(target, np.isnan(y)), None
    matrix, y = matrix[kept], y[kept]
    if weight:
        weights = checked_weights(weight, pa.array(weighed[0]), kept)
        if not (counts := weights > 0).any():
            raise ValueError("Every row's weight is 0.")
        matrix, y, weights = matrix[counts], y[counts], weights[counts]
    return matrix, y, weights


def _walk(tree: Tree, matrix: Float[np.ndarray, "rows columns"], options: Namespace) -> Parts:
    """Where each row ends: whole, or under C4.5 perhaps in parts."""
    if tree._blends:
        return destinations(tree, matrix)
    nodes = batch.apply(tree, matrix, **placement(options))
    return np.arange(len(nodes)), nodes, np.ones(len(nodes))


def _by_rule(model: Any, parts: Parts, y: np.ndarray, weights: report.Weights) -> dict[str, Any]:
    """A row that C4.5 blends counts in each rule that it reaches, and weighs there by its part."""
    tree, rules = model.tree_, model.rules().to_dict()
    nodes = np.array(rules["node"])
    row, node, part = parts
    part = part if weights is None else part * weights[row]

    def mean(values: np.ndarray) -> Float[np.ndarray, "rules"]:
        sums = (np.bincount(node, one, tree.node_count)[nodes] for one in (part * values, part))
        with np.errstate(invalid="ignore"):
            return np.divide(*sums)

    table = {name: rules[name] for name in ("node", "prediction")}
    table["training_rows"] = np.array(rules["n_rows"])
    table["rows"] = np.bincount(node, minlength=tree.node_count)[nodes]
    if tree._classes is None:
        table["mean"] = mean(y[row])
        table["rmse"] = np.sqrt(mean((y[row] - tree.value[node, 0, 0]) ** 2))
    else:
        table["probability"] = np.array(rules["probability"])
        table["accuracy"] = mean(y[row] == batch.node_classes(tree)[node, 0])
    return table | {"conditions": rules["conditions"]}


def _printed(rules: dict[str, Any]) -> str:
    """The rules with the most rows. One that no row reaches, now or in training, is left out."""
    order = np.argsort(-rules["rows"], kind="stable")
    order = order[(rules["rows"] + rules["training_rows"])[order] > 0]
    columns = [
        [name.replace("_", " "), *(_cell(name, cells[i]) for i in order[:_PRINTED_RULES])]
        for name, cells in rules.items()
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns[:-1]]
    lines = ["  ".join(cells) for cells in zip(*padded, columns[-1], strict=True)]
    if (more := len(order) - _PRINTED_RULES) > 0:
        lines.append(f"... {more:,} more with fewer rows; --output FILE writes them all as CSV")
    return "\n".join(lines)


def _cell(column: str, value: Any) -> str:
    if column.endswith("rows"):
        return f"{value:,}"
    if not isinstance(value, float):
        return formatting.escape(str(value))
    if np.isnan(value):
        return "-"
    is_share = column in ("probability", "accuracy")
    return formatting.percent(value) if is_share else formatting.mean(value, 4)
