"""One shard's part in a growth: its copy of the entries, and what its kernels need to know."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float64, Int, Int8, Int32

from jaxtree._grow.criteria.constraints import CutRules, SplitConstraints
from jaxtree._grow.criteria.formulas import Criterion
from jaxtree._grow.criteria.scales import FixedPointScale, coarse_scale
from jaxtree._grow.jax_backend.capacities import Capacities, TileShape, with_row_count
from jaxtree._grow.jax_backend.entries import Entries, Targets
from jaxtree._grow.jax_backend.programs import Call, call
from jaxtree._grow.jax_backend.shard import Shard
from jaxtree._grow.jax_backend.tiles import NO_RUNS, padded_work
from jaxtree._grow.shared.backend import Query
from jaxtree._grow.shared.problem import Problem, Root
from jaxtree._grow.shared.records import pad
from jaxtree._typing import Host

# Tiles of short runs are more programs, which must save this factor in padded work.
SHORT_RUNS_GAIN = 2


class Scoring(NamedTuple):
    """The static arguments of the kernels that score cuts."""

    criterion: Criterion
    rules: CutRules
    has_missing: bool


class NodeFacts(NamedTuple):
    """What scoring a cut needs to know of its node."""

    total: Int[Any, "stats nodes"]
    scale: FixedPointScale
    limits: SplitConstraints
    tie_scale: Float64[Any, "nodes"]


class Workspace(NamedTuple):
    """What the search by histograms reuses from call to call."""

    # The entries that lie in open bins.
    hits: Entries
    # Zeros, between the pages that are counted in it.
    counts: Int[Array, "copies slots searched bins stats"]
    # Stands for the parents of a page that has none. None where columns are drawn.
    blank_page: Int[Array, "slots stats numeric bins"] | None


@dataclass(eq=False)
class ShardGrowth:
    """Until it is started, shapes stand for its arrays."""

    shard: Shard
    problem: Problem
    n_roots: int
    capacities: Capacities
    targets: Targets
    entries: Entries
    workspace: Workspace | None

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.problem.criterion, self.problem.rules, self.shard.has_missing)

    def run(self, planned: Call) -> Any:
        return self.shard.programs.run(planned)

    def directions(self, column: Int[Host, "..."]) -> Int8[Host, "..."] | None:
        """The monotonic constraints of the shard's columns, if there are any."""
        problem = self.problem
        return problem.directions[self.shard.span][column] if problem.rules.monotonic else None

    def exact(self, column: Int[Host, "..."]) -> Bool[Host, "..."] | None:
        """Which of the shard's columns need no gap at a cut, if others do."""
        problem = self.problem
        if not problem.options.exact_columns:
            return None
        return problem.min_gaps[self.shard.span][column] == 0

    def no_draws(self) -> Int32[Host, "searched 0"] | None:
        """The drawn columns of no nodes, to compile for."""
        assert self.workspace is not None
        is_drawn = self.workspace.blank_page is None
        return np.zeros((self.workspace.counts.shape[2], 0), np.int32) if is_drawn else None

    def shape_for(self, length: Int[Host, "runs"]) -> TileShape:
        """The tiles for one pass over these runs."""
        long, short = self.capacities.long_runs, self.capacities.short_runs
        if len(length) <= long.runs:
            return long
        gains = padded_work(long, length) > SHORT_RUNS_GAIN * padded_work(short, length)
        return short if gains else long

    def start(self, targets: Targets, roots: Sequence[Root]) -> None:
        self.targets = targets
        every_row, self.workspace = self.run(self.starting_call())
        listed = _listed_entries(self.problem, roots, self.entries)
        self.entries = every_row if listed is None else jax.device_put(listed, self.shard.device)

    def starting_call(self) -> Call:
        leaves, structure = jax.tree.flatten((self.entries, self.workspace))
        return call(
            start_entries, structure=structure, types=tuple((x.shape, x.dtype) for x in leaves)
        )


def plan_growth(
    shard: Shard,
    problem: Problem,
    n_roots: int,
    capacities: Capacities,
    room: int,
    has_factors: bool,
) -> ShardGrowth:
    """`room` is the length of the entries."""
    shape: Any = jax.ShapeDtypeStruct
    layout, rows = problem.layout, shard.cells.keys.shape[0]
    weight = shape((rows,), np.float64) if problem.reads_weights else None
    targets = Targets(shape((rows, layout.n_outputs), _target_type(problem)), weight)
    entries = Entries(shape((room,), np.int32), shape((room,), np.float64) if has_factors else None)
    workspace = None
    if shard.is_binned and capacities.n_bins:
        slots, width = capacities.slots, with_row_count(layout).width
        grid = min(len(shard.numeric), capacities.columns), capacities.n_bins
        counts = shape((capacities.tuning.histogram_copies, slots, *grid, width), layout.dtype)
        page = None if problem.options.max_features else shape((slots, width, *grid), layout.dtype)
        workspace = Workspace(entries, counts, page)
    return ShardGrowth(shard, problem, n_roots, capacities, targets, entries, workspace)


def host_targets(problem: Problem, rows: int) -> Targets:
    """Scaled here, where subnormal floats count, and padded to so many rows."""
    data = problem.data
    y: Any = np.zeros((rows, data.y.shape[1]), _target_type(problem))
    if problem.layout.n_classes:
        y[: len(data.y)] = data.y
    else:
        np.multiply(data.y, 2.0**problem.y_shift, out=y[: len(data.y)])
    weight: Any = None
    if problem.reads_weights and data.weight is not None:
        weight = pad(np.ldexp(data.weight, problem.weight_shift), rows)
    return Targets(y, weight)


def facts_of(query: Query) -> NodeFacts:
    return NodeFacts(query.total, query.scale, query.limits, query.tie_scale)


def no_facts(criterion: Criterion) -> NodeFacts:
    """Of no nodes, to compile for."""
    layout, none = criterion.layout, np.zeros(0)
    limits = SplitConstraints(NO_RUNS, none, none, none, none)
    return NodeFacts(
        np.zeros((layout.width, 0), layout.dtype), coarse_scale(criterion, 0), limits, none
    )


@partial(jax.jit, static_argnames=("structure", "types"))
def start_entries(*, structure: Any, types: Any) -> tuple[Entries, Workspace | None]:
    """Every row in order, and zeros."""
    entries, workspace = structure.unflatten([jnp.zeros(*one) for one in types])
    factor = None if entries.factor is None else entries.factor + 1
    return Entries(jnp.arange(len(entries.row), dtype=jnp.int32), factor), workspace


def _target_type(problem: Problem) -> type:
    n_classes = problem.layout.n_classes
    return np.float64 if not n_classes else np.uint8 if n_classes <= 256 else np.int32


def _listed_entries(problem: Problem, roots: Sequence[Root], shapes: Entries) -> Any:
    """None if they are just the table's rows."""
    weight, room = problem.data.weight, shapes.row.shape[0]
    if len(roots) == 1 and roots[0].rows is None and problem.n_rows == len(problem.data.y):
        return None
    weighty = np.arange(problem.n_rows) if weight is None else np.flatnonzero(weight)
    rows = [weighty if root.rows is None else root.rows for root in roots]
    row: Int32[Any, "room"] = pad(np.concatenate(rows, dtype=np.int32), room)
    if shapes.factor is None:
        return Entries(row, None)
    factors = [
        np.ones(len(own)) if root.factor is None else root.factor
        for root, own in zip(roots, rows, strict=True)
    ]
    factor: Float64[Any, "room"] = pad(np.concatenate(factors), room)
    return Entries(row, factor)
