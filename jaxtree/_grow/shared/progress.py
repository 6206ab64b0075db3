"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm import tqdm

# Takes the share of the work that is done, and the deepest level so far.
Report: TypeAlias = Callable[[float, int], None]


@contextmanager
def progress_bar(is_shown: bool) -> Iterator[Report | None]:
    if not is_shown:
        yield None
        return
    layout = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}{postfix}]"
    with tqdm(total=1.0, desc="Growing", bar_format=layout) as bar:

        def report(share: float, level: int) -> None:
            bar.set_postfix_str(f"level {level}", refresh=False)
            bar.update(min(share, 1.0) - bar.n)

        yield report
        bar.update(1.0 - bar.n)
