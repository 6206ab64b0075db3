"""The types of the estimators' parameters, for type checkers and editors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike


class Splitter(Protocol):
    """One of scikit-learn's cross-validators."""

    def split(self, X: Any, y: Any) -> Iterable[tuple[Any, Any]]: ...


Backend: TypeAlias = Literal["auto", "native", "jax"]
CategoricalFeatures: TypeAlias = Literal["from_dtype", "all"] | ArrayLike | None
ClassWeight: TypeAlias = dict[Any, float] | list[dict[Any, float]] | Literal["balanced"] | None
Cost: TypeAlias = Literal["impurity", "entropy", "gini", "error"]
Devices: TypeAlias = str | jax.Device | Sequence[jax.Device] | None
Folds: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
MisclassificationCost: TypeAlias = Mapping[Any, float] | ArrayLike | None
Pruning: TypeAlias = Literal["pre", "reduced_error", "cv", "cv_1se"] | None
ClassifierPruning: TypeAlias = Pruning | Literal["pessimistic"]
Scoring: TypeAlias = str | Callable[..., float] | None
Seed: TypeAlias = int | np.random.RandomState | None
Signs: TypeAlias = ArrayLike | Mapping[Any, int] | None
ClassCriterion: TypeAlias = Literal["gini", "entropy", "log_loss", "gain_ratio"]
ValueCriterion: TypeAlias = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]
MaxFeatures: TypeAlias = float | Literal["sqrt", "log2"] | None
