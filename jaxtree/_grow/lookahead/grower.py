"""The stages of a lookahead fit: grow greedily, sample, search, polish and replay."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from tqdm import tqdm

from jaxtree._data.dataset import Dataset
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.grower import grow_roots, root_of
from jaxtree._grow.levels.loop import TreeGrower
from jaxtree._grow.levels.search import find_candidates
from jaxtree._grow.lookahead.goal import Goal
from jaxtree._grow.lookahead.growth import SampleTable
from jaxtree._grow.lookahead.idle import without_idle_splits
from jaxtree._grow.lookahead.outline import outline_of_sketch, outline_of_tree
from jaxtree._grow.lookahead.polish import Polisher
from jaxtree._grow.lookahead.replay import replay
from jaxtree._grow.lookahead.sample import draw_sample, sampled_root
from jaxtree._grow.lookahead.search import Search
from jaxtree._grow.placement import cpu_takes_over, open_table
from jaxtree._grow.shared.backend import BinnedTable
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Root
from jaxtree._kernels.devices import DeviceChoice
from jaxtree._kernels.native import is_built
from jaxtree._tree import Tree
from jaxtree._typing import Host

# The search looks at no more columns than this, or than it has candidates.
MOST_COLUMNS = 64
# Rows that rank the columns of a wider table.
RANKING_ROWS = 1 << 12


class Rivals(NamedTuple):
    """Two trees on the same rows, under the same limits."""

    greedy: Tree
    searched: Tree


@cpu_takes_over
def grow_rivals(
    data: Dataset,
    options: Options,
    goal: Goal,
    row_sets: Sequence[Int[Host, "_"] | None],
    *,
    backend: str = "auto",
    device: DeviceChoice = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[Rivals]:
    """For each set of rows, as `grow_together` takes them."""
    roots = [root_of(data, rows) for rows in row_sets]
    rivals: list[Rivals] = []
    # A sample's many small growths would repay no device.
    on_host = "native" if is_built() else backend
    opener = partial(open_table, rules=CutRules(), backend=on_host, device="cpu", n_jobs=n_jobs)
    layout = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}]"
    with open_table(data, options, CutRules(), roots, backend, device, n_jobs, verbose) as table:
        greedy_trees = grow_roots(table, roots, verbose)
        with tqdm(
            total=len(roots), desc="Searching", bar_format=layout, disable=not verbose
        ) as bar:

            def report(share: float) -> None:
                bar.update(max(len(rivals) + share - bar.n, 0))

            for root, greedy in zip(roots, greedy_trees, strict=True):
                searched = _search(table, root, greedy, goal, opener, report)
                both = _without_strays(table, root, greedy), searched
                rivals.append(Rivals(*(without_idle_splits(tree, goal) for tree in both)))
                report(0)
    return rivals


def _search(
    table: BinnedTable,
    root: Root,
    greedy: Tree,
    goal: Goal,
    opener: Callable[..., AbstractContextManager[BinnedTable]],
    report: Callable[[float], None],
) -> Tree:
    if greedy.node_count == 1:
        return greedy
    sample = draw_sample(table.problem, root, _columns(table, root, greedy, goal), goal.seed)
    if not len(sample.columns):
        return _without_strays(table, root, greedy)
    with opener(sample.binned, sample.options, roots=[Root()]) as binned:
        sample_table = SampleTable(sample, binned, goal)
        sketch = Search(sample_table, goal).run(report)
    polished = Polisher(sample, sample_table.loss, sketch).run()
    return replay(table, root, outline_of_sketch(polished, sample, table.problem.data.schema))


def _without_strays(table: BinnedTable, root: Root, greedy: Tree) -> Tree:
    """The greedy tree, under the rule that the search follows."""
    assert greedy._saw_missing is not None
    if not (greedy._saw_missing & np.isfinite(greedy.threshold)).any():
        return greedy
    return replay(table, root, outline_of_tree(greedy))


def _columns(table: BinnedTable, root: Root, greedy: Tree, goal: Goal) -> Int[Host, "searched"]:
    """Of a wide table: those that the greedy tree uses first, and then the best at the root."""
    problem, count = table.problem, max(MOST_COLUMNS, goal.n_candidates)
    if len(problem.data.schema.columns) <= count:
        return np.arange(len(problem.data.schema.columns))
    unlimited = replace(problem.options, min_samples_leaf=1, min_samples_split=2)
    few = sampled_root(problem, root, RANKING_ROWS, goal.seed)
    grower = TreeGrower(table, replace(problem, options=unlimited), [few])
    node, policy = grower.roots._replace(siblings=None), grower.policy
    found = find_candidates(grower.backend, policy, node, policy.query(node), every_column=True)[0]
    used = greedy.feature[np.concatenate(greedy._levels)]
    ranked = np.append(used[used >= 0], found.column[np.lexsort((found.column, -found.score))])
    first_mention = np.sort(np.unique(ranked, return_index=True)[1])
    return np.sort(ranked[first_mention[:count]])
