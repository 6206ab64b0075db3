"""How the command line read a model's training file, and its place in the model's state."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Spelling:
    """How the command line read the training file, so that it reads new ones alike."""

    missing: tuple[str, ...]
    # By column name.
    date_formats: dict[str, str]


def spelling_state(spelling: Spelling) -> dict[str, Any]:
    return {"missing": list(spelling.missing), "dates": list(spelling.date_formats.items())}


def read_spelling(state: dict[str, Any]) -> Spelling:
    formats = {str(name): str(pattern) for name, pattern in state["dates"]}
    return Spelling(tuple(map(str, state["missing"])), formats)
