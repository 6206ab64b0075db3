"""How the command line read a model's training file, and its place in the model's state."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from jaxtree._schema import Schema
from jaxtree._storage.checks import require

# Where strptime puts a year of two digits: from 1969 to 2068.
POSIX_CENTURY = 1969


@dataclass(frozen=True)
class Reading:
    """How one column's text becomes its values. None is what no cell or option has told."""

    # "number", "date", "duration", "boolean" or "category".
    kind: str | None = None
    # What means missing besides an empty cell. A number stands for its value, however written.
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    thousands: str | None = None
    # What was dropped from the numbers; "" if they were bare.
    unit: str | None = None
    # In the codes of strptime.
    date_format: str | None = None
    # The first of the hundred years in which a year of two digits lies.
    century: int | None = None
    # The clock of a time that names none: an offset, or a name or abbreviation of a zone.
    zone: str | None = None


@dataclass(frozen=True)
class Spelling:
    # By name, with the target's and the weight's.
    columns: dict[str, Reading]
    # For any column that `columns` lacks.
    others: Reading
    target: str | None = None
    weight: str | None = None

    def of(self, name: str) -> Reading:
        return self.columns.get(name, self.others)


@dataclass(frozen=True, eq=False, kw_only=True)
class _SpelledSchema(Schema):
    """The spelling describes one fit's columns, so it is copied, saved and replaced with them."""

    spelling: Spelling


def with_spelling(learned: Any, spelling: Spelling) -> Any:
    """The same tree or forest, which now knows how its columns and its target were written."""
    facts = {field.name: getattr(learned._schema, field.name) for field in fields(Schema)}
    facts["target"] = spelling.target
    return replace(learned, _schema=_SpelledSchema(**facts, spelling=spelling))


def spelling_of(schema: Schema) -> Spelling | None:
    """None for a model that was fitted in Python."""
    return schema.spelling if isinstance(schema, _SpelledSchema) else None


def spelling_state(spelling: Spelling) -> dict[str, Any]:
    return {
        "columns": [[name, _reading_state(reading)] for name, reading in spelling.columns.items()],
        "others": _reading_state(spelling.others),
        "target": spelling.target,
        "weight": spelling.weight,
    }


def read_spelling(state: dict[str, Any]) -> Spelling:
    target, weight = state["target"], state["weight"]
    require(all(isinstance(name, str | None) for name in (target, weight)), "a name is not text")
    columns = {str(name): _read_reading(reading) for name, reading in state["columns"]}
    return Spelling(columns, _read_reading(state["others"]), target, weight)


def _reading_state(reading: Reading) -> dict[str, Any]:
    told = {field: value for field, value in asdict(reading).items() if value is not None}
    return told | {"missing": list(reading.missing)}


def _read_reading(state: dict[str, Any]) -> Reading:
    for field, value in state.items():
        kind = {"missing": list, "century": int}.get(field, str)
        require(type(value) is kind, f"a column's {field!r} is of the wrong type")
    told: dict[str, Any] = state | {"missing": tuple(map(str, state["missing"]))}
    return Reading(**told)
