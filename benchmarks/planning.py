"""The host's own time in a fit on a device: note the device's answers once, and play them back."""

import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import jax

from jaxtree._grow import placement
from jaxtree._grow.jax_backend.programs import Programs


@dataclass
class Answers:
    # The shapes that each call gave, and the values that each wait fetched.
    results: list = field(default_factory=list)
    fetched: list = field(default_factory=list)


@contextmanager
def noted():
    answers, run, device_get = Answers(), Programs.run, jax.device_get

    def running(programs, planned):
        results = run(programs, planned)
        answers.results.append(_shapes(results))
        return results

    def fetching(arrays):
        values = device_get(arrays)
        if _holds(arrays, jax.Array):
            # On a CPU they would keep the device's buffers alive.
            answers.fetched.append(jax.tree.map(lambda array: array.copy(), values))
        return values

    with patch.object(Programs, "run", running), patch("jax.device_get", fetching):
        yield answers


def host_seconds(fit, answers, repeats=5):
    """The least CPU time of all of `fit`, and of its part on the opened table: the planning.

    Nothing is sent or launched, so neither is counted.
    """
    times = []
    for _ in range(repeats):
        with played_back(answers), _timed_table() as planning:
            start = time.process_time()
            fit()
            times.append((time.process_time() - start, sum(planning)))
    return tuple(map(min, zip(*times, strict=True)))


@contextmanager
def played_back(answers):
    results, fetched = iter(answers.results), iter(answers.fetched)

    def running(programs, planned):
        programs.has(planned)
        return next(results)

    def fetching(arrays):
        return next(fetched) if _holds(arrays, jax.ShapeDtypeStruct) else arrays

    with (
        patch.object(Programs, "run", running),
        patch.object(Programs, "prepare", Programs.has),
        patch("jax.device_get", fetching),
        patch("jax.device_put", lambda arrays, _: _shapes(arrays)),
    ):
        yield


@contextmanager
def _timed_table():
    seconds, open_table = [], placement.open_jax_table

    @contextmanager
    def timed(*arguments):
        start = time.process_time()
        with open_table(*arguments) as table:
            yield table
        seconds.append(time.process_time() - start)

    with patch.object(placement, "open_jax_table", timed):
        yield seconds


def _shapes(arrays):
    return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arrays)


def _holds(arrays, kind):
    return any(isinstance(leaf, kind) for leaf in jax.tree.leaves(arrays))
