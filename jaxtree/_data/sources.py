"""Any supported container, as a Narwhals frame or a NumPy, JAX or SciPy array."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import jax
import narwhals as nw
import numpy as np
from scipy import sparse

from jaxtree._data.cells import Labels, Numbers, array_cells, array_labels
from jaxtree._data.frames import series_cells, series_labels
from jaxtree._data.jax_arrays import where_it_lies

# What `unwrap` returns, and its columns: their types have no common methods but `shape`.
Source: TypeAlias = Any

# From here on, float64 cannot tell all integers apart.
FLOAT64_WHOLE = 2**53


def unwrap(data: Any, name: str) -> Source:
    """The data as a frame, a series or an array, without a copy where it is one already."""
    if type(data) is np.ndarray:
        return data
    if isinstance(data, jax.core.Tracer):
        raise TypeError(
            f"{name} is being traced, but an estimator's methods cannot run under jit, vmap or "
            "grad. Fit outside, and predict inside with model.to_jax()."
        )
    if isinstance(data, jax.Array) or sparse.issparse(data):
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy query; collect it into a table first.")
    if hasattr(data, "__arrow_c_stream__"):
        return nw.from_arrow(data, backend="pyarrow")
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(data, arrow.Array):
        return nw.from_native(arrow.chunked_array([data]), series_only=True)
    if hasattr(data, "__dlpack__"):
        return _from_other_library(data, name)
    return _as_array(data, name)


def columns_at(table: Source, positions: Iterable[int]) -> list[Source]:
    if isinstance(table, nw.DataFrame):
        names = table.columns
        return [table.get_column(names[position]) for position in positions]
    return [table[:, position] for position in positions]


def read_cells(column: Source, name: str) -> Numbers | Labels:
    """The column in the form that its type suggests. `name` is how errors refer to it."""
    with _naming_the_column(name):
        return (series_cells if isinstance(column, nw.Series) else array_cells)(column, name)


def read_labels(column: Source, name: str) -> Labels:
    """The column as categories, whatever its type."""
    with _naming_the_column(name):
        return (series_labels if isinstance(column, nw.Series) else array_labels)(column, name)


@contextmanager
def _naming_the_column(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise TypeError(
            f"Found bytes that are not UTF-8 text in {name}. Convert them to text, by their hex "
            "digits for instance, or drop the column."
        ) from error
    except OverflowError as error:
        raise ValueError(
            f"Found a value out of range in {name} ({error}). As a category or a class, a date "
            "must lie in the years 1 to 9999. Check the column's unit, or convert it to numbers."
        ) from error


def _from_other_library(tensor: Any, name: str) -> np.ndarray | jax.Array:
    """NumPy takes what is in host memory, at any strides. JAX takes the rest, where it lies."""
    if hasattr(tensor, "__array__"):
        try:
            return np.asarray(tensor)
        except TypeError:  # How CuPy and PyTorch decline to copy from a GPU.
            pass
    try:
        with where_it_lies():
            return jax.dlpack.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(
            f"JAX cannot take {name} through DLPack: {error} It must be contiguous (see PyTorch's "
            "contiguous and CuPy's ascontiguousarray), need no gradient, and lie on a device that "
            "JAX has; or else copy it to the host."
        ) from error


def _as_array(data: Any, name: str) -> np.ndarray:
    """Nested lists as an array; of objects, where NumPy's common type would change a cell."""
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error
    may_round = array.dtype == np.float64 and (abs(array) >= FLOAT64_WHOLE).any()
    if not may_round and array.dtype.kind not in "SUm":
        return array
    objects = np.asarray(data, object)
    if may_round:
        has_integers = any(isinstance(cell, int | np.integer) for cell in objects.flat)
        return objects if has_integers else array
    # NumPy turns the numbers and NaNs that stand beside text into text, and drops a final NUL.
    is_mixed = len(set(map(type, objects.flat))) > 1
    if is_mixed or (array.dtype.kind in "SU" and _lost_characters(array, objects)):
        return objects
    return array


def _lost_characters(text: np.ndarray, objects: np.ndarray) -> bool:
    return np.strings.str_len(text).sum() != sum(map(len, objects.flat))
