"""Tables derived from a tree or a forest, kept for as long as that lives."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from jaxtree._schema import Learned

Result = TypeVar("Result")


def per_tree(derive: Callable[..., Result]) -> Callable[..., Result]:
    """Remember `derive(model, *arguments)`. The result must not refer to the model."""
    memory: WeakKeyDictionary[Learned, dict[Any, Result]] = WeakKeyDictionary()

    @wraps(derive)
    def remembered(model: Learned, *arguments: Hashable) -> Result:
        known = memory.setdefault(model, {})
        if arguments not in known:
            known[arguments] = derive(model, *arguments)
        return known[arguments]

    return remembered
