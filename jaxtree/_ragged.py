"""Host arithmetic on ragged arrays: runs of given lengths laid end to end."""

from typing import Annotated

import numpy as np

from jaxtree._typing import Host


def starts(lengths: Annotated[Host, "runs"]) -> Annotated[Host, "runs"]:
    """Where each run begins."""
    return lengths.cumsum() - lengths


def ranges(
    first: Annotated[Host, "runs"], lengths: Annotated[Host, "runs"]
) -> Annotated[Host, "items"]:
    """`first[i], first[i] + 1, ...` for `lengths[i]` steps, for each i in turn."""
    shift = (first - starts(lengths)).repeat(lengths)
    return shift + np.arange(len(shift))
