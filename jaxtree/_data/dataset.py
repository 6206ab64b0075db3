"""A table and its targets as numbers: what growing and pruning work on."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float64, Shaped

from jaxtree._schema import Schema

# Rows × features, encoded as `_schema` says: a NumPy array, a `jax.Array` or a `SparseMatrix`,
# whose common methods have no static type. float32 where that loses nothing, else float64.
Matrix: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Dataset:
    """The arrays may be the user's own. Only the matrix may lie on a device."""

    schema: Schema
    matrix: Matrix
    # int32 indices into `classes` (-1 for a validation class not in them), or float64 values.
    y: Shaped[np.ndarray, "rows outputs"]
    # The sorted labels of each output; None for regression.
    classes: tuple[Shaped[np.ndarray, "classes"], ...] | None
    # Sample weight × class weight; None is all ones. A row of weight 0 takes no part, which is how
    # rows are held out without copying the table.
    weight: Float64[np.ndarray, "rows"] | None = None
