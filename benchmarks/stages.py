"""Where a warm fit spends its time, by stage of the level loop."""

import cProfile
import pstats
from pathlib import Path

from benchmarks.learners import LEARNERS

# No function here calls another, so their times add up.
STAGES = {
    "keys and bins": ["begin"],
    "histograms": ["count_histograms"],
    "edges and bounds": ["score_edges"],
    "open bins": ["search_open_bins"],
    "small nodes": ["scan_nodes"],
    "categories": ["search_categories"],
    "partition and children": ["split_nodes", "copy_out"],
    "numbering the tree": ["finish"],
}


def profile(case, quick):
    """A Markdown table. The fit has one thread, since cProfile follows no other."""
    import jax

    # Otherwise a kernel's time would fall to whichever stage first reads its result.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    table = case.load(quick)
    learner = LEARNERS[case.learners[0]](table.regression, case.settings | {"n_jobs": 1})
    learner.fit(table.X, table.y, table.weights)
    with cProfile.Profile() as profiler:
        learner.fit(table.X, table.y, table.weights)
    stats = pstats.Stats(profiler)

    def cumulative(names):
        return sum(
            entry[3]
            for (file, _, name), entry in stats.stats.items()
            if name in names and Path(file).parent.name == "_grow"
        )

    seconds = {stage: cumulative(names) for stage, names in STAGES.items()}
    seconds |= {"the rest": stats.total_tt - sum(seconds.values()), "all": stats.total_tt}
    lines = [f"| {name} | {s:.3f} | {s / stats.total_tt:.0%} |" for name, s in seconds.items()]
    return "\n".join(["| stage | seconds | share |", "| --- | --: | --: |", *lines])
