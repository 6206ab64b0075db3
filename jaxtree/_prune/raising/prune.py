"""Setting the loop of subtree raising up, and giving it room as it needs it."""

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._grow.cpu_backend.workers import wants_compiled
from jaxtree._kernels.loops import numba_is_available
from jaxtree._prune.host_table import row_weights, weighed_rows
from jaxtree._prune.pessimistic import Confidence
from jaxtree._prune.raising import tasks
from jaxtree._prune.raising.draft import Draft, draft_of, finish, widened
from jaxtree._prune.raising.flow import Parts, empty_branches
from jaxtree._prune.raising.rows import rows_of
from jaxtree._prune.raising.tasks import N_NODES, N_TASKS, Stack
from jaxtree._tree import Tree

# Where the splits hold no more rows than this in all, plain Python is done in about the time that
# loading Numba takes.
PYTHON_ROWS = 20_000


def prune_with_raising(tree: Tree, data: Dataset, confidence: float) -> Tree:
    """Pessimistic pruning in which a node's heaviest child may also take the node's place.

    `data` is what the tree was grown on.
    """
    if tree.node_count == 1:
        return tree
    tested = np.flatnonzero(np.bincount(tree.feature[~tree._is_leaf]))
    rows, n_rows = rows_of(data, tested), len(data.y)
    n_codes = max(data.schema.n_categories[tested].max(), 2)
    branches = empty_branches(n_codes, n_rows, tree.value.shape[-1])
    draft = draft_of(tree, tree.node_count + tree.node_count // 8 + 2 * len(branches.child))
    weighed = weighed_rows(data).astype(np.int32)
    parts = Parts(widened(weighed, 3 * n_rows), widened(row_weights(data)[weighed], 3 * n_rows))
    stack, limit = _first_task(tree, len(weighed)), Confidence.of(confidence)

    run_tasks = tasks.run_tasks if _compiles(tree) else tasks.run_tasks.python
    while stack.counts[N_TASKS]:
        if tasks.lacks_parts(rows, parts, stack):
            parts = Parts(*(widened(array, 2 * len(array)) for array in parts))
        if tasks.lacks_nodes(draft, branches, stack):
            draft = Draft(*(widened(array, 2 * len(array)) for array in draft))
        run_tasks(rows, draft, parts, branches, stack, limit)
    return finish(draft, stack.counts[N_NODES], tree)


def _compiles(tree: Tree) -> bool:
    """For a large tree, or once this process grows its trees with compiled loops."""
    is_large = tree.n_node_samples[~tree._is_leaf].sum() > PYTHON_ROWS
    return (is_large or wants_compiled(0)) and numba_is_available()


def _first_task(tree: Tree, n_parts: int) -> Stack:
    # No split has two tasks at once, and pruning makes no new split.
    room = tree.node_count - tree.n_leaves
    stack = Stack(
        tasks=np.zeros((room, tasks.TOP + 1), np.int64),
        share=np.zeros(room),
        counts=np.array([1, tree.node_count], np.int64),
        trial_charge=np.zeros(1),
    )
    stack.tasks[0, [tasks.KIND, tasks.END, tasks.TOP]] = tasks.SETTLE, n_parts, n_parts
    return stack
