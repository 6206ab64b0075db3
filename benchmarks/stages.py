"""Where a warm fit spends its time, by the native core's own clocks."""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from benchmarks.learners import LEARNERS
from benchmarks.meters import once


def profile(case, quick):
    """A Markdown table, of a fit on one thread."""
    from jaxtree._grow import placement
    from jaxtree._grow.native_backend import table as native_table

    seconds, tune, open_table = {}, native_table.tune, placement.open_native_table

    @contextmanager
    def open_timed(*arguments):
        with open_table(*arguments) as opened:
            yield opened
            for stage, own in opened.native.profile()["seconds"].items():
                seconds[stage] = seconds.get(stage, 0) + own

    table = case.load(quick)
    learner = LEARNERS[case.learners[0]](table.regression, case.settings | {"n_jobs": 1})
    fit = partial(learner.fit, table.X, table.y, table.weights)
    fit()
    with (
        patch.object(placement, "open_native_table", open_timed),
        patch.object(native_table, "tune", lambda *given: tune(*given)._replace(is_timed=True)),
    ):
        total = once(fit)
    seconds |= {"the rest": total - sum(seconds.values()), "all": total}
    lines = [f"| {name} | {s:.3f} | {s / total:.0%} |" for name, s in seconds.items()]
    return "\n".join(["| stage | seconds | share |", "| --- | --: | --: |", *lines])
