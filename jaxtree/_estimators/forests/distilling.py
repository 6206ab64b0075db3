"""One small tree that learns from a forest's answers on made-up rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any, ClassVar, cast

import numpy as np
from jaxtyping import Float
from scipy import sparse

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import Table, Values
from jaxtree._data.host_table import weighed_rows
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.reading import count_classes
from jaxtree._data.table import encode_table
from jaxtree._data.weights import class_weights, weigh_rows
from jaxtree._edit.estimate import reestimate
from jaxtree._edit.made_up import blended, couple_rows, swapped, two_labels
from jaxtree._edit.reading import read_rows
from jaxtree._estimators.fitting.plan import Plan, fit_tree
from jaxtree._estimators.parameters.options import draw_seed
from jaxtree._estimators.trees.cart import Cart
from jaxtree._estimators.trees.pruned import with_tree
from jaxtree._forest.forest import Forest
from jaxtree._grow.shared.options import Options
from jaxtree._predict import batch
from jaxtree._predict.forest import mean_values

# The fewest made-up rows, and how many places away a row's mate may be. Those for shares and means
# were chosen on the first tables of `benchmarks/distilling.py`, as was the size of a leaf, and
# those for classes on the tables of `benchmarks/lookahead.py`.
FOR_VALUES = 10_000, 30
FOR_CLASSES = 20_000, 5
LEAF_ROWS = 8
# So many trees find the mates.
MATING_TREES = 20
LEAVES = 16
SIZES = ("max_leaf_nodes", "max_depth", "ccp_alpha")
# The tree has the forest's, unless it is given its own.
INHERITED = ("criterion", "monotonic_cst", "device", "backend", "n_jobs")
# The columns are read as the forest read them.
READING = ("categorical_features", "use_category_order")


class DistillingMixin:
    _tree_class: ClassVar[type[Cart]]
    _fitted: Callable[[], Forest]

    def distill(
        self, X: Table, y: Values, sample_weight: Values | None = None, **tree_parameters: Any
    ) -> Cart:
        """An ordinary small tree, whose splits are learned from this forest's answers.

        The forest answers many rows that are made up from those of `X`, which are best the rows
        that it was fitted on. The tree's counts and values are those of the real rows, and every
        leaf has some. `fit` or `clone` on the tree starts afresh, without the forest.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`, but `X` must be dense.
        **tree_parameters
            Those of `DecisionTreeClassifier` or `DecisionTreeRegressor`, except `pruning`.
            Unless they say otherwise, it has at most 16 leaves, of 8 real rows or more, and the
            forest's `criterion` and `monotonic_cst`. With `ccp_cost="error"` and no costs, a
            classifier learns the forest's classes in place of its shares.
        """
        forest, model = self._fitted(), self._pupil(tree_parameters)
        if sparse.issparse(X):
            raise ValueError("distill() does not support a sparse X. Pass X.toarray().")
        if forest._classes is not None and forest.n_outputs > 1:
            raise ValueError(
                "distill() does not support a classifier with several outputs. Fit one forest "
                "per output."
            )
        _, plain = read_rows(forest.tree(0), X, y, sample_weight, class_weight=None)
        by_class = _class_weights(model, plain)
        real = _weighed(plain, by_class)
        options, costs = model._options(real), model._costs(real)
        goal = model._goal(options)

        made = _weighed(_answered_rows(forest, X, plain, model), by_class)
        plan = Plan(
            data=made,
            options=_for_more_rows(options, len(made.y) / len(weighed_rows(real))),
            costs=costs,
            goal=goal,
            placement=model._placement(),
            verbose=bool(model.verbose),
            pruning=None,
            ccp_alpha=model.ccp_alpha,
            ccp_cost=model.ccp_cost,
            confidence=model.confidence,
            subtree_raising=False,
        )
        least = options.min_samples_leaf, options.min_weight_fraction_leaf
        tree = reestimate(fit_tree(plan).tree, real, options.monotonic, *least)
        return cast(Cart, with_tree(model, tree))

    def _pupil(self, given: dict[str, Any]) -> Cart:
        """The unfitted tree."""
        if fixed := [name for name in READING if name in given]:
            raise ValueError(
                f"distill() reads the columns as the forest does, so give {fixed[0]} to the forest."
            )
        if given.get("pruning") is not None:
            raise ValueError(
                "distill() does not take pruning, which would judge the tree by made-up rows. Set "
                "max_leaf_nodes, or call prune() on the result."
            )
        parameters = {name: getattr(self, name) for name in (*INHERITED, *READING)}
        parameters["min_samples_leaf"] = LEAF_ROWS
        if not given.keys() & set(SIZES):
            parameters["max_leaf_nodes"] = LEAVES
        model = self._tree_class().set_params(**parameters | given)
        model._check_parameters(*model._parameters)
        return model


def _answered_rows(forest: Forest, X: Table, real: Dataset, model: Cart) -> Dataset:
    """In the codes of `real`, which may know more categories than the forest."""
    draw, placement = np.random.default_rng(draw_seed(model.random_state)), model._placement()
    rows = weighed_rows(real)
    asked = to_host(encode_table(X, forest._schema))[rows]
    trees = map(forest.tree, range(min(len(forest.members), MATING_TREES)))
    leaves = np.stack([batch.apply(tree, asked, **placement) for tree in trees])
    # Accuracy turns on where the classes meet, and not on the rates to either side.
    has_costs = getattr(model, "misclassification_cost", None) is not None
    for_classes = real.classes is not None and model.ccp_cost == "error" and not has_costs
    least, distance = FOR_CLASSES if for_classes else FOR_VALUES
    couples = couple_rows(leaves, max(len(rows), least), distance, draw)
    if for_classes:
        donors = blended(couples, asked, real.schema.categorical, draw)
    else:
        donors = swapped(couples, asked.shape[1], draw)

    answers = mean_values(forest, np.take_along_axis(asked, donors, 0), **placement)
    matrix = np.take_along_axis(real.matrix[rows], donors, 0)
    weight = None if real.weight is None else real.weight[rows[couples.row]]
    if real.classes is None:
        return replace(real, matrix=matrix, y=answers[:, :, 0], weight=weight)
    if for_classes:
        return replace(real, matrix=matrix, y=answers.argmax(2).astype(np.int32), weight=weight)
    labels, shares = two_labels(answers[:, 0], draw)
    return replace(
        real,
        matrix=np.tile(matrix, (2, 1)),
        y=labels.reshape(-1, 1).astype(np.int32),
        weight=(shares if weight is None else shares * weight).ravel(),
    )


def _class_weights(model: Cart, real: Dataset) -> list[Float[np.ndarray, "classes"]]:
    class_weight = getattr(model, "class_weight", None)
    if class_weight is None or real.classes is None:
        return []
    return class_weights(class_weight, real.classes, count_classes(real.y, real.classes))


def _weighed(data: Dataset, by_class: list[Float[np.ndarray, "classes"]]) -> Dataset:
    if not by_class:
        return data
    return replace(data, weight=weigh_rows(data.weight, data.y, by_class, "sample_weight"))


def _for_more_rows(options: Options, times: float) -> Options:
    """The limits that count rows, for this many made-up rows to a real one. 1 is no limit."""

    def scaled(rows: int) -> int:
        return ceil(rows * times) if rows > 1 else 1

    pooled = options.min_samples_category
    return replace(
        options,
        min_samples_split=scaled(options.min_samples_split),
        min_samples_leaf=scaled(options.min_samples_leaf),
        min_samples_category=scaled(pooled) if isinstance(pooled, int) else (*map(scaled, pooled),),
    )
