"""One split, apart from any tree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float64, Int

from jaxtree._tree import STOP, Tree


@dataclass(frozen=True)
class Split:
    """The fields mean what those of `Tree` do."""

    feature: int
    threshold: float = math.nan
    # The branch of each listed category, by code.
    listed: Mapping[int, int] = field(default_factory=dict)
    missing: int = STOP
    unseen: int = STOP
    saw_missing: bool = False

    @classmethod
    def of(cls, tree: Tree, node: int) -> "Split":
        own = slice(*tree._category_node.searchsorted([node, node + 1]))
        codes, branches = tree._category_code[own].tolist(), tree._category_branch[own].tolist()
        return cls(
            feature=tree.feature.item(node),
            threshold=tree.threshold.item(node),
            listed=dict(zip(codes, branches, strict=True)),
            missing=tree._missing_branch.item(node),
            unseen=tree._unseen_branch.item(node),
            # Where that is unknown, it keeps the branch for missing values from changing.
            saw_missing=tree._saw_missing is None or tree._saw_missing.item(node),
        )

    @property
    def is_numeric(self) -> bool:
        return not math.isnan(self.threshold)

    @property
    def n_branches(self) -> int:
        return max(1, self.missing, *self.listed.values()) + 1

    def branches(self, x: Float64[np.ndarray, "rows"]) -> Int[np.ndarray, "rows"]:
        """The branch that each value takes, or STOP."""
        if self.is_numeric:
            takes_second = ~(x <= self.threshold) if self.missing == 1 else x > self.threshold
            return takes_second.view(np.int8)
        # The last entry is for the missing values, whose code becomes -1.
        codes = np.fmax(x, -1).astype(np.intp)
        by_code = np.full(max([codes.max(), *self.listed]) + 2, self.unseen, np.int32)
        by_code[list(self.listed)], by_code[-1] = list(self.listed.values()), self.missing
        return by_code[codes]

    def having_seen(self, x: Float64[np.ndarray, "rows"]) -> "Split":
        """With these values among its training values. Any that had no branch gets a new one."""
        is_missing, listed, n_branches = np.isnan(x), dict(self.listed), self.n_branches
        if self.is_numeric and not is_missing.any():
            return self
        present = np.bincount((x[:0] if self.is_numeric else x[~is_missing]).astype(np.intp))
        for code in np.flatnonzero(present).tolist():
            if code not in listed:
                listed[code] = n_branches if self.unseen == STOP else self.unseen
                n_branches += self.unseen == STOP
        if not is_missing.any():
            return replace(self, listed=listed)
        missing = n_branches if self.missing == STOP else self.missing
        return replace(self, listed=listed, missing=missing, saw_missing=True)

    def with_only(self, branches: Sequence[int]) -> "Split":
        """A multiway split without its other branches, whose values then stop at it."""
        if len(branches) == self.n_branches:
            return self
        new = {old: index for index, old in enumerate(branches)}
        return replace(
            self,
            listed={code: new[branch] for code, branch in self.listed.items() if branch in new},
            missing=new.get(self.missing, STOP),
            saw_missing=self.saw_missing and self.missing in new,
        )

    def falling_back_on(self, branch: int) -> "Split":
        """The values of a kind that it never saw take this branch, unless they stop."""
        is_fixed = self.saw_missing or self.missing == STOP
        return replace(
            self,
            missing=self.missing if is_fixed else branch,
            unseen=STOP if self.unseen == STOP else branch,
        )
