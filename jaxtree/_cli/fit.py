"""`jaxtree fit`: fit a tree on all rows, and score the same settings on held-out ones."""

import sys
import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxtree._cli.names import quote
from jaxtree._cli.output import check_destination
from jaxtree._cli.training import Training, read_training
from jaxtree._estimators.c45 import C45Classifier
from jaxtree._estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._estimators.id3 import ID3Classifier
from jaxtree._tree import Tree

_CLASSIFIERS = {"cart": DecisionTreeClassifier, "id3": ID3Classifier, "c45": C45Classifier}
# Options that go to the estimator under their own names.
_PARAMETERS = (
    "ccp_alpha",
    "class_weight",
    "criterion",
    "device",
    "max_depth",
    "min_samples_category",
    "min_samples_leaf",
    "n_jobs",
)
# Below this, folds and held-out rows are too few to tell anything: two rows for each of five.
_FEWEST_TO_VALIDATE = 10
# The printed top of the tree fits a terminal's screen.
_TOP_NODES = 32


def run(options: Namespace) -> None:
    if options.output:
        check_destination(options.output, options.data)
    data = read_training(options)
    model = _estimator(options, data)
    start = time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.perf_counter() - start
    score = _held_out_score(model, data, options.holdout, options.seed)
    if options.output:
        model._spelling = data.spelling
        model.set_params(verbose=False).save(options.output)

    tree = model.tree_
    task = "Regression" if data.is_regression else f"Classification ({tree.n_classes[0]} classes)"
    print(model.to_text(max_depth=_top_depth(tree)).rstrip("\n"), end="\n\n")
    print(f"{task} of {quote(options.target)}: {len(data.y):,} rows, {tree.n_features:,} columns")
    print(
        f"Tree: {tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}, "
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
    given = {name: value for name in _PARAMETERS if (value := getattr(options, name)) is not None}
    for name in given.keys() - model.get_params():
        raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind.__name__}.")
    if options.pruning:
        given["pruning"] = None if options.pruning == "none" else options.pruning
    elif model.pruning is None and options.ccp_alpha is None:
        if len(data.y) >= _FEWEST_TO_VALIDATE:
            given["pruning"] = "cv_1se"
        else:
            warnings.warn("The tree is not pruned: too few rows to validate on.", stacklevel=1)
    return model.set_params(**given)


def _held_out_score(model: Any, data: Training, share: float, seed: int) -> str:
    """The score of a second tree, which has not seen the rows that it is scored on."""
    rows = len(data.y)
    if not share or rows < _FEWEST_TO_VALIDATE:
        return "Held-out score: not measured" + (", with so few rows" if share else "")
    held = np.random.default_rng(seed).permutation(rows) < np.clip(round(share * rows), 1, rows - 1)
    seen, truth = data.y[~held], data.y[held]
    with warnings.catch_warnings():
        # The fit on all rows has given them already.
        warnings.simplefilter("ignore")
        second = clone(model).fit(data.X.filter(~held), seen)
    predicted = second.predict(data.X.filter(held))
    if data.is_regression:
        error, baseline = (
            np.sqrt(np.mean((truth - guess) ** 2)) for guess in (predicted, seen.mean())
        )
        return (
            f"Held-out RMSE: {error:.4g} on {len(truth):,} rows "
            f"(the mean gives {baseline:.4g}), R2 {second.score(data.X.filter(held), truth):.3f}"
        )
    majority = second.classes_[second.tree_._counts[0, 0].argmax()]
    return (
        f"Held-out accuracy: {np.mean(predicted == truth):.3f} on {len(truth):,} rows "
        f"(the most frequent class gives {np.mean(truth == majority):.3f})"
    )


def _top_depth(tree: Tree) -> int:
    nodes = np.cumsum([len(level) for level in tree._levels])
    return max(int((nodes <= _TOP_NODES).sum()) - 1, 1)
