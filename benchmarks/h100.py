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
from benchmarks.recording import DEPTH, as_on_a_gpu, make_fit, recorded, variations
from benchmarks.traffic import module_costs
from jaxtree._grow.jax_backend.programs import COMPILER_OPTIONS

CORES = 8
# For the estimate of a warm fit. None was measured here: 60% of the card's peak bandwidth; an
# atomic addition for each of its L2 slices at 60% of its clock; the usual costs of a launch and
# of a round trip; and a copy from pageable memory over PCIe 5.
BYTES_PER_SECOND = 2e12
ATOMICS_PER_SECOND = 1e11
LAUNCH_SECONDS = 5e-6
WAIT_SECONDS = 50e-6
TRANSFER_BYTES_PER_SECOND = 1e10


def measure(task, n_rows):
    """The figures of a first fit, and its costs by kernel. It needs a new process."""
    with as_on_a_gpu():
        model, X, y = make_fit(task, n_rows, {"backend": "jax"})
        with recorded() as first:
            model.fit(X, y)
        figures = {"compilations in a first fit": first.compilations}
        figures |= _later_fits(model, X, y)

    seconds, by_kernel = _compile(first)
    total = sum(by_kernel.values(), Counter())
    on_device = total["bytes"] / BYTES_PER_SECOND + total["scattered"] / ATOMICS_PER_SECOND
    workspace = max(costs["workspace"] for costs in by_kernel.values())
    overhead = total["kernels"] * LAUNCH_SECONDS + first.waits * WAIT_SECONDS
    return figures | {
        "compiling for an H100, CPU time (s)": total["seconds"],
        f"that on {CORES} cores: the longest chain (s)": longest_chain(first, seconds),
        "waits for the device": first.waits,
        "the most waits in a step of the level loop": first.most_waits_in_a_step,
        "calls of programs": len(first.calls),
        "kernels launched": total["kernels"],
        "bytes read and written (GB)": total["bytes"] / 1e9,
        "items scattered, with padding (millions)": total["scattered"] / 1e6,
        "items sorted, with padding (millions)": total["sorted"] / 1e6,
        "sorts that are not CUB's": total["slow sorts"],
        "the most that a call allocates (GB)": workspace / 1e9,
        "what the memory check allows a call (GB)": first.allowed_bytes / 1e9 or None,
        "estimate: a warm fit's time on the device (s)": on_device + overhead,
        "estimate: sending the table (s)": X.nbytes / TRANSFER_BYTES_PER_SECOND,
    }, by_kernel


def longest_chain(recording, seconds):
    """Tracing holds the GIL, and compiling does not. An unprepared program waits for all."""
    prepared = dict.fromkeys(program.key for program in recording.prepared)
    traced, cores = 0, [0] * CORES
    for key in prepared:
        tracing, compiling = seconds[key]
        traced = max(traced, cores[0]) + tracing
        heapq.heapreplace(cores, traced + compiling)
    return max(cores) + sum(sum(seconds[key]) for key in seconds.keys() - prepared.keys())


def _later_fits(model, X, y):
    figures, seconds = {}, {}
    for change, fit in variations(model, X, y).items():
        start = time.thread_time()
        with recorded() as again:
            fit()
        seconds[change] = time.thread_time() - start
        figures[f"new compilations for {change}"] = again.compilations
    # A limit of five rows leaves the tree all but the same, and saves a fit.
    return figures | {"the host's own CPU time in a warm fit (s)": seconds["another limit"]}


def _compile(recording):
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
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--tasks", nargs="+", choices=["classes", "regression"])
    arguments = parser.parse_args()
    for task in arguments.tasks or ["classes", "regression"]:
        figures, by_kernel = isolated(measure, task, arguments.rows)
        print(f"### {task}, {arguments.rows:,} × 32, depth {DEPTH}\n")
        _print_table(["", task], figures.items())
        rows = [
            (name, *map(own.get, ("programs", "seconds", "calls", "kernels")), own["bytes"] / 1e9)
            for name, own in by_kernel.items()
        ]
        _print_table(["kernel", "programs", "compiling (s)", "calls", "launches", "GB"], rows)


if __name__ == "__main__":
    main()
