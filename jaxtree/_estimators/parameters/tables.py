"""Every parameter of the estimators: the values that it takes, and what it means.

`fit` checks against these tables, and the docstrings and docs/api.md are written from them. The
defaults stand in the estimators' signatures.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from jaxtree._estimators.parameters.allowed import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    NONE,
    NOT_NEGATIVE,
    SPLITS,
    SPLITTER,
    Allowed,
    instance,
    integer,
    number,
    one_of,
    share,
    text,
    unchecked,
)

HOLD_OUT = ("pre", "reduced_error")
CROSS_VALIDATED = ("cv", "cv_1se")


class Parameter(NamedTuple):
    allowed: Sequence[Allowed]
    meaning: str


_PRUNING = (
    '`"pre"` makes only the splits that help on a validation set, and `"reduced_error"` removes '
    'the subtrees that do not. `"cv"` takes the size with the best cross-validated score, and '
    '`"cv_1se"` the smallest that trails it by at most the standard error of the difference.'
)

COMMON = {
    "max_depth": Parameter([integer(1), NONE], "The most splits on a path."),
    "min_samples_leaf": Parameter(
        [integer(1), share("()")], "The fewest rows in a leaf; a float is a share of all rows."
    ),
    "random_state": Parameter(
        [
            integer(0, 2**32 - 1)._replace(words="int"),
            instance("RandomState", np.random.RandomState),
            NONE,
        ],
        "Seeds all that is drawn: held-out rows, folds, columns and thresholds. `None` acts as 0.",
    ),
    "ccp_alpha": Parameter(
        [NOT_NEGATIVE],
        "Keeps the smallest subtree that minimises Σ (N_t / N) · cost_t + `ccp_alpha` · leaves, N "
        'being weights. 0 prunes nothing. It acts after `pruning`; `"cv"` and `"cv_1se"` choose '
        "it themselves, and refuse a positive one.",
    ),
    "validation_fraction": Parameter(
        [number(0, 1, "()")],
        'The share of rows held out for `pruning="pre"` and `"reduced_error"` when `fit` gets no '
        "`X_val`; stratified where the classes allow. The tree is not refitted on them.",
    ),
    "cv": Parameter(
        [integer(2), SPLITTER, SPLITS, NONE],
        'For `pruning="cv"` and `"cv_1se"`: a number of shuffled folds, a scikit-learn splitter, '
        "or pairs of (train, test) rows. `None` is 5. The `groups` of `fit` stay whole in the "
        "folds, or go to the splitter.",
    ),
    "scoring": Parameter(
        [instance("str", str), CALLABLE, NONE],
        "What cross-validation maximises. `None` is minus the squared error (for classes, the "
        "Brier score; for medians, the absolute error). A scikit-learn scorer is tried on at "
        "most 50 sizes.",
    ),
    "confidence": Parameter(
        [number(0, 0.5, "(]")],
        'For `pruning="pessimistic"`, which only classifiers have. Smaller prunes more.',
    ),
    "categorical_features": Parameter(
        [*one_of("from_dtype", "all"), unchecked("array-like"), NONE],
        'The columns that hold categories. `"from_dtype"` takes text, category and enum columns. '
        "A list holds names, indices, or a boolean for each column.",
    ),
    "use_category_order": Parameter(
        [text("auto"), BOOLEAN],
        'Which categories are split by thresholds, as in `size <= M`. `"auto"` takes the columns '
        "that pandas or Arrow flags as ordered, unless `categorical_features` names them. `True` "
        "takes those and Polars' `Enum`, whatever `categorical_features` says. A level unseen in "
        "training is placed by its order.",
    ),
    "device": Parameter(
        [*one_of("cpu", "gpu"), unchecked("jax.Device"), unchecked("list"), NONE],
        "Where to work; the devices of a list share the fit. `None` is where `X` lives, or a "
        "GPU where that pays. An absent device is an error in `fit`; prediction then uses the CPU.",
    ),
    "backend": Parameter(
        one_of("auto", "native", "jax"),
        'The code that grows the tree, which is the same either way. `"native"` is the C++ core on '
        'one CPU, and `"jax"` runs on any device. `"auto"` takes the first on one CPU and the '
        "second elsewhere.",
    ),
    "n_jobs": Parameter(
        [instance("int", Integral), NONE],
        "CPU threads. `None` uses the cores that the process may use, within joblib's limits; -1 "
        "is every core.",
    ),
    "verbose": Parameter([BOOLEAN, integer(0)], "Shows the fit's progress on standard error."),
}

CLASSIFIER = COMMON | {
    "class_weight": Parameter(
        [instance("dict", dict), instance("list", list), text("balanced"), NONE],
        'The weight of each label, or a list of one such dict per output. `"balanced"` gives all '
        "classes the same total. It multiplies `sample_weight`.",
    ),
    "ccp_cost": Parameter(
        one_of("impurity", "entropy", "gini", "error"),
        "The cost that `ccp_alpha` weighs: the tree's own impurity, the entropy in bits, the Gini "
        "index, or the share of wrong classes.",
    ),
    "pruning": Parameter(
        [*one_of(*HOLD_OUT, *CROSS_VALIDATED, "pessimistic"), NONE],
        f'{_PRUNING} `"pessimistic"` is C4.5\'s estimate from the training errors.',
    ),
}

CART = {
    "splitter": Parameter(
        one_of("best", "random", "lookahead"),
        '`"best"` tries every split. With `"random"`, each column offers one: a threshold drawn '
        "evenly from its range in the node, or a drawn subset of its categories. "
        '`"lookahead"` searches for the whole tree with the least `ccp_cost` (plus `ccp_alpha` '
        "for each leaf), under `max_depth`, `max_leaf_nodes` or both.",
    ),
    "n_candidates": Parameter(
        [integer(1)],
        'How many splits `splitter="lookahead"` follows to the full depth at each node. More take '
        "longer, and tend to give a better tree.",
    ),
    "min_samples_split": Parameter(
        [integer(2), share("(]")],
        "The fewest rows in a node that splits; a float is a share of all rows.",
    ),
    "min_weight_fraction_leaf": Parameter(
        [number(0, 0.5, "[]")], "The least share of the total weight in a leaf."
    ),
    "max_features": Parameter(
        [integer(1), share("(]"), *one_of("sqrt", "log2"), NONE],
        "How many columns each node draws; a float is a share of them. A node draws more if none "
        "of them splits.",
    ),
    "max_leaf_nodes": Parameter(
        [integer(2), NONE],
        "Gives the tree that best-first growth has at this many leaves. For a lookahead, it is the "
        "most leaves.",
    ),
    "min_impurity_decrease": Parameter(
        [NOT_NEGATIVE],
        "The least decrease in impurity, weighted by the node's share, for which a node splits.",
    ),
    "monotonic_cst": Parameter(
        [ARRAY, instance("dict", Mapping), NONE],
        "Per column, 1 if the prediction (or the share of `classes_[1]`) must not fall as the "
        "column rises, -1 if it must not rise, else 0. A dict goes by column name, and may leave "
        "columns out. It needs one output, at most two classes, 0 for unordered categories, and "
        "no multiway splits.",
    ),
    "multiway": Parameter(
        [BOOLEAN], "`True` gives a categorical split one branch per category; `False`, two subsets."
    ),
    "min_samples_category": Parameter(
        [integer(1), text("auto")],
        "In a subset split, the categories with fewer rows in the node move together as one. "
        '`"auto"` leaves alone the columns of up to 12 categories, and those that all but decide '
        "the target. For each other it takes 10 to 200 rows: more where its categories differ "
        "little, or a class is rare. 1 pools nothing.",
    ),
}

CART_CLASSIFIER = {
    **CLASSIFIER,
    **CART,
    "criterion": Parameter(
        one_of("gini", "entropy", "log_loss", "gain_ratio"),
        'How a split is scored. `"log_loss"` is `"entropy"`. `"gain_ratio"` chooses each '
        "column's split by information gain, and the column by gain ÷ split entropy.",
    ),
    "misclassification_cost": Parameter(
        [instance("dict", Mapping), unchecked("matrix"), NONE],
        "The cost of getting each label wrong (1 if it is left out), or a matrix of true by "
        "predicted class, in the order of `classes_`. Splits weigh each class by its row's sum. "
        "`predict`, pruning and cross-validation go by expected cost, and `predict_proba` keeps "
        "the real rates. It needs one output, and no `class_weight`.",
    ),
}

CART_REGRESSOR = {
    **COMMON,
    **CART,
    "criterion": Parameter(
        one_of("squared_error", "friedman_mse", "absolute_error", "poisson"),
        'How a split is scored. `"friedman_mse"` is `"squared_error"`. `"poisson"` is the '
        'deviance of counts. Under `"absolute_error"` nodes predict their weighted median, and '
        "the fit runs on the CPU.",
    ),
    "ccp_cost": Parameter(
        one_of("impurity", "error"),
        "The cost that `ccp_alpha` weighs: the tree's own impurity, or the squared or absolute "
        "error, which only a tree grown by that criterion records.",
    ),
    "pruning": Parameter([*one_of(*HOLD_OUT, *CROSS_VALIDATED), NONE], _PRUNING),
}

ID3 = CLASSIFIER | {
    "min_gain": Parameter(
        [NOT_NEGATIVE], "A node splits only if its information gain, in bits, exceeds this."
    ),
}

C45 = CLASSIFIER | {
    "min_samples_leaf": COMMON["min_samples_leaf"]._replace(
        meaning="J48's `-M`: the weight that at least two branches of a split must have. A float "
        "is a share of the number of rows."
    ),
    "subtree_raising": Parameter(
        [BOOLEAN], "Whether pessimistic pruning may replace a node by its largest branch."
    ),
}
