"""Arrays of fixed types, under their names in the format."""

from typing import Any

import numpy as np

from jaxtree._storage.checks import require


def write_arrays(owner: object, layout: dict[str, tuple[str, str]]) -> dict[str, np.ndarray]:
    return {
        name: np.asarray(getattr(owner, field)).astype(dtype, casting="safe", copy=False)
        for name, (field, dtype) in layout.items()
    }


def read_arrays(state: dict[str, Any], layout: dict[str, tuple[str, str]]) -> dict[str, np.ndarray]:
    for name, (_, dtype) in layout.items():
        array = state[name]
        require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name!r} is not {dtype}")
    return {field: np.asarray(state[name]) for name, (field, _) in layout.items()}
