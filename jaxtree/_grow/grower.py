"""Growing trees on a table: whole on the back end where it can, and else level by level."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import Int

from jaxtree._data.dataset import Dataset
from jaxtree._grow.levels.loop import SplitFilter, TreeGrower, policy_for
from jaxtree._grow.placement import open_table
from jaxtree._grow.policies.thresholds import cart_thresholds
from jaxtree._grow.shared.assembly import assemble
from jaxtree._grow.shared.backend import BinnedTable, GrowsTrees
from jaxtree._grow.shared.draws import root_paths
from jaxtree._grow.shared.grown import Grown
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._grow.shared.progress import Report, progress_bar
from jaxtree._kernels.devices import DeviceChoice
from jaxtree._tree import Tree
from jaxtree._typing import Host


def grow(
    data: Dataset,
    options: Options,
    *,
    backend: str = "auto",
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    gate: SplitFilter | None = None,
) -> Tree:
    """Grow the exact tree. `gate` can refuse splits as they come."""
    rules, roots = policy_for(options).cut_rules(options), [Root()]
    with open_table(data, options, rules, roots, backend, device, n_jobs, verbose) as table:
        return grow_roots(table, roots, verbose, gate)[0]


def grow_together(
    data: Dataset,
    options: Options,
    row_sets: Sequence[Int[Host, "_"] | None],
    *,
    backend: str = "auto",
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[Tree]:
    """Bin once, and grow a tree on each set of rows. None is all; a repeated row weighs more."""
    roots = [root_of(data, rows) for rows in row_sets]
    rules = policy_for(options).cut_rules(options)
    with open_table(data, options, rules, roots, backend, device, n_jobs, verbose) as table:
        return grow_roots(table, roots, verbose)


def grow_roots(
    table: BinnedTable, roots: Sequence[Root], verbose: bool, gate: SplitFilter | None = None
) -> list[Tree]:
    """Each root's tree, numbered depth-first."""
    with progress_bar(verbose) as report:
        return [assembled() for assembled in grow_unassembled(table, roots, report, gate)]


def grow_unassembled(
    table: BinnedTable,
    roots: Sequence[Root],
    report: Report | None = None,
    gate: SplitFilter | None = None,
) -> list[Callable[[], Tree]]:
    """For each root, what makes its tree once it has grown. Any thread may call that."""
    problem = table.problem
    if gate is None and _is_plain_cart(problem) and isinstance(table, GrowsTrees):
        return [
            partial(_assemble, problem, it) for it in _grow_whole(table, problem, roots, report)
        ]
    trees: dict[int, Tree] = {}
    # The level loop has one problem for all its roots.
    for pooled in dict.fromkeys(root.min_samples_category for root in roots):
        alike = [at for at, root in enumerate(roots) if root.min_samples_category == pooled]
        options = replace(problem.options, min_samples_category=pooled) if pooled else None
        own = replace(problem, options=options) if options else problem
        grower = TreeGrower(table, own, [roots[at] for at in alike], gate)
        trees.update(zip(alike, grower.grow(report).trees(), strict=True))
    return [partial(trees.__getitem__, at) for at in range(len(roots))]


def root_of(data: Dataset, rows: Int[Host, "listed"] | None) -> Root:
    if rows is None:
        return Root()
    if (rows[1:] > rows[:-1]).all():
        times = None
    else:
        times = np.bincount(rows).astype(np.float64)
        rows = np.flatnonzero(times)
    if data.weight is not None:
        rows = rows[np.asarray(data.weight)[rows] > 0]
    return Root(rows, None if times is None or times.max() == 1 else times[rows])


def _is_plain_cart(problem: Problem) -> bool:
    """Whether splits are binary, and each node's split follows from its own rows' best score."""
    options = problem.options
    is_multiway = options.multiway and problem.data.schema.categorical.any()
    has_other_rule = options.by_ratio or options.min_gain is not None
    return not (is_multiway or has_other_rule or options.max_leaf_nodes is not None)


def _grow_whole(
    table: GrowsTrees, problem: Problem, roots: Sequence[Root], report: Report | None
) -> list[Grown]:
    n_entries = int(problem.sizes(roots).sum())
    paths = root_paths(roots, problem.options.seed)
    count_settled = report and (lambda n_settled, level: report(n_settled / n_entries, level))
    return table.grow_trees(roots, paths, count_settled)


def _assemble(problem: Problem, grown: Grown) -> Tree:
    thresholds = cart_thresholds(problem.options, grown.splits.low, grown.splits.high)
    return assemble(problem, grown, thresholds)
