"""Parameters, labels and categories as JSON's types and arrays, keeping their Python types.

What JSON holds exactly stands for itself; anything else is `{"type": ..., "value": ...}`.
"""

import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from jaxtree._storage import objects
from jaxtree._storage.container import PLAIN_KINDS

_SEQUENCES = {"tuple": tuple, "set": set, "frozenset": frozenset}

# Tag: the type, how to write it, how to read it.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "timedelta": (
        timedelta,
        lambda d: [d.days, d.seconds, d.microseconds],
        lambda v: timedelta(*v),
    ),
    "range": (range, lambda r: [r.start, r.stop, r.step], lambda v: range(*v)),
}
_SCALAR_TAGS = {kind: tag for tag, (kind, _, _) in _SCALARS.items()}


class NeedsCode(TypeError):
    """The value cannot be rebuilt from data alone."""


def encode(value: Any, pickling: bool = False) -> Any:
    """With `pickling`, a value that needs code is left for pickle to store."""
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is list and not objects.is_device_list(value):
        return [encode(item, pickling) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in PLAIN_KINDS:
        return np.asarray(value)
    tag, content = _tagged(value, pickling)
    return {"type": tag, "value": content}


def _tagged(value: Any, pickling: bool) -> tuple[str, Any]:
    kind = type(value)
    if tag := _SCALAR_TAGS.get(kind):
        return tag, _SCALARS[tag][1](value)
    if isinstance(value, np.generic) and value.dtype.kind in PLAIN_KINDS:
        return "numpy", [value.dtype.str, value.tobytes().hex()]
    if described := objects.describe(value):
        return described[0], encode(described[1], pickling)
    if kind in _SEQUENCES.values():
        return kind.__name__, [encode(item, pickling) for item in value]
    if kind is dict:
        return "dict", [encode(list(pair), pickling) for pair in value.items()]
    if kind is np.ndarray and value.ndim == 1:
        return "object_array", encode(value.tolist(), pickling)
    if pickling:
        return "pickled", value
    if isinstance(value, dict):
        return _tagged(dict(value), pickling)
    if np.ndim(value) == 1:
        return "object_array", encode(np.asarray(value).tolist())
    raise NeedsCode(f"{value!r}, of type {kind.__name__}, cannot be stored without code")


def decode(item: Any) -> Any:
    if isinstance(item, list):
        return [decode(part) for part in item]
    if not isinstance(item, dict):
        return item
    tag, content = item["type"], item["value"]
    if tag == "pickled":
        return content
    if tag in _SCALARS:
        return _SCALARS[tag][2](content)
    content = decode(content)
    if tag in _SEQUENCES:
        return _SEQUENCES[tag](_listed(content))
    if tag == "dict":
        return dict(_listed(content))
    if tag == "object_array":
        return np.fromiter(_listed(content), object)
    if tag == "numpy":
        return _numpy_scalar(np.dtype(content[0]), bytes.fromhex(content[1]))
    return objects.BUILDERS[tag](content)


def _listed(content: Any) -> list[Any]:
    """A few bytes can describe a range that would take hours to walk."""
    if not isinstance(content, list):
        raise ValueError("a collection is not a list")
    return content


def _numpy_scalar(dtype: np.dtype[Any], data: bytes) -> Any:
    if dtype.itemsize == 0:
        return dtype.type()
    return np.frombuffer(data, dtype)[0]
