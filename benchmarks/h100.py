"""What a fit would cost on an H100: fit on the CPU in a GPU's shapes, and compile its calls.

Nothing runs on a GPU. See docs/devices.md for the setup.
"""

import argparse
import heapq
import time
from collections import Counter, defaultdict

import jax

from benchmarks.absent_gpu import h100, workspace_bytes
from benchmarks.meters import isolated
from benchmarks.planning import host_seconds, noted
from benchmarks.recording import N_TREES, as_on_a_gpu, make_fit, recorded
from benchmarks.traffic import module_costs
from jaxtree._grow.jax_backend.programs import COMPILER_OPTIONS
from jaxtree._predict.in_jax.walk import STEPS_PER_TURN

CORES = 8
ROWS = {"classes": 10_000_000, "regression": 10_000_000, "forest": 1_000_000}
# These run once for a table, however many trees grow on it.
PLACING = ("allocate", "store_rows", "survey", "bin_rows")
# For the estimate of a warm fit. None was measured here: 60% of the card's peak bandwidth; an
# atomic addition for each of its L2 slices at 60% of its clock; the usual costs of a launch and
# of a round trip; and a copy from pageable memory over PCIe 5.
BYTES_PER_SECOND = 2e12
ATOMICS_PER_SECOND = 1e11
LAUNCH_SECONDS = 5e-6
WAIT_SECONDS = 50e-6
TRANSFER_BYTES_PER_SECOND = 1e10


def measure(task, n_rows, n_trees):
    """The figures of a first fit and of a prediction, and the costs by kernel.

    It needs a new process. Of a forest it grows `n_trees`, and scales up to all.
    """
    with as_on_a_gpu():
        model, X, y = make_fit(task, n_rows, {"backend": "jax"})
        times = 1
        if task == "forest":
            times = N_TREES / n_trees
            model.set_params(n_estimators=n_trees)
        with recorded() as first, noted() as answers:
            model.fit(X, y)
        _, planning = host_seconds(lambda: model.fit(X, y), answers)

    seconds, by_kernel = _compile(first, times)
    total = sum(by_kernel.values(), Counter(waits=1 + (first.waits - 1) * times))
    workspace = max(costs["workspace"] for costs in by_kernel.values())
    fit = {
        "compilations": first.compilations,
        "compiling for an H100, CPU time (s)": total["seconds"],
        f"that on {CORES} cores: the longest chain (s)": longest_chain(first, seconds),
        "steps of the level loop": first.steps * times,
        "the most waits in a step": first.most_waits_in_a_step,
        **_figures(total),
        "the most that a call allocates (GB)": workspace / 1e9,
        "what the memory check allows a call (GB)": first.allowed_bytes / 1e9,
        "the host's planning, CPU time (s)": planning * times,
        "estimate: sending the table (s)": X.nbytes / TRANSFER_BYTES_PER_SECOND,
    }
    return fit, _prediction(model, X, times), by_kernel


def _figures(total):
    on_device = total["bytes"] / BYTES_PER_SECOND + total["scattered"] / ATOMICS_PER_SECOND
    overhead = total["kernels"] * LAUNCH_SECONDS + total["waits"] * WAIT_SECONDS
    return {
        "waits for the device": total["waits"],
        "calls of programs": total["calls"],
        "kernels launched": total["kernels"],
        "bytes read and written (GB)": total["bytes"] / 1e9,
        "items scattered, with padding (millions)": total["scattered"] / 1e6,
        "items sorted, with padding (millions)": total["sorted"] / 1e6,
        "sorts that are not CUB's": total["slow sorts"],
        "estimate: the time on the device, once compiled (s)": on_device + overhead,
    }


def _prediction(model, X, times):
    """Of all rows under `jit`."""
    sharding = h100()
    shapes = jax.tree.map(
        lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding),
        (model.to_jax(), X),
    )
    start = time.process_time()
    compiled = jax.jit(lambda model, rows: model.predict(rows)).lower(*shapes).compile()
    seconds = time.process_time() - start
    costs = module_costs(compiled.as_text(), turns=-(-model.max_depth // STEPS_PER_TURN))
    return {
        "compilations": 1,
        "compiling for an H100, CPU time (s)": seconds,
        **_figures(Counter({kind: times * count for kind, count in costs.items()}, calls=1)),
        "the most that a call allocates (GB)": workspace_bytes(compiled) / 1e9,
    }


def longest_chain(recording, seconds):
    """Tracing holds the GIL, and compiling does not. An unprepared program waits for all."""
    prepared = dict.fromkeys(program.key for program in recording.prepared)
    traced, cores = 0, [0] * CORES
    for key in prepared:
        tracing, compiling = seconds[key]
        traced = max(traced, cores[0]) + tracing
        heapq.heapreplace(cores, traced + compiling)
    return max(cores) + sum(sum(seconds[key]) for key in seconds.keys() - prepared.keys())


def _compile(recording, times):
    """Each program's seconds of tracing and of compiling, and the costs by kernel."""
    sharding, n_calls = h100(), Counter(program.key for program in recording.calls)
    # The compiler's start is no program's cost, and the fit has left traces that a first one lacks.
    jax.jit(abs).lower(jax.ShapeDtypeStruct((8,), "float32", sharding=sharding)).compile()
    jax.clear_caches()
    seconds, by_kernel = {}, defaultdict(Counter)
    for program in recording.programs:
        start = time.process_time()
        with jax.enable_x64(True):
            lowered = program.trace(sharding).lower()
        traced = time.process_time()
        compiled = lowered.compile(COMPILER_OPTIONS["gpu"])
        seconds[program.key] = traced - start, time.process_time() - traced
        calls, costs = n_calls[program.key], by_kernel[program.name.strip("_")]
        calls *= 1 if program.name in PLACING else times
        costs.update(programs=1, calls=calls, seconds=sum(seconds[program.key]))
        of_one_call = module_costs(compiled.as_text())
        costs.update({kind: calls * count for kind, count in of_one_call.items()})
        # A program without arguments makes what the fit keeps, and that is counted apart.
        if jax.tree.leaves(lowered.args_info):
            costs["workspace"] = max(costs["workspace"], workspace_bytes(compiled))
    return seconds, dict(by_kernel)


def _print_table(header, rows):
    def cell(value):
        if value is None or isinstance(value, str):
            return value or ""
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print("|", " | ".join(map(cell, row)), "|")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.h100", description=__doc__)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--tasks", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument(
        "--trees",
        type=int,
        default=N_TREES // 4,
        help=f"to grow of the forest's {N_TREES}; by default one of its four batches",
    )
    arguments = parser.parse_args()
    for task in arguments.tasks:
        n_rows = arguments.rows or ROWS[task]
        fit, prediction, by_kernel = isolated(measure, task, n_rows, arguments.trees)
        print(f"### {task}, {n_rows:,} rows\n")
        rows = [(name, value, prediction.get(name)) for name, value in fit.items()]
        _print_table(["", "fit", "prediction"], rows)
        rows = [
            (name, *map(own.get, ("programs", "seconds", "calls", "kernels")), own["bytes"] / 1e9)
            for name, own in by_kernel.items()
        ]
        _print_table(["kernel", "programs", "compiling (s)", "calls", "launches", "GB"], rows)


if __name__ == "__main__":
    main()
