"""`jaxtree fit`: fit a tree on all rows, and score the same settings on held-out ones."""

import sys
import time
from argparse import Namespace
from typing import Any

import numpy as np

from jaxtree._cli.arguments import FLAGS, PARAMETERS
from jaxtree._cli.holdout import FEWEST_TO_VALIDATE, held_out_report
from jaxtree._cli.names import quote, warn
from jaxtree._cli.output import check_destination
from jaxtree._cli.reading.training import Training, read_training
from jaxtree._cli.summary import how_it_was_read, remarks
from jaxtree._estimators.trees.c45 import C45Classifier
from jaxtree._estimators.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.trees.id3 import ID3Classifier
from jaxtree._export.formatting import count
from jaxtree._tree import Tree

_CLASSIFIERS = {"cart": DecisionTreeClassifier, "id3": ID3Classifier, "c45": C45Classifier}
# Criteria and ways to prune.
_NOT_FOR = {
    "regression": ("gini", "entropy", "gain_ratio", "pessimistic"),
    "classification": ("squared_error", "absolute_error", "poisson"),
}
# The printed top of the tree fits a terminal's screen.
_TOP_NODES = 32


def run(options: Namespace) -> None:
    if options.output:
        check_destination(options.output, options.data)
    data = read_training(options)
    model = _estimator(options, data)
    start = time.perf_counter()
    model.fit(data.X, data.y, data.weights)
    seconds = time.perf_counter() - start
    score = held_out_report(model, data, options.holdout, options.seed)
    if options.output:
        model._spelling = data.spelling
        model.set_params(verbose=False).save(options.output)

    tree = model.tree_
    task = "Regression"
    if not data.is_regression:
        task = f"Classification ({count(tree.n_classes[0], 'class', 'classes')})"
    print(model.to_text(max_depth=_top_depth(tree)).rstrip("\n"), end="\n\n")
    size = f"{count(len(data.y), 'row', 'rows')}, {count(tree.n_features, 'column', 'columns')}"
    target = data.spelling.of(name := str(data.spelling.target))
    print(f"{task} of {quote(name)}{remarks(target)}: {size}")
    has_chosen_classes = options.task is None and not data.is_regression
    if has_chosen_classes and target.kind == "number" and tree.n_classes[0] > 2:
        print("Its few whole numbers are taken as classes. For amounts, pass --task regression.")
    print(how_it_was_read(data))
    print(
        f"Tree: {count(tree.n_leaves, 'leaf', 'leaves')}, "
        f"depth {tree.max_depth}, pruning {model.pruning or 'none'}, fitted in {seconds:.1f} s"
    )
    print(score)
    if options.output:
        print(f"Saved to {options.output}")


def _estimator(options: Namespace, data: Training) -> Any:
    if data.is_regression and options.algorithm != "cart":
        raise ValueError(
            f"{options.algorithm} predicts classes, and {quote(options.target)} is read as "
            "amounts. Pass --algorithm cart, or --task classification."
        )
    kind: Any = DecisionTreeRegressor if data.is_regression else _CLASSIFIERS[options.algorithm]
    model = kind(random_state=options.seed, verbose=sys.stderr.isatty())
    given = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
    setting = "regression" if data.is_regression else f"--algorithm {options.algorithm}"
    for name in given.keys() - model.get_params():
        raise ValueError(f"{FLAGS[name]} does not apply to {setting}.")
    task = "regression" if data.is_regression else "classification"
    for name, value in (("criterion", options.criterion), ("pruning", options.pruning)):
        if value in _NOT_FOR[task]:
            raise ValueError(f"{FLAGS[name]} {value} does not apply to {task}.")
    if options.pruning:
        given["pruning"] = None if options.pruning == "none" else options.pruning
    elif options.algorithm == "cart" and options.ccp_alpha is None:
        if len(data.y) >= FEWEST_TO_VALIDATE:
            given["pruning"] = "cv_1se"
        else:
            warn("The tree is not pruned: too few rows to validate on.")
    return model.set_params(**given)


def _top_depth(tree: Tree) -> int:
    nodes = np.cumsum([len(level) for level in tree._levels])
    return max(int((nodes <= _TOP_NODES).sum()) - 1, 1)
