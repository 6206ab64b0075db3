"""The sequence of trees that cost-complexity pruning passes through."""

from dataclasses import dataclass
from typing import Annotated, Any

from jaxtree._typing import Host


@dataclass(frozen=True, eq=False)
class PruningPath:
    """One entry per subtree, from the whole tree to its root.

    `ccp_alphas[i]` is the least `ccp_alpha` that gives subtree `i`, and `costs[i]` the cost of its
    leaves. After cross-validation, `cv_score` is the mean over the folds (higher is better) and
    `cv_std_error` the standard error of that mean.
    """

    ccp_alphas: Annotated[Host, "subtrees"]
    n_leaves: Annotated[Host, "subtrees"]
    costs: Annotated[Host, "subtrees"]
    cv_score: Annotated[Host, "subtrees"] | None = None
    cv_std_error: Annotated[Host, "subtrees"] | None = None

    def plot(self, ax: Any = None) -> Any:
        """Draw the cross-validated score, or else the cost, against the leaves; return the axes."""
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as cause:
                raise ImportError("Plots need matplotlib: install the extra `plot`.") from cause
            ax = pyplot.subplots(layout="constrained")[1]
        ax.set(xscale="log", xlabel="leaves")
        if self.cv_score is None or self.cv_std_error is None:
            ax.plot(self.n_leaves, self.costs, marker=".")
            ax.set_ylabel("training cost")
        else:
            score, error = self.cv_score, self.cv_std_error
            (line,) = ax.plot(self.n_leaves, score, marker=".")
            ax.fill_between(
                self.n_leaves, score - error, score + error, color=line.get_color(), alpha=0.2, lw=0
            )
            ax.set_ylabel("cross-validated score ± standard error")
        return ax
