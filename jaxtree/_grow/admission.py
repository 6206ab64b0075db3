"""Which nodes may be searched, and which of the splits found are kept."""

from typing import Annotated, Protocol

import numpy as np

from jaxtree._grow.children import Forks
from jaxtree._grow.nodes import Nodes
from jaxtree._grow.options import Options
from jaxtree._tree import C45_EPSILON, Tree
from jaxtree._typing import Host

# A gain is a difference of impurities, and is good to about this share of the node's.
GAIN_ERROR = 2.0**-42


class Gate(Protocol):
    """Decides on splits as they are proposed; see `record.proposal` for the form of `step`."""

    def admit(self, step: Tree, nodes: Host, first_child: int) -> Annotated[Host, "splits"]: ...


def splittable(options: Options, nodes: Nodes, root_weight: float) -> Annotated[Host, "nodes"]:
    summary = nodes.summary
    if options.criterion == "c45":
        errors = summary.weight - summary.raw[0].max(0)
        heavy = 2 * options.min_samples_leaf - summary.weight <= C45_EPSILON
        able = heavy & (errors >= C45_EPSILON)
    else:
        least = max(options.min_samples_split, 2 * options.min_samples_leaf)
        light = (
            summary.weight * (1 + GAIN_ERROR) < 2 * options.min_weight_fraction_leaf * root_weight
        )
        able = ~summary.pure & (summary.n_rows >= least) & ~light
    return able if options.max_depth is None else able & (nodes.depth < options.max_depth)


def gainful(
    options: Options, nodes: Nodes, forks: Forks, root_weight: float
) -> Annotated[Host, "splits"]:
    weight, kept = nodes.summary.weight, np.ones(len(forks.gain), bool)
    error = GAIN_ERROR * weight * nodes.summary.impurity
    if options.min_impurity_decrease > 0:
        kept &= forks.gain + error >= options.min_impurity_decrease * root_weight
    if options.min_gain is not None:
        kept &= forks.gain - error > options.min_gain * weight
    return kept
