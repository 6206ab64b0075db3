"""The Parameters and Attributes of an estimator's docstring, in NumPy's style."""

import inspect
import textwrap
from typing import Any, TypeVar

from sklearn.base import ClassifierMixin

from jaxtree._estimators.parameters.allowed import describe
from jaxtree._estimators.parameters.attributes import CLASSIFIERS_ONLY

Kind = TypeVar("Kind", bound=type)

# `help()` indents by four more, which makes 80 columns.
WIDTH = 76
EXAMPLES = "Examples\n--------\n"


def documented(kind: Kind) -> Kind:
    """Put the two sections into the class's docstring, ahead of its examples."""
    summary, heading, examples = inspect.cleandoc(kind.__doc__ or "").partition(EXAMPLES)
    kind.__doc__ = f"{summary}{_parameters(kind)}\n\n{_attributes(kind)}\n\n{heading}{examples}"
    return kind


def literal(default: object) -> str:
    return repr(default).replace("'", '"')


def _parameters(kind: Any) -> str:
    entries = []
    for name, argument in inspect.signature(kind).parameters.items():
        allowed, meaning = kind._parameters[name]
        values = f"{describe(allowed)}, default={literal(argument.default)}"
        entries.append(_entry(name, values, meaning))
    return "Parameters\n----------\n" + "\n\n".join(entries)


def _attributes(kind: Any) -> str:
    absent = () if issubclass(kind, ClassifierMixin) else CLASSIFIERS_ONLY
    entries = [
        _entry(name, *facts) for name, facts in kind._attributes.items() if name not in absent
    ]
    return "Attributes\n----------\n" + "\n\n".join(entries)


def _entry(name: str, values: str, meaning: str) -> str:
    lines = textwrap.fill(meaning, WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {values}\n{lines}"
