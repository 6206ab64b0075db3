"""`jaxtree fit`: fit a tree or a forest on all rows, and say how it does on unseen ones."""

import sys
import time
from argparse import Namespace
from typing import Any

import numpy as np

from jaxtree._cli.arguments import FLAGS, PARAMETERS
from jaxtree._cli.holdout import FEWEST_TO_VALIDATE, held_out_report, out_of_bag_report
from jaxtree._cli.output import check_destination
from jaxtree._cli.reading.names import quote, warn
from jaxtree._cli.reading.training import Training, read_training
from jaxtree._cli.summary import how_it_was_read, remarks
from jaxtree._estimators.forests.presets import RandomForestClassifier, RandomForestRegressor
from jaxtree._estimators.saving import record_spelling
from jaxtree._estimators.trees.c45 import C45Classifier
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.trees.id3 import ID3Classifier
from jaxtree._export.formatting import category, count, percent
from jaxtree._tree import Tree

_CLASSIFIERS = {
    "cart": DecisionTreeClassifier,
    "id3": ID3Classifier,
    "c45": C45Classifier,
    "forest": RandomForestClassifier,
}
_REGRESSORS = {"cart": DecisionTreeRegressor, "forest": RandomForestRegressor}
# Criteria and ways to prune.
_NOT_FOR = {
    "regression": ("gini", "entropy", "gain_ratio", "pessimistic"),
    "classification": ("squared_error", "absolute_error", "poisson"),
}
# The printed top of the tree fits a terminal's screen.
_TOP_NODES = 32
_TOP_COLUMNS = 10


def run(options: Namespace) -> None:
    if options.output:
        check_destination(options.output, options.data)
    data = read_training(options)
    model = _estimator(options, data)
    start = time.perf_counter()
    model.fit(data.X, data.y, data.weights)
    seconds = time.perf_counter() - start
    record_spelling(model, data.spelling)
    if options.algorithm == "forest":
        top, shape = _most_important(model), _forest_shape(model)
        score = out_of_bag_report(model, data)
    else:
        top, shape = model.to_text(max_depth=_top_depth(model.tree_)), _tree_shape(model)
        score = held_out_report(model, data, options.holdout, options.seed)
    if options.output:
        model.set_params(verbose=False).save(options.output)

    print(top.rstrip("\n"), end="\n\n")
    print(_task(model, data, options))
    print(how_it_was_read(data))
    print(f"{shape}, fitted in {seconds:.1f} s")
    print(score)
    if options.output:
        print(f"Saved to {options.output}")


def _estimator(options: Namespace, data: Training) -> Any:
    if data.is_regression and options.algorithm not in _REGRESSORS:
        raise ValueError(
            f"{options.algorithm} predicts classes, and {quote(options.target)} is read as "
            "amounts. Pass --algorithm cart or forest, or --task classification."
        )
    kind: Any = (_REGRESSORS if data.is_regression else _CLASSIFIERS)[options.algorithm]
    model = kind(random_state=options.seed, verbose=sys.stderr.isatty())
    given = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
    setting = "regression" if data.is_regression else f"--algorithm {options.algorithm}"
    for name in given.keys() - model.get_params():
        raise ValueError(f"{FLAGS[name]} does not apply to {setting}.")
    task = "regression" if data.is_regression else "classification"
    for name, value in (("criterion", options.criterion), ("pruning", options.pruning)):
        if value in _NOT_FOR[task]:
            raise ValueError(f"{FLAGS[name]} {value} does not apply to {task}.")
    if options.algorithm == "forest":
        given["oob_score"] = True
        # Under "balanced" every tree would draw the rows of a rare class, and none would be scored.
        if options.class_weight:
            given["class_weight"] = "balanced_subsample"
    elif options.pruning:
        given["pruning"] = None if options.pruning == "none" else options.pruning
    elif options.algorithm == "cart" and options.ccp_alpha is None:
        if len(data.y) >= FEWEST_TO_VALIDATE:
            given["pruning"] = "cv_1se"
        else:
            warn("The tree is not pruned: too few rows to validate on.")
    return model.set_params(**given)


def _task(model: Any, data: Training, options: Namespace) -> str:
    target = data.spelling.of(name := str(data.spelling.target))
    size = f"{count(len(data.y), 'row', 'rows')}, {count(data.X.num_columns, 'column', 'columns')}"
    subject = f"of {quote(name)}{remarks(target)}: {size}"
    if data.is_regression:
        return f"Regression {subject}"
    line = f"Classification ({count(model.n_classes_, 'class', 'classes')}) {subject}"
    if options.task is None and target.kind == "number" and model.n_classes_ > 2:
        line += "\nIts few whole numbers are taken as classes. For amounts, pass --task regression."
    return line


def _tree_shape(model: Any) -> str:
    leaves = count(model.get_n_leaves(), "leaf", "leaves")
    return f"Tree: {leaves}, depth {model.get_depth()}, pruning {model.pruning or 'none'}"


def _forest_shape(model: Any) -> str:
    # A binary tree has one more leaf than it has splits.
    n_leaves = (model._learned().n_nodes + len(model)) // 2
    leaves = count(round(n_leaves / len(model)), "leaf", "leaves")
    return f"Forest: {count(len(model), 'tree', 'trees')} of {leaves} on average"


def _most_important(model: Any) -> str:
    shares, names = model.feature_importances_, model.feature_names_in_
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    if not len(used):
        return "No tree has a split."
    lines = [f"{percent(shares[at]):>7}  {category(names[at])}" for at in used[:_TOP_COLUMNS]]
    if len(rest := used[_TOP_COLUMNS:]):
        lines.append(f"{percent(shares[rest].sum()):>7}  ({len(rest):,} more)")
    return "\n".join(["The most important columns, by their share of the gain:", *lines])


def _top_depth(tree: Tree) -> int:
    nodes = np.cumsum([len(level) for level in tree._levels])
    return max(int((nodes <= _TOP_NODES).sum()) - 1, 1)
