"""One column of an array, in one of two forms: ordered numbers, or codes with their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any
from uuid import UUID

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float64, Integer, Shaped

from jaxtree._data.jax_arrays import host_numbers
from jaxtree._data.limits import MAX_CATEGORIES, check_limit
from jaxtree._schema import Kind

MICROSECOND = np.timedelta64(1, "us")
# In order of precedence: a bool is also a Real, and a datetime also a date.
KINDS: dict[Kind, Any] = {
    "category": str | bytes | UUID,
    "boolean": bool | np.bool_,
    "duration": timedelta | np.timedelta64,
    "number": Real | Decimal,
    "datetime": datetime | np.datetime64,
    "date": date,
}


@dataclass(frozen=True, eq=False)
class Numbers:
    """Values of any numeric dtype, encoded as `_schema` says."""

    values: Shaped[np.ndarray, "rows"]
    kind: Kind = "number"
    time_zone: str | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i holds `labels[codes[i]]`."""

    codes: Integer[np.ndarray | jax.Array, "rows"]
    # Plain Python values, of which None is missing. One may repeat, or have no row. Never changed.
    labels: list[Any]
    # The column's type declares an order, which is that of `labels`.
    ordered: bool = False
    # The type says that this order has a meaning. Polars' Enum has an order, meant or not.
    flagged: bool = False

    @cached_property
    def counts(self) -> Integer[np.ndarray, "labels"]:
        """The rows that have each code."""
        if isinstance(self.codes, np.ndarray):
            return np.bincount(self.codes, minlength=len(self.labels))
        return jax.device_get(jnp.bincount(self.codes, length=len(self.labels)))

    def present_labels(self) -> list[Any]:
        """The labels, with None for those that no row has."""
        return np.where(self.counts > 0, np.fromiter(self.labels, object), np.array(None)).tolist()


def array_cells(values: Shaped[np.ndarray, "rows"], name: str) -> Numbers | Labels:
    """The column in the form that its type suggests. `name` is how errors refer to it."""
    match values.dtype.kind:
        case "b":
            return Numbers(values, "boolean")
        case "i" | "u" | "f":
            return Numbers(values)
        case "m":
            return Numbers(_microseconds(values), "duration")
        case "M":
            whole_days = np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D")
            return Numbers(_microseconds(values), "date" if whole_days else "datetime")
        case "c":
            raise ValueError(f"Complex data not supported, and {name} is complex.")
    return _object_cells(values.astype(object, copy=False), name)


def array_labels(values: Shaped[np.ndarray | jax.Array, "rows"], name: str) -> Labels:
    """The column as categories, whatever it holds. Codes stay on the device that it is on.

    As in a categorical dtype, any object that has a hash and a text of its own is one.
    """
    if isinstance(values, np.ndarray) and values.dtype.kind in "OSTUV":
        return _hashed(values.tolist(), name)
    distinct = distinct_values(values)
    if len(distinct) > MAX_CATEGORIES:
        check_category_count(int((distinct == distinct).sum()), name)
    codes = values.__array_namespace__().searchsorted(distinct, values)
    return Labels(codes, plain_labels(host_numbers(distinct)))


def check_category_count(count: int, name: str) -> None:
    """Comes before anything is done with each category in Python, which would take minutes."""
    check_limit(count, MAX_CATEGORIES, f"categories in {name}", "Drop or group them.")


def distinct_values(values: Shaped[np.ndarray | jax.Array, "rows"]) -> Any:
    """In order, with one missing value last if there are any."""
    if isinstance(values, np.ndarray):
        # `np.unique` hashes integers, which takes many times as long where most are distinct.
        ordered = np.sort(values)
        changes = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
        return ordered[np.append(True, changes)]
    # Without a size, JAX would bring a mask of all the rows to the host.
    on_device = jnp.sort(values)
    steps = (on_device[1:] != on_device[:-1]) & ~jnp.isnan(on_device[:-1])
    return jnp.unique(on_device, size=int(jax.device_get(steps.sum())) + 1)


def as_numbers(cells: Numbers | Labels, name: str) -> Numbers:
    """Categories that are themselves numbers, dates or durations, as ordered values."""
    if isinstance(cells, Numbers):
        return cells
    labels = cells.present_labels()
    known = [label for label in labels if label is not None]
    for label in known:
        if isinstance(label, str):
            raise ValueError(
                f"Expected numbers in {name}, but found the text {label!r}. Convert it to "
                "numbers or, if it is a column of categories, fit with it in categorical_features."
            )
    kinds = _kinds(known, name)
    if kinds <= {"number", "boolean"}:
        values = np.array(labels, np.float64)
        return Numbers(values[cells.codes], "boolean" if kinds == {"boolean"} else "number")
    if kinds == {"duration"}:
        return Numbers(_microseconds(np.array(labels, "m8[us]"))[cells.codes], "duration")
    if not kinds <= {"date", "datetime"}:
        raise _mixture(known, name)
    zones = {getattr(label, "tzinfo", None) for label in known}
    if None in zones and len(zones) > 1:
        raise TypeError(f"Only some times in {name} have a time zone; give one to all or none.")
    moments = labels
    if None not in zones:
        moments = [moment and moment.astimezone(UTC).replace(tzinfo=None) for moment in moments]
    return Numbers(
        _microseconds(np.array(moments, "M8[us]"))[cells.codes],
        "date" if kinds == {"date"} else "datetime",
        None if None in zones else "UTC",
    )


def plain_labels(values: Iterable[Any]) -> list[Any]:
    """The values as built-in types, the same whichever library held them; None where missing."""
    values = list(values)
    if set(map(type, values)) <= {str, int}:
        return values
    return [value if type(value) is str else _plain(value) for value in values]


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """The distinct labels that are not missing, by kind and then by value."""
    # Unlike a set, this keeps a declared order, which is as a rule sorted already.
    distinct = dict.fromkeys(labels)
    distinct.pop(None, None)
    kind = {cls: str(_kind(cls)) for cls in set(map(type, distinct))}
    if len(kind) == 1:
        return sorted(distinct)
    return sorted(
        distinct, key=lambda label: (kind[type(label)].replace("boolean", "number"), label)
    )


def _is_known(value: Any) -> bool:
    return not (value is None or _is_pandas_null(type(value)) or value != value)


def _plain(value: Any) -> Any:
    if not _is_known(value):
        return None
    match _kind(type(value)):
        case "boolean":
            return bool(value)
        case "number":
            # Whole numbers turn into floats in a column that has missing values.
            return int(value) if abs(value) != np.inf and value == int(value) else float(value)
        case "duration":
            return np.timedelta64(value, "us").item()
        case "datetime" if isinstance(value, datetime):
            if not MINYEAR <= value.year <= MAXYEAR:
                raise OverflowError(value)
            return datetime.combine(value.date(), value.timetz())
        case "datetime":
            # NumPy gives an integer for a year that Python lacks.
            if not isinstance(moment := _whole_microseconds(value).item(), datetime):
                raise OverflowError(value)
            return moment
        case "date":
            return value
    # Text, UUIDs, and the intervals, periods and the like that a categorical dtype can hold.
    return value.decode() if isinstance(value, bytes) else str(value)


def _object_cells(values: Shaped[np.ndarray, "rows"], name: str) -> Numbers | Labels:
    # Hashing is slow on numbers, which are mostly distinct; a first cell of text rules them out.
    if not isinstance(values[0], str):
        types = set(map(type, values)) - {type(None)}
        if all(_kind(cls) == "number" for cls in types):
            return Numbers(values.astype(np.float64))
    cells = _hashed(values.tolist(), name, any_type=False)
    known = [label for label in cells.labels if label is not None]
    kinds = _kinds(known, name)
    if "category" not in kinds:
        return as_numbers(cells, name)
    if len(kinds) > 1:
        raise _mixture(known, name)
    return cells


def _hashed(values: list[Any], name: str, any_type: bool = True) -> Labels:
    """Factorise objects; both passes over the rows run in C."""
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        _kinds(values, name)
        raise
    types = set(map(type, distinct))
    if not any_type or any(map(_prints_its_address, types)):
        _kinds(distinct, name)
    if len(distinct) > MAX_CATEGORIES:
        check_category_count(sum(map(_is_known, distinct)), name)
    code = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(code.__getitem__, values), np.intp, len(values))
    return Labels(codes, plain_labels(code))


def _kind(cls: type) -> Kind | None:
    if cls.__name__ == "Interval" and cls.__module__.startswith("pandas"):
        return "category"
    return next((kind for kind, types in KINDS.items() if issubclass(cls, types)), None)


def _kinds(values: Iterable[Any], name: str) -> set[Kind]:
    """The kinds of value present; an object that is of none is an error."""
    kinds: set[Kind] = set()
    for cls in set(map(type, values)) - {type(None)}:
        if kind := _kind(cls):
            kinds.add(kind)
        elif not _is_pandas_null(cls):
            raise TypeError(
                f"Found a {cls.__name__} in {name}. Each cell of the argument must be a string, "
                "a number, a boolean, a date or a duration: convert the column, or drop it."
            )
    return kinds


def _prints_its_address(cls: Any) -> bool:
    return cls.__repr__ is object.__repr__ and cls.__str__ is object.__str__


def _is_pandas_null(cls: type) -> bool:
    """Goes by name, since pandas need not be installed."""
    return cls.__name__ in ("NAType", "NaTType")


def _mixture(labels: list[Any], name: str) -> TypeError:
    examples = {_kind(type(label)): repr(label) for label in reversed(labels)}
    return TypeError(
        f"Found values of different kinds in {name}, such as {' and '.join(examples.values())}. "
        "Convert them all to numbers, or all to text."
    )


def _microseconds(times: Shaped[np.ndarray, "rows"]) -> Float64[np.ndarray, "rows"]:
    """Whole and fractional parts go separately, so that the input's unit changes nothing."""
    whole = _whole_microseconds(times)
    return whole.view(np.int64) + (times - whole) / MICROSECOND


def _whole_microseconds(times: Any) -> Any:
    """NumPy lets a time of a coarser unit wrap around."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    is_coarser = np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "D", "h", "m", "s", "ms")
    if is_coarser and (whole.astype(times.dtype).view(np.int64) != times.view(np.int64)).any():
        raise OverflowError("over 292,000 years")
    return whole
