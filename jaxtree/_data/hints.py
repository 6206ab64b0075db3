"""The types of the tables and targets that users pass, for type checkers and editors."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import jax
from numpy.typing import ArrayLike
from scipy import sparse


class DataFrame(Protocol):
    """A table of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


Values: TypeAlias = ArrayLike | jax.Array | DataFrame | Sequence[Any]
Table: TypeAlias = Values | sparse.sparray | sparse.spmatrix | Mapping[str, Any]
CategoryOrder: TypeAlias = bool | Literal["auto"]
