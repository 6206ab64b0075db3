"""Time and memory. Memory is read from /proc, so the benchmark needs Linux."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Work that takes longer gains nothing from a warm start, and repeating it would take all day.
SLOW_SECONDS = 10
# Quick work is repeated this often at most, or until it has taken SLOW_SECONDS.
REPEATS = 3


def isolated(function, *arguments):
    """Call in a new process, which has imported, compiled and allocated nothing."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work, repeats=REPEATS):
    times = []
    while len(times) < repeats and sum(times) < SLOW_SECONDS:
        times.append(once(work))
    return min(times)


def resident_mb(field="VmRSS"):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def time_and_peak(work):
    """Seconds, and the most megabytes held above those held before."""
    # Writing 5 resets the process's high-water mark.
    Path("/proc/self/clear_refs").write_text("5")
    before, seconds = resident_mb(), once(work)
    return seconds, resident_mb("VmHWM") - before
