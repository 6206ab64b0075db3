"""What encoded rows mean, so that a tree can refuse those that another model encoded."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from jaxtree._schema import Schema

ADVICE = (
    "Each tree takes only its own model's encode(X). To share rows or to stack, fit every tree on "
    "the whole table, with its resample's counts as sample_weight"
)


@dataclass(frozen=True, eq=False, repr=False)
class Coding:
    """Digests of a schema. As a pytree's static data, they also keep unlike trees from stacking."""

    # Of the categories and levels, which a code is an index into.
    labels: str
    # Of the columns' names, sorted and as they stand. Trees on other columns are free to stack,
    # each with its own rows, but the same columns in another order are a mistake.
    names: str
    order: str

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Coding):
            return NotImplemented
        is_reordered = self.names == other.names and self.order != other.order
        return self.labels == other.labels and not is_reordered

    def __hash__(self) -> int:
        return hash(self.labels)

    def __repr__(self) -> str:
        """JAX prints this when it refuses to stack two trees."""
        return f"<categories {self.labels} in columns {self.order}. {ADVICE}>"


# Kept so that encoding a few rows does not cost a pass over all the categories.
_CODINGS: WeakKeyDictionary[Schema, Coding] = WeakKeyDictionary()


def coding_of(schema: Schema) -> Coding:
    if schema not in _CODINGS:
        columns = schema.columns
        labels = [(at, columns[at].categories, columns[at].levels) for at in schema.coded]
        names = [column.name for column in columns] if schema.has_names else []
        _CODINGS[schema] = Coding(_digest(labels), _digest(sorted(names)), _digest(names))
    return _CODINGS[schema]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
