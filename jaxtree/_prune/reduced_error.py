"""Reduced-error pruning: keep the subtrees that help on a validation set."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxtree._prune.absolute_error import absolute_savings
from jaxtree._prune.bottom_up import subtree_savings
from jaxtree._prune.held_out import Sample, Tally, visits, whole_and_blended
from jaxtree._prune.scale import shift_for, shift_tree, shifted
from jaxtree._tree import Tree, collapse_nodes


def prune_reduced_error(tree: Tree, validation: Sample, ties: str = "prune") -> Tree:
    """Bottom-up, make a leaf of every subtree that errs more than the leaf would.

    `ties` is "prune" or "keep". Each part of a row that C4.5 blends is judged where it ends.
    """
    keep_ties = ties == "keep"
    savings = _error_savings(tree, validation, ties=1 if keep_ties else -1)
    saved = subtree_savings(tree, savings, least=0.0)
    return collapse_nodes(tree, saved < 0 if keep_ties else saved <= 0)


def _error_savings(tree: Tree, sample: Sample, ties: int) -> Float[np.ndarray, "nodes"]:
    if tree._classes is None and (shift := shift_for(tree.value, sample.y)):
        tree, sample = shift_tree(tree, shift), replace(sample, y=shifted(sample.y, shift))
    whole, blended = whole_and_blended(tree, sample)
    if tree._impurity_name == "absolute_error":
        return absolute_savings(tree, sample, whole, ties)
    tally = Tally(tree)
    tally.add(sample, whole)
    tally.pass_up()
    for parts in visits(tree, sample.matrix, blended):
        tally.add(sample, parts)
    return tally.error_savings(ties)
