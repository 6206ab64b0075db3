"""The sequence of trees that cost-complexity pruning passes through."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class PruningPath:
    """One entry per subtree, from the whole tree to its root.

    `ccp_alphas[i]` is the least `ccp_alpha` that gives subtree `i`, and `costs[i]` the cost of its
    leaves. After cross-validation, `cv_score` is the mean over the folds (higher is better),
    `cv_std_error` the standard error of its difference from the best, fold by fold, `scoring` the
    score's name, and `chosen` the entry that the model keeps.
    """

    ccp_alphas: Float[np.ndarray, "subtrees"]
    n_leaves: Int[np.ndarray, "subtrees"]
    costs: Float[np.ndarray, "subtrees"]
    cv_score: Float[np.ndarray, "subtrees"] | None = None
    cv_std_error: Float[np.ndarray, "subtrees"] | None = None
    scoring: str | None = None
    chosen: int | None = None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cross-validated score, or else the cost, against the leaves; return the axes.

        The score comes with a band of its standard error, a line at the best score, and the chosen
        size. `"cv_1se"` takes the smallest size whose band reaches the line.
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as cause:
                raise ImportError("Plots need matplotlib: install the extra `plot`.") from cause
            ax = pyplot.subplots(layout="constrained")[1]
        ax.set(xscale="log", xlabel="leaves")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        if self.cv_score is None or self.cv_std_error is None:
            ax.plot(self.n_leaves, self.costs, marker=".")
            ax.set_ylabel("training cost")
        else:
            self._plot_scores(ax, self.cv_score, self.cv_std_error)
        return ax

    def _plot_scores(
        self, ax: "Axes", score: Float[np.ndarray, "subtrees"], error: Float[np.ndarray, "subtrees"]
    ) -> None:
        (line,) = ax.plot(self.n_leaves, score, marker=".", label="mean ± standard error")
        colour = line.get_color()
        ax.fill_between(self.n_leaves, score - error, score + error, color=colour, alpha=0.2, lw=0)
        if (finite := np.isfinite(score)).any():
            ax.axhline(score[finite].max(), color=colour, linestyle=":", label="the best mean")
        if self.chosen is not None:
            size = self.n_leaves[self.chosen]
            label = f"chosen: {size:,} {'leaf' if size == 1 else 'leaves'}"
            ax.axvline(size, color="black", linestyle="--", linewidth=1, label=label)
        ax.set_ylabel(f"cross-validated {self.scoring or 'score'}", parse_math=False)
        ax.legend()
