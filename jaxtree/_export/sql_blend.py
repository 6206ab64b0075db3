"""C4.5's blend of branches, as SQL arithmetic.

A branch's *gate* is 1 for a row that takes it, its share for a row with a missing value, and else
0. A split's value is the sum of its branches' values, each times its gate. That nests as deep as
the tree, so a path through the largest branches is taken by halves:

    a1 + g1·(a2 + g2·(a3 + g3·a4))  =  (a4·g3 + a3)·g1·g2 + a2·g1 + a1
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Float64

from jaxtree._export.paths import exits
from jaxtree._export.sql_conditions import Conditions
from jaxtree._predict.route import shares

# A database counts each term of a sum or a product towards a limit of 1,000 levels, and SQLite
# allows a function 100 arguments.
MAX_TERMS = 32
# Shares are compared as whole multiples of 1 / SCALE, which times the classes fits 64 bits.
SCALE = 1e13

Item = TypeVar("Item")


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
        # For each split, the test of a missing value, and of each way out.
        self._tests = {
            node: (
                conditions.is_missing(tree.feature.item(node)),
                {
                    end: conditions.holds(condition)
                    for end, condition in exits(conditions.view, node)
                },
            )
            for node in np.flatnonzero(~tree._is_leaf).tolist()
        }

    def probability(self, of_class: int) -> str:
        tree = self._tree
        value = tree.value[:, 0, of_class]
        counts = (value > 0) & (tree._is_leaf | tree._may_stop)
        for nodes in reversed(tree._levels[1:]):
            np.logical_or.at(counts, tree._parent[nodes], counts[nodes])
        return self._subtree(0, value, counts).text if counts[0] else "0"

    def prediction(self, labels: Sequence[str]) -> str:
        """The label of the largest share; of equals, the first."""
        dialect, tolerance = self._dialect, self._tree._class_tolerance
        sums = [self.probability(k) for k in range(len(labels))]
        if len(labels) == 2:
            wins = f"{sums[0]}\n  >= {sums[1]} - {dialect.real(tolerance)}"
            return f"CASE WHEN {wins}\n  THEN {labels[0]} ELSE {labels[1]} END"
        # SQL has no argmax, so each share carries its class in its last digits. An earlier class
        # gets a head start, within the tolerance, that rounding cannot make up.
        n, scale = len(labels), dialect.real(SCALE)
        head_start = int(tolerance * SCALE / (n - 1)) * n
        keys = [
            f"CAST(({text}) * {scale} AS BIGINT) * {n} + {(n - 1 - k) * head_start + k}"
            for k, text in enumerate(sums)
        ]
        while len(keys) > 1:
            keys = [dialect.greatest(group) if group[1:] else group[0] for group in _groups(keys)]
        return dialect.pick(keys[0], labels)

    def _subtree(
        self, node: int, value: Float64[np.ndarray, "nodes"], counts: Bool[np.ndarray, "nodes"]
    ) -> Sum:
        """Only nodes that `count` have a value above 0. Each call at least halves the nodes."""
        tree = self._tree
        beside: list[list[Sum]] = []
        gates: list[str] = []
        while True:
            splits = [c for c in tree.children(node).tolist() if counts[c] and c in self._tests]
            splits.sort(key=self._size.item)
            terms = [
                _product(self._subtree(child, value, counts), [self._gate(child)])
                for child in splits[:-1]
            ]
            beside.append([*terms, *self._ends(node, value)])
            if not splits:
                return _along(beside, gates)
            node = splits[-1]
            gates.append(self._gate(node))

    def _gate(self, node: int) -> str:
        is_missing, tests = self._tests[self._tree._parent.item(node)]
        share = self._dialect.real_result(self._dialect.real(self._share.item(node)))
        return f"CASE WHEN {is_missing} THEN {share} WHEN {tests[node]} THEN 1 ELSE 0 END"

    def _ends(self, node: int, value: Float64[np.ndarray, "nodes"]) -> list[Sum]:
        """One term for a split's leaves and for the rows that stop at it, unless it is always 0."""
        (is_missing, tests), dialect = self._tests[node], self._dialect
        ends = [end for end in tests if value[end] and (end == node or end not in self._tests)]
        if not ends:
            return []
        blended = sum(self._share.item(end) * value.item(end) for end in ends if end != node)
        cases = [f"WHEN {is_missing} THEN {dialect.real_result(dialect.real(blended))}"]
        cases += [f"WHEN {tests[end]} THEN {dialect.real(value.item(end))}" for end in ends]
        return [Sum(f"CASE {' '.join(cases)} ELSE 0 END")]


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
