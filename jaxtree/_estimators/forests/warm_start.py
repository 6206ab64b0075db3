"""Whether a fitted forest can take more trees from this table."""

from dataclasses import replace

import numpy as np

from jaxtree._data.dataset import Dataset
from jaxtree._forest.forest import Forest
from jaxtree._forest.samples import Sampling
from jaxtree._schema import Column, Schema

AFRESH = "Set warm_start=False to start afresh."
# These decide how a later table is encoded.
CODING = ("name", "kind", "categories", "levels", "time_zone", "by_day", "empty")


def shared_schema(forest: Forest, data: Dataset) -> Schema:
    """One for the old trees and the new; raises if they would read a table differently."""
    old, new = forest._schema, data.schema
    if len(old.columns) != len(new.columns):
        raise ValueError(
            f"A warm start needs the forest's {len(old.columns)} columns, but X has "
            f"{len(new.columns)}. {AFRESH}"
        )
    columns = tuple(map(_shared_column, old.columns, new.columns))
    was, now = (model or () for model in (forest._classes, data.classes))
    is_alike = len(was) == len(now) and all(map(np.array_equal, was, now))
    if forest.n_outputs != data.y.shape[1] or not is_alike:
        raise ValueError(f"A warm start needs the outputs and classes of the first fit. {AFRESH}")
    return replace(old, columns=columns)


def check_same_rows(forest: Forest, sampling: Sampling) -> None:
    """An old tree's sample says nothing of other rows."""
    for member in forest.members:
        if (member.sampling.n_rows, member.sampling.checksum) != (
            sampling.n_rows,
            sampling.checksum,
        ):
            raise ValueError(
                "oob_score needs every tree grown on the same rows in the same order, and this "
                f"forest has trees from others. Set oob_score=False. Or else: {AFRESH}"
            )


def _shared_column(old: Column, new: Column) -> Column:
    if unlike := [name for name in CODING if getattr(old, name) != getattr(new, name)]:
        fact = {"by_day": "times of day", "empty": "having values"}.get(unlike[0], unlike[0])
        raise ValueError(
            f"A warm start needs the columns of the first fit, but {old.name!r} differs in its "
            f"{fact.replace('_', ' ')}. {AFRESH}"
        )
    return replace(
        old,
        whole_days=old.whole_days and new.whole_days,
        integers=old.integers and new.integers,
        too_fine=old.too_fine or new.too_fine,
        too_wide=old.too_wide or new.too_wide,
    )
