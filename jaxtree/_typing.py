"""Array types. Shapes ride along as in `Annotated[Host, "rows features"]`."""

from typing import Any, TypeAlias

import numpy as np

# Not `NDArray`, which jaxtyping cannot take from the newest NumPy.
Host: TypeAlias = np.ndarray
# A NumPy array, a JAX array or a tracer: their shared operators have no common static type.
Array: TypeAlias = Any
