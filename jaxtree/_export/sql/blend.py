"""C4.5's blend of branches, as SQL arithmetic.

A branch's *gate* is 1 for a row that takes it, its share for a row with a missing value, and else
0. A split's value is the sum of its branches' values, each times its gate. That nests as deep as
the tree, so a path through the largest branches is taken by halves:

    a1 + g1·(a2 + g2·(a3 + g3·a4))  =  (a4·g3 + a3)·g1·g2 + a2·g1 + a1
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from jaxtyping import Bool, Float64

from jaxtree._export.conditions import Condition
from jaxtree._export.paths import exits
from jaxtree._export.sql.conditions import Conditions
from jaxtree._export.sql.forks import either
from jaxtree._predict.route import shares

# A database counts each term of a sum or a product towards a limit of 1,000 levels, and SQLite
# allows a function 100 arguments.
MAX_TERMS = 32
# Shares are compared as whole multiples of 1 / SCALE, which times the classes fits 64 bits.
SCALE = 1e13

Item = TypeVar("Item")
Values: TypeAlias = Float64[np.ndarray, "nodes"]


class Sum(NamedTuple):
    text: str
    terms: int = 1

    def bracketed(self) -> "Sum":
        return Sum(f"({self.text})") if self.terms > 1 else self


class Blend:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions, self._dialect = conditions, conditions.dialect
        self._tree = tree = conditions.view.tree
        self._share = shares(tree)
        self._size = np.ones(tree.node_count, np.intp)
        for nodes in reversed(tree._levels[1:]):
            np.add.at(self._size, tree._parent[nodes], self._size[nodes])
        splits = np.flatnonzero(~tree._is_leaf).tolist()
        self._exits = {node: dict(exits(conditions.view, node)) for node in splits}

    def mean(self, value: Values) -> str:
        """The values of the nodes where a row's parts end, each times its part."""
        tree = self._tree
        is_end = tree._is_leaf | tree._may_stop
        least, most = np.where(is_end, value, np.inf), np.where(is_end, value, -np.inf)
        for nodes in reversed(tree._levels[1:]):
            np.minimum.at(least, tree._parent[nodes], least[nodes])
            np.maximum.at(most, tree._parent[nodes], most[nodes])
        varies = least < most
        if not varies[0]:
            return self._dialect.real(least.item(0))
        return self._subtree(0, np.where(varies, value, least), varies).text

    def prediction(self, labels: Sequence[str]) -> str:
        """The label of the largest share; of equals, the first. No tree that blends has costs."""
        dialect, tolerance = self._dialect, self._tree._class_tolerance
        value = self._tree.value[:, 0]
        if len(labels) == 2:
            # The two shares add up to 1.
            wins = f"{self.mean(value[:, 1])}\n  > {dialect.real((1 + tolerance) / 2)}"
            return f"CASE WHEN {wins}\n  THEN {labels[1]} ELSE {labels[0]} END"
        # SQL has no argmax, so each share carries its class in its last digits. An earlier class
        # gets a head start, within the tolerance, that rounding cannot make up.
        n, scale = len(labels), dialect.real(SCALE)
        head_start = int(tolerance * SCALE / (n - 1)) * n
        keys = [
            f"CAST(({self.mean(value[:, k])}) * {scale} AS {dialect.integer_type}) * {n}"
            f" + {(n - 1 - k) * head_start + k}"
            for k in range(n)
        ]
        while len(keys) > 1:
            keys = [dialect.greatest(group) if group[1:] else group[0] for group in _groups(keys)]
        return dialect.pick(keys[0], labels)

    def _subtree(self, node: int, value: Values, varies: Bool[np.ndarray, "nodes"]) -> Sum:
        """A subtree whose value does not vary is a leaf. Each call at least halves the nodes."""
        beside: list[list[Sum]] = []
        gates: list[str] = []
        while True:
            splits = [child for child in self._tree.children(node).tolist() if varies[child]]
            splits.sort(key=self._size.item)
            terms = [
                _product(self._subtree(child, value, varies), [self._gate(child)])
                for child in splits[:-1]
            ]
            ends = [end for end in self._exits[node] if end == node or not varies[end]]
            beside.append([*terms, *self._ends(node, ends, value)])
            if not splits:
                return _along(beside, gates)
            node = splits[-1]
            gates.append(self._gate(node))

    def _gate(self, node: int) -> str:
        split = self._tree._parent.item(node)
        return self._case(split, self._share.item(node), {"1": self._exits[split][node]})

    def _ends(self, node: int, ends: list[int], value: Values) -> list[Sum]:
        """One term for a split's leaves and for the rows that stop at it, unless it is always 0."""
        ways: dict[str, Condition] = {}
        for end in filter(value.item, ends):
            result, way = self._dialect.real(value.item(end)), self._exits[node][end]
            ways[result] = either(ways[result], way) if result in ways else way
        blended = sum(self._share.item(end) * value.item(end) for end in ends if end != node)
        return [Sum(self._case(node, blended, ways))] if ways else []

    def _case(self, split: int, blended: float, ways: dict[str, Condition]) -> str:
        """`blended` for a missing value, the result of the way that any other takes, or 0."""
        conditions, dialect = self._conditions, self._dialect
        is_missing = conditions.is_missing(self._tree.feature.item(split))
        cases = [f"WHEN {is_missing} THEN {dialect.real_result(dialect.real(blended))}"]
        cases += [f"WHEN {conditions.holds(way, True)} THEN {text}" for text, way in ways.items()]
        return f"CASE {' '.join(cases)} ELSE 0 END"


def _along(beside: list[list[Sum]], gates: list[str]) -> Sum:
    """The terms beside a path, each times the gates that lead to it."""
    while not beside[-1]:
        beside = beside[:-1]
    if len(beside) == 1:
        return _sum(beside[0])
    half = len(beside) // 2
    lower = _product(_along(beside[half:], gates[half:]), gates[:half])
    return _sum([lower, _along(beside[:half], gates)]) if any(beside[:half]) else lower


def _product(first: Sum, gates: list[str]) -> Sum:
    while len(gates) > MAX_TERMS:
        gates = [f"({' * '.join(group)})" for group in _groups(gates)]
    return Sum("\n  * ".join([first.bracketed().text, *gates]))


def _sum(parts: list[Sum]) -> Sum:
    """The longest part comes first, where its brackets take the least of SQLite's small stack."""
    if sum(part.terms for part in parts) > MAX_TERMS:
        parts = [part.bracketed() for part in parts]
    if len(parts) > MAX_TERMS:
        return _sum([_sum(group).bracketed() for group in _groups(parts)])
    texts = sorted((part.text for part in parts), key=len, reverse=True)
    return Sum("\n  + ".join(texts), sum(part.terms for part in parts))


def _groups(items: list[Item]) -> list[list[Item]]:
    return [items[start : start + MAX_TERMS] for start in range(0, len(items), MAX_TERMS)]
