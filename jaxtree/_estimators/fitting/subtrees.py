"""Growing a part of an edited tree, under limits that are meant for the whole of it."""

from copy import copy
from dataclasses import replace
from typing import Any

from jaxtree._data.dataset import Dataset
from jaxtree._edit.rows import Indices, Rows, Summary
from jaxtree._estimators.fitting.plan import Plan, fit_tree
from jaxtree._grow.shared.options import Options
from jaxtree._tree import Tree

# Given one of these, the model's own no longer hold.
SIZES = {"max_depth": None, "max_leaf_nodes": None, "ccp_alpha": 0.0}
LIMITS = (
    *SIZES,
    "ccp_cost",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "min_impurity_decrease",
    "min_gain",
    "min_samples_category",
    "max_features",
    "splitter",
    "n_candidates",
    "random_state",
)


def with_limits(model: Any, limits: dict[str, Any], depth: int, other_leaves: int) -> Any:
    """A copy of the model, with the parameters for a node at this depth and beside these leaves."""
    taken = [name for name in LIMITS if name in model._parameters]
    if strays := [name for name in limits if name not in taken]:
        raise ValueError(
            f"grow() does not take {strays[0]} for a {type(model).__name__}; it takes "
            f"{', '.join(taken)}."
        )
    sizes = SIZES if limits.keys() & SIZES.keys() else _room_left(model, depth, other_leaves)
    limited = copy(model)
    vars(limited).update({name: size for name, size in sizes.items() if name in taken} | limits)
    limited._check_parameters(*limits)
    return limited


def grow_subtree(
    model: Any, template: Tree, rows: Rows, own: Indices, node: Summary, root: Summary
) -> Tree:
    """The tree that the model grows on a node's rows. Shares in its limits are of all rows."""
    data = rows.data
    options = replace(model._options(data), multiway=template._multiway)
    options = for_share(options, rows.split_weight(node) / rows.split_weight(root))
    goal, alpha = model._goal(options), model.ccp_alpha * root.weight / node.weight
    matrix, y = data.matrix.take(own, axis=0), data.y.take(own, axis=0)
    plan = Plan(
        data=Dataset(data.schema, matrix, y, data.classes, rows.weights(own)),
        options=options,
        costs=template._costs,
        goal=goal and replace(goal, alpha=alpha),
        # The rows are on the host, and a device would compile anew for many a node.
        placement={"device": "cpu", "n_jobs": model.n_jobs},
        verbose=False,
        pruning=None,
        ccp_alpha=alpha,
        ccp_cost=model.ccp_cost,
        confidence=model.confidence,
        subtree_raising=False,
    )
    return fit_tree(plan).tree


def for_share(options: Options, share: float) -> Options:
    """The same limits, for a growth from this share of the weight."""
    return replace(
        options,
        min_weight_fraction_leaf=min(options.min_weight_fraction_leaf / share, 1.0),
        min_impurity_decrease=options.min_impurity_decrease / share,
    )


def _room_left(model: Any, depth: int, other_leaves: int) -> dict[str, Any]:
    sizes: dict[str, Any] = {"ccp_alpha": getattr(model, "ccp_alpha_", model.ccp_alpha)}
    for name, used, least in (("max_depth", depth, 1), ("max_leaf_nodes", other_leaves, 2)):
        if (limit := getattr(model, name, None)) is None:
            continue
        if limit - used < least:
            raise ValueError(
                f"The model's {name}={limit} leaves no room to grow below this node. Give grow() "
                "a max_depth of its own, which counts from the node."
            )
        sizes[name] = limit - used
    return sizes
