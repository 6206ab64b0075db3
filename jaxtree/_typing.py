"""The array type of host code, for annotations such as `Float[Host, "rows features"]`."""

from typing import TypeAlias

import numpy as np

# Not `NDArray`, which jaxtyping cannot take from the newest NumPy.
Host: TypeAlias = np.ndarray
