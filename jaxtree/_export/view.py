"""A tree as the user asks to read it: which part, under which names, and in which form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from jaxtree._export import formatting
from jaxtree._schema import Column
from jaxtree._tree import Tree

# A new name for each item in order, or a mapping from some of the present names to new ones.
Names: TypeAlias = Iterable[Any] | Mapping[Any, Any]
# Characters of names that an error message lists: about a line.
LISTED_NAMES = 80


@dataclass(frozen=True, eq=False)
class View:
    """The names are for output alone: rows are still read by the tree's own schema."""

    tree: Tree
    columns: Sequence[Column]
    # What the classes of each output are called; None for regression.
    labels: list[list[Any]] | None
    # Whether conditions print in their full form.
    full: bool
    # The node at the top of what is shown.
    root: int = 0
    # The class whose share every node gives, in place of its prediction.
    of_class: int | None = None
    # Whether nodes give their impurity, and splits their gain.
    gains: bool = False
    # The decimal places of thresholds, means and impurities; None for our own rounding.
    decimals: int | None = None

    @classmethod
    def of(
        cls,
        tree: Tree,
        feature_names: Names | None = None,
        class_names: Names | None = None,
        fallbacks: bool = False,
    ) -> "View":
        full = bool(fallbacks) or tree._saw_missing is None
        return cls(tree, _columns(tree, feature_names), _labels(tree, class_names), full)

    def focused(self, node: int, class_label: object, gains: bool) -> "View":
        """With the user's arguments of these names, checked."""
        last = self.tree.node_count - 1
        if isinstance(node, bool) or not isinstance(node, Integral) or not 0 <= node <= last:
            raise ValueError(f"node must be a node's number, from 0 to {last}, not {node!r}.")
        if class_label is not None and self.tree.n_outputs > 1:
            raise ValueError("class_label is for a model of one output; fit one tree per output.")
        of_class = None if class_label is None else self.class_index(class_label)
        return replace(self, root=int(node), of_class=of_class, gains=bool(gains))

    def amount(self, value: float, digits: int = formatting.MEAN_DIGITS) -> str:
        """A mean, an impurity or a gain."""
        if self.decimals is None:
            return formatting.mean(value, digits, thousands=",")
        return f"{value:,.{self.decimals}f}"

    def threshold(self, value: float) -> str:
        """For text, from which it may be copied into code."""
        return formatting.number(value) if self.decimals is None else f"{value:.{self.decimals}f}"

    def drawn_threshold(self, value: float) -> str:
        """For a picture or the page."""
        return formatting.marked(value if self.decimals is None else round(value, self.decimals))

    def saw_missing(self, node: int) -> bool | None:
        """None in the full form, which does not ask."""
        saw_missing = self.tree._saw_missing
        return None if self.full or saw_missing is None else saw_missing.item(node)

    def class_index(self, label: object) -> int:
        """The place of a class of the first output, given by its own label or by its new name."""
        if self.tree._classes is None or self.labels is None:
            raise ValueError("A regression tree has no probabilities, and no class_label.")
        own = _python_labels(self.tree._classes[0])
        for labels in (own, self.labels[0]):
            if label in labels:
                return labels.index(label)
        raise ValueError(f"This needs a class_label among {_listed(own)}; got {label!r}.")


def _columns(tree: Tree, names: Names | None) -> Sequence[Column]:
    columns = tree._schema.columns
    if names is None:
        return columns
    new = _renamed([column.name for column in columns], names, "feature_names", "columns")
    return [replace(column, name=str(name)) for column, name in zip(columns, new, strict=True)]


def _labels(tree: Tree, names: Names | None) -> list[list[Any]] | None:
    if tree._classes is None:
        if names is not None:
            raise ValueError("class_names is for classifiers; a regression tree has no classes.")
        return None
    own = [_python_labels(labels) for labels in tree._classes]
    if names is None:
        return own
    by_output = [names] if len(own) == 1 else list(names)
    if len(by_output) != len(own):
        raise ValueError(f"class_names needs a list of names for each of the {len(own)} outputs.")
    labels = [
        _renamed(old, new, "class_names", "classes")
        for old, new in zip(own, by_output, strict=True)
    ]
    if any(len(set(map(str, output))) < len(output) for output in labels):
        raise ValueError("class_names gives two classes one name; make the names distinct.")
    return labels


def _python_labels(labels: np.ndarray) -> list[Any]:
    if labels.dtype.kind in "Mm" and np.datetime_data(labels.dtype)[0] == "ns":
        # NumPy would make integers of these.
        return list(labels)
    return labels.tolist()


def _renamed(old: list[Any], names: Names, argument: str, things: str) -> list[Any]:
    if isinstance(names, Mapping):
        known = set(old)
        # A column called 2019 has the name "2019".
        names = {
            key if key in known or str(key) not in known else str(key): new
            for key, new in names.items()
        }
        if strays := [name for name in names if name not in known]:
            raise ValueError(
                f"{argument} renames {strays[0]!r}, but the {things} are {_listed(old)}."
            )
        return [names.get(name, name) for name in old]
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise TypeError(f"{argument} must be a list or a dict of names, not {names!r}.")
    new = [str(name) for name in names]
    if len(new) != len(old):
        raise ValueError(
            f"{argument} has {len(new)} names, but needs one for each of the {len(old)} {things}: "
            f"{_listed(old)}."
        )
    return new


def _listed(names: list[Any]) -> str:
    return ", ".join(formatting.shortened([repr(name) for name in names], LISTED_NAMES))
