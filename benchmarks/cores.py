"""How a fit uses cores: measured on those at hand, and projected to more."""

import heapq
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.learners import LEARNERS
from benchmarks.meters import best

PROJECTED_THREADS = (8, 16)
SAMPLES_PER_SECOND = 250
SAMPLED_SECONDS = 6


def threads(name, table, settings):
    def fit_on(n_jobs):
        learner = LEARNERS[name](table.regression, settings | {"n_jobs": n_jobs})
        return partial(learner.fit, table.X, table.y, table.weights)

    fit_on(2)()
    one, two = best(fit_on(1)), best(fit_on(2))
    figures = {"1 thread (s)": one, "2 threads (s)": two, "gain": one / two}
    figures["GIL held"] = _gil_share(fit_on(1))
    for count in PROJECTED_THREADS:
        serial, steps = _time_tasks(fit_on(count))
        batches = [tasks for step in steps for tasks in step]
        parallel = sum(_makespan(tasks, count) for tasks in batches)
        figures[f"projected gain on {count}"] = one / (serial + parallel)
    # The last steps of a tree have too little work to share out.
    long_steps = [step for step in steps if sum(map(sum, step)) > one / 100]
    shares = [max(map(max, step)) / sum(map(sum, step)) for step in long_steps]
    return figures | {"largest task's share of its step": max(shares)}


def _gil_share(fit):
    """What `py-spy record --gil` samples, as a share of all that it samples of the same fits."""
    py_spy = [Path(sys.executable).with_name("py-spy"), "record", "--nonblocking", "--format=raw"]
    py_spy += [f"--rate={SAMPLES_PER_SECOND}", f"--pid={os.getpid()}"]
    with tempfile.TemporaryDirectory() as folder:
        files = {"--gil": Path(folder, "held"), "--idle": Path(folder, "all")}
        spies = [
            subprocess.Popen([*py_spy, flag, "-o", file], stdout=subprocess.DEVNULL)
            for flag, file in files.items()
        ]
        time.sleep(1)
        stop = time.perf_counter() + SAMPLED_SECONDS
        while time.perf_counter() < stop:
            fit()
        for spy in spies:
            spy.send_signal(signal.SIGINT)
            spy.wait()
        held, sampled = (_samples_of_fits(file) for file in files.values())
    return held / sampled


def _samples_of_fits(file):
    stacks = (line.rsplit(" ", 1) for line in file.read_text().splitlines())
    return sum(int(count) for stack, count in stacks if "jaxtree" in stack)


def _time_tasks(fit):
    """Fit with the tasks cut as for all threads, but run in turn.

    Returns the seconds outside any task, and each task's seconds by step and batch.
    """
    from jaxtree._grow.cpu_backend.steps import CpuBackend
    from jaxtree._grow.cpu_backend.workers import Workers

    # Binning comes before the first step of the back end.
    steps = [[]]

    def in_turn(workers, task, items):
        results = []
        steps[-1].append(
            [_cpu_time(lambda item=item: results.append(task(0, item))) for item in items]
        )
        return results

    find_cuts = CpuBackend.find_cuts

    def new_step(*arguments):
        steps.append([])
        return find_cuts(*arguments)

    with patch.object(Workers, "map", in_turn), patch.object(CpuBackend, "find_cuts", new_step):
        seconds = _cpu_time(fit)
    return seconds - sum(sum(tasks) for step in steps for tasks in step), steps


def _cpu_time(work):
    start = time.thread_time()
    work()
    return time.thread_time() - start


def _makespan(tasks, n_threads):
    """When the last thread finishes, if each takes the next task as it gets free."""
    free_at = [0.0] * n_threads
    for seconds in tasks:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)
