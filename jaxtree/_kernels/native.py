"""The way to the C++ core, which is imported only where it is used."""

from importlib import import_module
from types import ModuleType

import numpy as np
from jaxtyping import Float, Shaped

from jaxtree._data.sparse import SparseMatrix
from jaxtree._typing import Host

MODULE = "jaxtree._native"
NOT_BUILT = (
    "jaxtree's native core is not built for this Python. In the checkout, run `pip install -e .` "
    "or `make demo`, which need a C++20 compiler. Without it, DecisionTreeClassifier and "
    "DecisionTreeRegressor still fit and predict with backend='jax'."
)


def core() -> ModuleType:
    try:
        return import_module(MODULE)
    except ModuleNotFoundError as error:
        raise ImportError(NOT_BUILT) from error


def is_built() -> bool:
    try:
        import_module(MODULE)
    except ModuleNotFoundError:
        return False
    return True


def aligned(array: Shaped[Host, "*shape"]) -> Shaped[Host, "*shape"]:
    """The array itself if it is contiguous and aligned, as the core needs, and else a copy."""
    return array if array.flags.forc and array.flags.aligned else np.array(array, order="C")


def aligned_matrix(
    matrix: Float[Host, "rows columns"] | SparseMatrix,
) -> Float[Host, "rows columns"] | SparseMatrix:
    if not isinstance(matrix, SparseMatrix):
        return aligned(matrix)
    arrays = aligned(matrix.indptr), aligned(matrix.indices), aligned(matrix.data)
    return SparseMatrix(*arrays, matrix.shape)
