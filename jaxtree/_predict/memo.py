"""Tables derived from a tree, kept for as long as the tree lives."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from jaxtree._tree import Tree

Result = TypeVar("Result")


def per_tree(derive: Callable[..., Result]) -> Callable[..., Result]:
    """Remember `derive(tree, *arguments)`. The result must not refer to the tree."""
    memory: WeakKeyDictionary[Tree, dict[Any, Result]] = WeakKeyDictionary()

    @wraps(derive)
    def remembered(tree: Tree, *arguments: Hashable) -> Result:
        known = memory.setdefault(tree, {})
        if arguments not in known:
            known[arguments] = derive(tree, *arguments)
        return known[arguments]

    return remembered
