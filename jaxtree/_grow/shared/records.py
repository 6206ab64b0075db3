"""Records: nested tuples of arrays, or of None, that share their last axis."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from jaxtree._typing import Host

T = TypeVar("T")


def select(records: T, index: Host | slice) -> T:
    """The records at these places, or where this mask is set."""
    if isinstance(index, slice):
        return _sliced(records, index)
    return _taken(records, index.nonzero()[0] if index.dtype == bool else index)


def join(batches: Sequence[T]) -> T:
    first: Any = batches[0]
    if len(batches) == 1 or first is None:
        return first
    if isinstance(first, tuple):
        return _like(first, [join(fields) for fields in zip(*batches, strict=True)])  # type: ignore[call-overload]
    return np.concatenate(batches, -1)  # type: ignore[return-value,arg-type]


def assign(records: Any, index: Host, values: Any) -> None:
    """Overwrite the records at these places."""
    if isinstance(records, tuple):
        for field, new in zip(records, values, strict=True):
            assign(field, index, new)
    elif records is not None:
        records[..., index] = values


def pad(records: T, count: int) -> T:
    """Zeros follow, up to `count` records."""
    if not isinstance(records, np.ndarray):
        return records and _like(records, [pad(field, count) for field in records])  # type: ignore[arg-type,attr-defined]
    padded = np.zeros((*records.shape[:-1], count), records.dtype)
    padded[..., : records.shape[-1]] = records
    return padded  # type: ignore[return-value]


# These run many times a level, where JAX's mapping over pytrees would take twice as long.
def _taken(records: Any, places: Host) -> Any:
    if type(records) is np.ndarray:
        return records.take(places, -1)
    return records and _like(records, [_taken(field, places) for field in records])


def _sliced(records: Any, places: slice) -> Any:
    if type(records) is np.ndarray:
        return records[..., places]
    return records and _like(records, [_sliced(field, places) for field in records])


def _like(records: tuple[Any, ...], fields: list[Any]) -> Any:
    return tuple.__new__(type(records), fields)
