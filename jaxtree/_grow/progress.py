"""The progress bar."""

import numpy as np
from tqdm import tqdm

from jaxtree._grow.nodes import Nodes


class Progress:
    """Shows the level reached, and an estimate of the share of the work that is done."""

    def __init__(self, shown: bool, roots: Nodes, max_depth: int | None) -> None:
        self._roots, self._max_depth, self._done, self._deepest = roots, max_depth, 0.0, 0
        layout = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}{postfix}]"
        self._bar = tqdm(total=1.0, desc="Growing", bar_format=layout) if shown else None

    def advance(self, parents: Nodes, children: Nodes | None) -> None:
        """`children` are those of `parents` that are still to be split."""
        if self._bar is None:
            return
        self._deepest = max(self._deepest, int(parents.depth.max()) + 1)
        finished = self._work(parents) - (0 if children is None else self._work(children))
        self._done += finished / self._work(self._roots)
        self._bar.set_postfix_str(f"level {self._deepest}", refresh=False)
        self._bar.update(min(self._done, 1.0) - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.update(0 if error else 1.0 - self._bar.n)
            self._bar.close()

    def _work(self, nodes: Nodes) -> float:
        """The nodes' rows, times the levels that may lie ahead."""
        ahead = np.log2(np.maximum(nodes.size, 2))
        if self._max_depth is not None:
            ahead = np.minimum(ahead, self._max_depth - nodes.depth)
        return float((nodes.size * ahead).sum())
