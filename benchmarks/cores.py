"""How a fit uses two cores, beside a loop that shares nothing."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks.learners import LEARNERS
from benchmarks.meters import once

ROUNDS = 7
# Hashing releases the GIL, and a block this small stays in a core's own cache.
BLOCK = bytes(1 << 18)
BLOCKS = 800


def threads(name, table, settings):
    """Medians over rounds, each of which times the fit and the loop on one thread and on two."""

    def fit_on(n_jobs):
        learner = LEARNERS[name](table.regression, settings | {"n_jobs": n_jobs})
        return partial(learner.fit, table.X, table.y, table.weights)

    fit_on(2)()
    rounds = []
    for _ in range(ROUNDS):
        one, (two, idle) = once(fit_on(1)), _time_and_idle(fit_on(2))
        loop_gain = once(partial(_hash_on, 1)) / once(partial(_hash_on, 2))
        rounds.append(
            {
                "1 thread (s)": one,
                "2 threads (s)": two,
                "gain": one / two,
                "loop's gain": loop_gain,
                "gain ÷ loop's": one / two / loop_gain,
                "serial share": idle / one,
            }
        )
    return {figure: median(each[figure] for each in rounds) for figure in rounds[0]}


def _time_and_idle(fit):
    """The core's threads sleep when they have no work, so what two cannot share leaves one idle."""
    busy = time.process_time()
    seconds = once(fit)
    return seconds, 2 * seconds - (time.process_time() - busy)


def _hash_on(n_threads):
    def work(_):
        for _ in range(BLOCKS // n_threads):
            hashlib.blake2b(BLOCK)

    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(work, range(n_threads)))
