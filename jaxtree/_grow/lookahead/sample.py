"""The rows and columns that the search looks at, as ranks on the host and as a table of bins."""

from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Float64, Int, UInt16

from jaxtree._data.dataset import Dataset, Matrix
from jaxtree._data.jax_arrays import to_host, where_it_lies
from jaxtree._data.sparse import SparseMatrix
from jaxtree._grow.shared.draws import mix
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._schema import Column, Schema
from jaxtree._typing import Host

# The most whose ranks, with one for missing, fit in the 16 bits that NumPy sorts by counting.
SAMPLE_ROWS = (1 << 16) - 1
# Candidates and their completions cut between so many bins; polishing then moves to any value.
N_BINS = 64
# A limit that holds on a sample with this many standard deviations to spare holds on the table.
MARGIN = 3


class Split(NamedTuple):
    """A test on the ranks of one of the sample's columns."""

    column: int
    # Of numbers: the highest rank that goes left, and the way of missing values.
    low: int = 0
    missing_left: bool = False
    # Of categories: the ranks that go left.
    left: Int[Host, "listed"] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    # The place of each column in the table. Those with one value are left out.
    columns: Int[Host, "columns"]
    categorical: Bool[Host, "columns"]
    # Each column's distinct values, ascending. Missing has the rank after the last.
    values: list[Float[Host, "_"]]
    ranks: UInt16[Host, "columns rows"]
    # The highest rank in each bin. A category has a bin of its own.
    bin_tops: list[Int[Host, "_"]]
    # Every column is categorical here, with its bins for categories, so a tally is a histogram.
    binned: Dataset
    # The limits, as they apply to these rows.
    options: Options

    @property
    def n_rows(self) -> int:
        return self.ranks.shape[1]

    def goes_left(self, split: Split, rows: Int[Host, "some"]) -> Bool[Host, "some"]:
        ranks = self.ranks[split.column].take(rows)
        if split.left is not None:
            return np.isin(ranks, split.left, kind="table")
        if split.missing_left:
            return (ranks <= split.low) | (ranks == len(self.values[split.column]))
        return ranks <= split.low

    def sides(self, split: Split, rows: Int[Host, "some"]) -> tuple[Int[Host, "_"], Int[Host, "_"]]:
        left = self.goes_left(split, rows)
        return rows.compress(left), rows.compress(~left)

    def split_of_bins(self, column: int, left: Int[Host, "listed"]) -> Split:
        """The test that sends these bins left."""
        if self.categorical[column]:
            return Split(column, left=left)
        tops = self.bin_tops[column]
        known = left[left < len(tops)]
        return Split(column, int(tops[known.max()]), missing_left=len(known) < len(left))


def spread(n_rows: int, count: int, seed: int) -> Int[Host, "count"]:
    """So many ascending places: one drawn from each of as many even stretches."""
    if count >= n_rows:
        return np.arange(n_rows)
    edges = np.arange(count + 1) * n_rows // count
    draw_key = mix(mix(np.zeros(1, np.uint64), np.array([seed])), np.arange(count))
    return edges[:-1] + (draw_key % np.diff(edges).astype(np.uint64)).astype(np.int64)


def sampled_root(problem: Problem, root: Root, count: int, seed: int) -> Root:
    places = spread(int(problem.sizes([root])[0]), count, seed)
    factor = None if root.factor is None else root.factor[places]
    if root.rows is not None:
        return Root(root.rows[places], factor)
    weight = problem.data.weight
    return Root(places if weight is None else np.flatnonzero(weight)[places], factor)


def draw_sample(problem: Problem, root: Root, columns: Int[Host, "wanted"], seed: int) -> Sample:
    data, (rows, factor, *_) = problem.data, sampled_root(problem, root, SAMPLE_ROWS, seed)
    assert rows is not None
    weight = None if data.weight is None else data.weight[rows]
    if factor is not None:
        weight = factor if weight is None else weight * factor

    # Each column's values give way to its bins.
    cells = _cells(data.matrix, rows, columns)
    ranks = np.empty(cells.shape, np.uint16)
    kept: list[int] = []
    values, bin_tops = [], []
    for column, own in zip(columns, cells, strict=True):
        distinct, rank = np.unique(own, return_inverse=True)
        if len(distinct) == 1:
            continue
        known = distinct[~np.isnan(distinct)]
        tops = np.arange(len(known))
        if len(known) > N_BINS and not data.schema.categorical[column]:
            tops = _bin_tops(np.bincount(rank, weight)[: len(known)])
        bin_of_rank = np.append(np.arange(len(tops)).repeat(np.diff(tops, prepend=-1)), np.nan)
        ranks[len(kept)], cells[len(kept)] = rank, bin_of_rank[rank]
        kept.append(column)
        values.append(known)
        bin_tops.append(tops)

    schema = Schema([Column("", "category", tuple(range(len(tops)))) for tops in bin_tops])
    matrix = cells[: len(kept)].T.astype(np.float32, copy=False)
    return Sample(
        columns=np.array(kept, np.int64),
        categorical=data.schema.categorical[kept],
        values=values,
        ranks=ranks[: len(kept)],
        bin_tops=bin_tops,
        binned=Dataset(schema, matrix, data.y[rows], data.classes, weight),
        options=_sample_options(problem.options, kept, len(rows), int(problem.sizes([root])[0])),
    )


def _cells(
    matrix: Matrix, rows: Int[Host, "rows"], columns: Int[Host, "columns"]
) -> Float[Host, "columns rows"]:
    """A copy on the host."""
    if isinstance(matrix, SparseMatrix):
        return matrix.scipy[rows][:, columns].T.toarray("C")
    if isinstance(matrix, jax.Array):
        with where_it_lies():
            return np.array(to_host(matrix[rows[None], columns[:, None]]))
    return matrix[rows[:, None], columns].T.copy()


def _bin_tops(weight: Float64[Host, "ranks"]) -> Int[Host, "bins"]:
    """Bins of about equal weight. A frequent value counts for one bin, and so gets its own."""
    through = np.minimum(weight, weight.sum() / N_BINS).cumsum()
    middle = through - np.diff(through, prepend=0) / 2
    own_bin = (middle / through[-1] * N_BINS).astype(np.int64)
    return np.flatnonzero(np.diff(own_bin, append=N_BINS + 1))


def _sample_options(options: Options, columns: list[int], n_sampled: int, n_rows: int) -> Options:
    def scaled(count: int) -> int:
        expected = count * n_sampled / n_rows
        return min(count, ceil(expected + MARGIN * sqrt(expected)))

    fraction, by_category = options.min_weight_fraction_leaf, options.min_samples_category
    if n_sampled < n_rows:
        fraction += MARGIN * sqrt(fraction / n_sampled)
    return replace(
        options,
        min_samples_split=scaled(options.min_samples_split),
        min_samples_leaf=scaled(options.min_samples_leaf),
        min_weight_fraction_leaf=fraction,
        min_samples_category=tuple(
            scaled(by_category if isinstance(by_category, int) else by_category[column])
            for column in columns
        ),
    )
