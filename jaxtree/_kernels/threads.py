"""Sharing a list of tasks among threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def thread_pool(n_threads: int) -> Iterator[Executor]:
    """An error or Ctrl-C does not wait for its threads, one of which may be compiling."""
    pool, is_done = ThreadPoolExecutor(n_threads, "jaxtree"), False
    try:
        yield pool
        is_done = True
    finally:
        pool.shutdown(wait=is_done)


def share_out(
    threads: Executor, workers: Sequence[Callable[[Iterator[T]], None]], items: Sequence[T]
) -> None:
    """Have each worker take the next item until none is left.

    The first worker runs on this thread, which would otherwise take the GIL for every result.
    """
    waiting = deque(items)

    def work(worker: Callable[[Iterator[T]], None]) -> None:
        try:
            worker(_drain(waiting))
        finally:
            # After an error or Ctrl-C, the other threads find nothing more to do.
            waiting.clear()

    others = [threads.submit(work, worker) for worker in workers[1 : len(items)]]
    work(workers[0])
    for other in others:
        other.result()


def _drain(waiting: deque[T]) -> Iterator[T]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()
