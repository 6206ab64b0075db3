"""Whether a split that the user asks for can be made, and where it puts the missing values."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float64

from jaxtree._edit.estimate import divide
from jaxtree._edit.rows import Indices, Rows
from jaxtree._edit.splits import Split
from jaxtree._export import formatting
from jaxtree._tree import STOP

# Rates or means this close, relatively, are equal: the rounding of sums of many weights.
LEVEL_TIE = 1e-12


class Refusal(Exception):
    """Why a split cannot be made, in words that follow a colon."""


def checked_split(
    rows: Rows, own: Indices, split: Split, sign: int, *, place_missing: bool
) -> Split:
    """The split as these rows make it. `sign` is its column's monotonic constraint.

    With `place_missing`, missing values take the better of the branches that are allowed.
    """
    x = rows.cells(own, split.feature)
    is_missing = np.isnan(x)
    has_missing, only_asks_missing = is_missing.any(), split.threshold == np.inf
    known = np.bincount(split.branches(x)[~is_missing], minlength=2)
    if split.is_numeric and not (known.all() or only_asks_missing):
        raise Refusal(_one_sided(rows, split, x[~is_missing]))

    ways = [split]
    if place_missing and has_missing and not only_asks_missing:
        ways = [replace(split, missing=branch) for branch in (1, 0)]
    losses, refusals = {}, []
    for way in ways:
        parts = divide(own, way.branches(x), 2)
        if not all(map(len, parts)):
            side = "second" if len(parts[0]) else "first"
            raise Refusal(f"all its rows would take the other branch, and leave the {side} empty")
        if len(ways) == 1 and not sign:
            losses[way.missing] = 0.0
            continue
        summaries = [rows.summary(part) for part in parts]
        low, high = map(rows.level, summaries)
        if (high - low) * sign < -LEVEL_TIE * (abs(low) + abs(high)) and not only_asks_missing:
            refusals.append(_against(rows, sign, low, high))
        else:
            losses[way.missing] = sum(map(rows.split_loss, summaries))
    if not losses:
        raise Refusal(refusals[0])
    stops = not (split.is_numeric or split.saw_missing or has_missing) and split.unseen == STOP
    return replace(split, missing=STOP if stops else min(losses, key=losses.__getitem__))


def _one_sided(rows: Rows, split: Split, known: Float64[np.ndarray, "rows"]) -> str:
    if not len(known):
        return "none of its rows has a value there, so one side would be empty"
    column = rows.data.schema.columns[split.feature]
    ends = np.array([known.min(), known.max()])
    if column.kind == "ordered":
        ends = np.minimum(ends, len(column.levels) - 1)
    low, high = (formatting.threshold(column, end) for end in ends.tolist())
    return f"its values run from {low} to {high}, so one side would be empty"


def _against(rows: Rows, sign: int, low: float, high: float) -> str:
    if rows.data.classes is None:
        what = "prediction"
        before, after = (formatting.mean(np.ldexp(level, -rows.shift)) for level in (low, high))
    else:
        what = f"share of {formatting.name(rows.data.classes[0][-1])}"
        before, after = map(formatting.percent, (low, high))
    return (
        f"the {what} would go from {before} to {after}, but under monotonic_cst it must not "
        f"{'fall' if sign > 0 else 'rise'} as the column rises"
    )
