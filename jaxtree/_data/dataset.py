"""A table and its targets as numbers: what growing and pruning work on."""

from dataclasses import dataclass
from typing import Annotated

from jaxtree._schema import Schema
from jaxtree._typing import Array, Host


@dataclass(frozen=True, eq=False)
class Dataset:
    """The arrays are NumPy's, or JAX's where the user's were. They may be the user's own."""

    schema: Schema
    # float32 where that loses nothing, else float64; see `_schema` for the encoding.
    matrix: Annotated[Array, "rows features"]
    # int32 indices into `classes` (-1 for a validation class not in them), or float64 values.
    y: Annotated[Array, "rows outputs"]
    # The sorted labels of each output; None for regression.
    classes: tuple[Host, ...] | None
    # float64 sample weight × class weight; None is all ones. A row of weight 0 takes no part,
    # which is how rows are held out without copying the table.
    weight: Annotated[Array, "rows"] | None = None
