"""The tree cut down to the tests that can change a result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from jaxtree._export.conditions import Condition, Interval, Subset
from jaxtree._export.paths import exits
from jaxtree._export.view import View
from jaxtree._tree import BLEND


class Way(NamedTuple):
    # A further test, or the SQL of the result that all rows get from here.
    end: "Fork | str"
    condition: Condition


@dataclass(frozen=True, eq=False, repr=False)
class Fork:
    """A split whose ways give different results. Each row that does not blend takes one of them."""

    feature: int
    # The last is the bushiest, and takes the rows that the others leave.
    ways: list[Way]
    # Whether a row with a missing value leaves before them, to be blended.
    blends: bool
    # Whether earlier tests have taken away the rows with a missing value.
    is_present: bool
    # How many CASE expressions nest from here: the Strahler number.
    nesting: int


def simplified(view: View, results: Sequence[str], blends: bool) -> Fork | str:
    """`results` has one for each node. Without `blends`, a row that would blend stops.

    Branches that agree on a class or a value agree on it in any blend too.
    """
    tree = view.tree
    # On the way down: the columns that no row lacks at a node, and the exits that rows can take.
    present: dict[int, frozenset[int]] = {0: frozenset()}
    splits = []
    for node in range(tree.node_count):
        if (known := present.pop(node, None)) is None or tree._is_leaf[node]:
            continue
        feature, ways = tree.feature.item(node), dict(exits(view, node))
        meets_blend = feature not in known and tree._missing_branch[node] == BLEND
        if meets_blend and not blends:
            gap = Interval(feature, view.columns[feature], math.inf, math.inf, True, None)
            ways[node] = replace(ways.get(node, gap), missing=True)
        if feature in known:
            ways = {end: replace(way, missing=False) for end, way in ways.items()}
        if not blends:
            # A blend would take even a branch that no value does.
            ways = {end: way for end, way in ways.items() if way.missing or way.admits_values}
        for child in ways.keys() - {node}:
            present[child] = known if ways[child].missing else known | {feature}
        splits.append((node, ways, meets_blend and blends, feature in known))

    below: dict[int, Fork | str] = {}
    for node, ways, leaves_to_blend, is_present in reversed(splits):
        by_end: dict[Fork | str, Condition] = {}
        for child, condition in ways.items():
            end = below.pop(child, results[child])
            by_end[end] = either(by_end[end], condition) if end in by_end else condition
        below[node] = _fork([Way(*item) for item in by_end.items()], leaves_to_blend, is_present)
    return below.get(0, results[0])


def _fork(ways: list[Way], blends: bool, is_present: bool) -> Fork | str:
    if len(ways) == 1 and not (blends and isinstance(ways[0].end, Fork)):
        return ways[0].end
    last = max(reversed(ways), key=lambda way: (_nesting(way), _wordiness(way.condition)))
    others = [way for way in ways if way is not last]
    nesting = max([_nesting(last), *(_nesting(way) + 1 for way in others)])
    return Fork(last.condition.feature, [*others, last], blends, blends or is_present, nesting)


def _nesting(way: Way) -> int:
    return way.end.nesting if isinstance(way.end, Fork) else 0


def _wordiness(condition: Condition) -> tuple[bool, bool]:
    """The condition that takes the most words is best left to ELSE."""
    return condition.missing, isinstance(condition, Subset) and condition.negated


def either(first: Condition, second: Condition) -> Condition:
    """The rows that take one of two ways out of the same split."""
    missing = first.missing or second.missing
    if not (first.admits_values and second.admits_values):
        return replace(first if first.admits_values else second, missing=missing)
    if isinstance(first, Subset) and isinstance(second, Subset):
        # No category takes both ways, so it leaves a negated list or joins a plain one.
        codes, negated = first.codes ^ second.codes, first.negated or second.negated
        return replace(first, codes=codes, negated=negated, missing=missing)
    return Interval(first.feature, first.column, None, math.inf, missing, None)
