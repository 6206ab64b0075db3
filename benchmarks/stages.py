"""Where a warm fit spends its time, by stage of the level loop."""

import cProfile
import pstats
from pathlib import Path

from benchmarks.learners import LEARNERS

# No function here calls another, so their times add up.
STAGES = {
    "bins": ["make_bins", "read_codes"],
    "histograms": ["count_histograms"],
    "edges and bounds": ["find_open_pairs"],
    "open bins": ["search_open_bins"],
    "sorted nodes": ["search_sorted", "search_sparse"],
    "categories": ["_category_candidates"],
    "partition and children": ["split_nodes", "gather"],
    "numbering the tree": ["trees"],
}


def profile(case, quick):
    """A Markdown table. The fit has one thread, since cProfile follows no other."""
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
            if name in names and "_grow" in Path(file).parts and Path(file).stem != "builder"
        )

    seconds = {stage: cumulative(names) for stage, names in STAGES.items()}
    seconds |= {"the rest": stats.total_tt - sum(seconds.values()), "all": stats.total_tt}
    lines = [f"| {name} | {s:.3f} | {s / stats.total_tt:.0%} |" for name, s in seconds.items()]
    return "\n".join(["| stage | seconds | share |", "| --- | --: | --: |", *lines])
