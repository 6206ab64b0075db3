"""Reduced-error pruning: keep the subtrees that help on a validation set."""

from jaxtree._data.dataset import Dataset
from jaxtree._prune.bottom_up import subtree_savings
from jaxtree._prune.held_out import Sample, Tally, visits, whole_and_blended
from jaxtree._tree import Tree, cut


def prune_reduced_error(tree: Tree, validation: Dataset, ties: str = "prune") -> Tree:
    """Bottom-up, make a leaf of every subtree that errs more than the leaf would.

    `ties` is "prune" or "keep". Each part of a row that C4.5 blends is judged where it ends.
    """
    sample, tally = Sample.of(validation), Tally(tree)
    whole, blended = whole_and_blended(tree, sample)
    tally.add(sample, whole)
    tally.pass_up()
    for parts in visits(tree, sample.matrix, blended):
        tally.add(sample, parts)

    keep_ties = ties == "keep"
    saved = subtree_savings(tree, tally.error_savings(ties=1 if keep_ties else -1), least=0.0)
    return cut(tree, saved < 0 if keep_ties else saved <= 0)
