"""Array types. Shapes ride along as in `Annotated[Host, "rows features"]`."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Host: TypeAlias = NDArray[Any]
# A NumPy array, a JAX array or a tracer: their shared operators have no common static type.
Array: TypeAlias = Any
