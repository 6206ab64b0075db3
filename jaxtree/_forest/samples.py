"""The rows that each tree is grown on. They follow from its seed, and so need not be kept."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float64, Int

# From so many draws for each row, it is quicker to draw how often each row comes up.
MANY_DRAWS = 16

# Making a generator takes as long as growing a small tree; seeding one does not.
_generators = threading.local()


@dataclass(frozen=True, eq=False)
class Sampling:
    """How one call of `fit` chose rows."""

    n_rows: int
    # None without a bootstrap: every tree has all rows.
    n_draws: int | None
    # A bootstrap draws rows in proportion to these; None for equal odds.
    odds: Float64[np.ndarray, "rows"] | None
    # Of the table's cells, to tell whether a later call has the same rows.
    checksum: int

    def counts(self, seed: int) -> Int[np.ndarray, "rows"]:
        """How often each row is in the tree's sample. Few draws are those of scikit-learn."""
        if self.n_draws is None:
            return np.ones(self.n_rows, np.intp)
        if not hasattr(_generators, "own"):
            _generators.own = np.random.RandomState()
        random: np.random.RandomState = _generators.own
        random.seed(seed)
        if self.n_draws >= MANY_DRAWS * self.n_rows:
            odds = np.ones(self.n_rows) if self.odds is None else self.odds
            counts = np.zeros(self.n_rows, np.intp)
            counts[odds > 0] = random.multinomial(self.n_draws, odds[odds > 0] / odds.sum())
            return counts
        if self.odds is None:
            drawn = random.randint(0, self.n_rows, self.n_draws)
        else:
            # In order, the searches stay in the cache.
            drawn = self._running_odds.searchsorted(np.sort(random.rand(self.n_draws)), "right")
        return np.bincount(drawn, minlength=self.n_rows)

    @cached_property
    def _running_odds(self) -> Float64[np.ndarray, "rows"]:
        assert self.odds is not None
        running = self.odds.cumsum()
        return running / running[-1]
