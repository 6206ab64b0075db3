"""Every way to split a node on one column, and what each gains, in plain NumPy.

A row's statistics are [1, weight, weight × target...], a class being a one-hot target. Sums of
them describe any set of rows. Nothing here comes from jaxtree.
"""

import numpy as np
from scipy.special import entr, kl_div

ROWS, WEIGHT, SUMS = 0, 1, slice(2, None)
# The code of a missing value in a categorical column.
MISSING = -1
# Up to this many categories in a node, jaxtree promises the best of all subsets.
ALL_SUBSETS = 12


def means(statistics):
    return statistics[..., SUMS] / statistics[..., [WEIGHT]]


def gain(branches, criterion):
    """The fall in weight × impurity from splitting into `branches[..., branch, :]`.

    Each impurity is the mean divergence of the rows from their mean, so the gain is the weighted
    divergence of the branches' means from it. With a branch per row, it is the whole impurity.
    """
    part, whole = means(branches), means(branches.sum(-2, keepdims=True))
    if criterion in ("gini", "squared_error"):
        divergence = (part - whole) ** 2
    else:
        divergence = kl_div(part, whole) / (1 if criterion == "poisson" else np.log(2))
    return (branches[..., WEIGHT] * divergence.sum(-1)).sum(-1)


def split_entropy(branches):
    weights = branches[..., WEIGHT]
    return entr(weights / weights.sum(-1, keepdims=True)).sum(-1) / np.log(2)


def sum_by(groups, statistics):
    """The distinct groups in order, and the statistics of each."""
    distinct, index = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(distinct), statistics.shape[1]))
    np.add.at(sums, index, statistics)
    return distinct, sums


def ordered_splits(sums):
    """[cut, branch, statistic] for each cut of a sequence. No side is found by subtraction."""
    return np.stack([sums.cumsum(0)[:-1], sums[::-1].cumsum(0)[::-1][1:]], axis=1)


def numeric_splits(x, statistics):
    """Every threshold with the missing rows on either side, and the largest value left of it."""
    missing = np.isnan(x)
    values, sums = sum_by(x[~missing], statistics[~missing])
    splits = ordered_splits(sums)
    if missing.all() or not missing.any():
        return splits, values[:-1]
    absent, none = statistics[missing].sum(0), np.zeros(statistics.shape[1])
    is_missing = [[sums.sum(0), absent]]
    return (
        np.concatenate(
            [splits + np.stack([absent, none]), splits + np.stack([none, absent]), is_missing]
        ),
        np.concatenate([values[:-1], values]),
    )


def pool_rare(codes, min_rows):
    """Give one code to all the categories with fewer rows. Missing is a category like the rest."""
    _, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.where(counts[index] < min_rows, MISSING - 1, codes)


def subset_splits(codes, statistics, criterion, ordered):
    """The subsets that jaxtree's choice must match.

    Past ALL_SUBSETS that is the best cut in order of the mean, where Breiman's theorem makes it
    the best of all subsets (`ordered`), and otherwise nothing.
    """
    _, sums = sum_by(codes, statistics)
    if len(sums) <= ALL_SUBSETS:
        left = np.arange(1, 2 ** (len(sums) - 1))[:, None] >> np.arange(len(sums)) & 1
        return np.stack([left @ sums, (1 - left) @ sums], axis=1)
    splits = ordered_splits(sums[np.argsort(means(sums)[:, -1])])
    return splits[[gain(splits, criterion).argmax()] if ordered else []]


def multiway_splits(codes, statistics):
    _, sums = sum_by(codes, statistics)
    return sums[None][: len(sums) - 1]
