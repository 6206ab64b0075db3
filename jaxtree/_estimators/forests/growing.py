"""Growing a forest's trees: here, or in the workers of joblib's active back end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from scipy import sparse
from tqdm import tqdm

from jaxtree._data.dataset import Dataset
from jaxtree._data.host_table import weighed_rows
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.sparse import SparseMatrix
from jaxtree._estimators.fitting.plan import at_safe_scale
from jaxtree._estimators.forests.memory import check_room
from jaxtree._estimators.forests.pooling import Pooling
from jaxtree._estimators.forests.sampling import root_of
from jaxtree._forest.packing import PackedTree, pack
from jaxtree._forest.samples import Sampling
from jaxtree._grow.forest import grow_forest
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Root
from jaxtree._predict.placement import Placement
from jaxtree._prune import scale
from jaxtree._prune.cost_complexity import prune_cost_complexity
from jaxtree._tree import Tree

# Each task bins the table. More of them even out slow workers, and move the progress bar.
TASKS_PER_WORKER = 2


@dataclass(frozen=True)
class ForestPlan:
    """All that the trees of one fit need, read and checked."""

    data: Dataset
    options: Options
    sampling: Sampling
    # Whether each tree chooses its own `min_samples_category`.
    pools_each: bool
    ccp_alpha: float
    placement: Placement
    verbose: bool


def grow_trees(plan: ForestPlan, seeds: Sequence[int]) -> list[PackedTree]:
    """A tree for each seed. They are the same wherever they grow."""
    trees: list[PackedTree] = []
    # The delay lets the engine first say where it fits.
    style: Any = {"desc": "Growing", "unit": "tree", "delay": 1e-9, "mininterval": 0}
    with tqdm(total=len(seeds), disable=not plan.verbose, **style) as bar:

        def keep(batch: list[PackedTree]) -> None:
            trees.extend(batch)
            check_room(batch, len(trees), len(seeds))
            bar.update(len(batch))

        n_workers = _count_workers(plan.placement)
        # One tree here tells whether there is room for the rest.
        n_here = len(seeds) if n_workers < 2 else 1
        _grow_here(plan, seeds[:n_here], keep)
        if rest := seeds[n_here:]:
            _grow_in_workers(plan, rest, n_workers, keep)
    return trees


def _count_workers(placement: Placement) -> int:
    """0 unless the user has made a back end of processes or machines the active one."""
    backend, _ = get_active_backend(prefer="threads")
    # A `jax.Device` belongs to this process.
    if getattr(backend, "uses_threads", False) or not isinstance(placement["device"], str | None):
        return 0
    return joblib.effective_n_jobs(placement["n_jobs"])


def _grow_here(
    plan: ForestPlan, seeds: Sequence[int], keep: Callable[[list[PackedTree]], None]
) -> None:
    data, options, shift = at_safe_scale(plan.data, plan.options)

    def finish(tree: Tree) -> PackedTree:
        tree = scale.shift_tree(tree, -shift)
        if plan.ccp_alpha > 0:
            tree = prune_cost_complexity(tree, plan.ccp_alpha, "impurity")
        return pack(tree, is_constrained=options.monotonic is not None)

    grow_forest(
        data,
        options,
        seeds,
        _roots_by_seed(plan),
        finish,
        keep,
        verbose=plan.verbose,
        **plan.placement,
    )


def _roots_by_seed(plan: ForestPlan) -> Callable[[int], Root]:
    draw = partial(root_of, plan.data, plan.sampling, plan.options.fractional_factors)
    if not plan.pools_each:
        return draw
    pooling = Pooling(plan.data)
    of_all = pooling.rows_needed(weighed_rows(plan.data)) if plan.sampling.n_draws is None else None

    def draw_and_pool(seed: int) -> Root:
        root = draw(seed)
        needed = of_all if root.rows is None else pooling.rows_needed(root.rows)
        return root._replace(min_samples_category=needed)

    return draw_and_pool


def _grow_in_workers(
    plan: ForestPlan, seeds: Sequence[int], n_workers: int, keep: Callable[[list[PackedTree]], None]
) -> None:
    # Only an array that is an argument of its own is sent once to a worker, or mapped from a file.
    data, matrix = plan.data, to_host(plan.data.matrix)
    table = matrix.scipy if isinstance(matrix, SparseMatrix) else matrix
    arrays = table, data.y, data.weight, plan.sampling.odds
    rest = replace(
        plan,
        data=replace(data, matrix=None, y=data.y[:0].copy(), weight=None),
        sampling=replace(plan.sampling, odds=None),
        placement=plan.placement | {"n_jobs": 1},
        verbose=False,
    )
    n_tasks = min(TASKS_PER_WORKER * n_workers, len(seeds))
    ends = (len(seeds) * task // n_tasks for task in range(n_tasks + 1))
    tasks = (joblib.delayed(_task)(rest, seeds[a:b], *arrays) for a, b in pairwise(ends))
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    for batch in joblib.Parallel(n_workers, batch_size=1, return_as=return_as)(tasks):
        keep(batch)


def _task(
    plan: ForestPlan, seeds: Sequence[int], table: Any, y: Any, weight: Any, odds: Any
) -> list[PackedTree]:
    matrix = SparseMatrix.from_scipy(table, narrow=False) if sparse.issparse(table) else table
    data = replace(plan.data, matrix=matrix, y=y, weight=weight)
    trees: list[PackedTree] = []
    _grow_here(
        replace(plan, data=data, sampling=replace(plan.sampling, odds=odds)), seeds, trees.extend
    )
    return trees
