"""Any supported container, as a Narwhals frame, a NumPy array or a JAX array."""

from typing import Any, TypeAlias

import jax
import narwhals as nw
import numpy as np
from jax.sharding import Mesh, NamedSharding
from scipy import sparse

from jaxtree._data.cells import Labels, Numbers, array_cells, array_labels
from jaxtree._data.frames import series_cells, series_labels
from jaxtree._data.limits import MAX_COLUMNS, MAX_SPARSE_CELLS, check_limit
from jaxtree._data.matrix import narrowest_float
from jaxtree._typing import Host

# What `unwrap` returns, and its columns: their types have no common methods but `shape`.
Source: TypeAlias = Any


def unwrap(data: Any, name: str) -> Source:
    """The data as a frame, a series or an array, without a copy where it is one already."""
    if type(data) is np.ndarray:
        return data
    if isinstance(data, jax.core.Tracer):
        raise TypeError(
            f"{name} is being traced, but an estimator's methods cannot run under jit, vmap or "
            "grad. Fit outside, and predict inside with model.to_jax()."
        )
    if isinstance(data, jax.Array):
        return data
    if sparse.issparse(data):
        return _densify(data, name)
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy query; collect it into a table first.")
    if hasattr(data, "__arrow_c_stream__"):
        return nw.from_arrow(data, backend="pyarrow")
    return _as_array(data, name)


def sortable(source: Source) -> Source:
    """The same buffers, under a mesh of automatic axes: JAX cannot sort along an explicit one."""
    if not isinstance(source, jax.Array) or not isinstance(source.sharding, NamedSharding):
        return source
    mesh = source.sharding.mesh
    if not mesh.explicit_axes:
        return source
    sharding = NamedSharding(Mesh(mesh.devices, mesh.axis_names), source.sharding.spec)
    shards = [shard.data for shard in source.addressable_shards]
    return jax.make_array_from_single_device_arrays(source.shape, sharding, shards)


def column_names(table: Source) -> list[str] | None:
    """None for an array, and for a frame whose columns are only numbered."""
    if isinstance(table, nw.DataFrame) and any(isinstance(name, str) for name in table.columns):
        return [str(name) for name in table.columns]
    return None


def columns_at(table: Source, positions: Any) -> list[Source]:
    if isinstance(table, nw.DataFrame):
        names = table.columns
        return [table.get_column(names[position]) for position in positions]
    return [table[:, position] for position in positions]


def read_cells(column: Source, name: str) -> Numbers | Labels:
    """The column in the form that its type suggests. `name` is how errors refer to it."""
    return (series_cells if isinstance(column, nw.Series) else array_cells)(column, name)


def read_labels(column: Source, name: str) -> Labels:
    """The column as categories, whatever its type."""
    return (series_labels if isinstance(column, nw.Series) else array_labels)(column, name)


def _as_array(data: Any, name: str) -> Host:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error
    if array.dtype.kind in "SUm":
        # NumPy turns the numbers and NaNs that stand beside text into text.
        objects = np.asarray(data, object)
        if len(set(map(type, objects.flat))) > 1:
            return objects
    return array


def _densify(data: Any, name: str) -> Host:
    check_limit(data.shape[-1], MAX_COLUMNS, f"columns in {name}", "Select fewer.")
    check_limit(
        data.shape[0] * data.shape[-1],
        MAX_SPARSE_CELLS,
        f"cells in the sparse matrix {name}, which has to be made dense",
        "Fit on fewer rows or columns, and predict in batches.",
    )
    rows = data.tocsr(copy=True)
    rows.sum_duplicates()
    if rows.dtype.kind in "iuf":
        rows = rows.astype(narrowest_float([rows.data]), copy=False)
    return rows.toarray()
