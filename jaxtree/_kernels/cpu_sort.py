"""Sorting within runs on the CPU, by NumPy's vectorised sort of plain integers.

The run, the key and the position are packed into one word. That is several times faster than an
argsort, and tens of times faster than XLA's sort.
"""

from typing import Annotated

import numpy as np

from jaxtree._typing import Host

# NumPy sorts rows of up to 256 words many times faster, per word, than longer ones. That repays
# a call for every so many words.
WORDS_PER_CALL = 64


def sort_runs(
    keys: Annotated[Host, "columns size"], length: Annotated[Host, "runs"]
) -> tuple[Annotated[Host, "columns size"], Annotated[Host, "columns size"]]:
    """See `Ops.sort_runs`."""
    size = keys.shape[1]
    position_bits, key_bits = size.bit_length(), 8 * keys.itemsize
    kept_bits = min(key_bits, 63 - position_bits - (len(length) - 1).bit_length())
    dropped_bits = key_bits - kept_bits

    words = (keys >> dropped_bits if dropped_bits else keys).astype(np.int64, order="C")
    words <<= position_bits
    words += (np.arange(len(length)) << kept_bits + position_bits).repeat(length) + np.arange(size)
    _sort_words(words, length)
    order = words & (1 << position_bits) - 1
    words >>= position_bits
    last = np.ones(keys.shape, bool)
    np.not_equal(words[:, 1:], words[:, :-1], out=last[:, :-1])
    if dropped_bits and not last.all():
        _settle_ties(keys, dropped_bits, order.reshape(-1), last.reshape(-1))
    return order, last


def _sort_words(words: Annotated[Host, "columns size"], length: Annotated[Host, "runs"]) -> None:
    """In place. Neighbouring runs of one length are sorted as the rows of a matrix."""
    first = np.flatnonzero(np.diff(length, prepend=-1))
    if len(first) * WORDS_PER_CALL > words.size:
        words.sort()
        return
    ends = np.append(0, length.cumsum())[np.append(first, len(length))].tolist()
    for begin, end, items in zip(ends, ends[1:], length[first].tolist(), strict=False):
        if items > 1:
            words[:, begin:end].reshape(len(words), -1, items).sort()


def _settle_ties(
    keys: Annotated[Host, "columns size"],
    bits: int,
    order: Annotated[Host, "cells"],
    last: Annotated[Host, "cells"],
) -> None:
    """Sort again, in place and by their low `bits`, the stretches whose high bits tied."""
    tied = ~last
    tied[1:] |= ~last[:-1]
    cells = np.flatnonzero(tied)
    low = keys[cells // keys.shape[1], order[cells]].astype(np.int64) & (1 << bits) - 1
    ends = last[cells]
    if ((low[1:] == low[:-1]) | ends[:-1]).all():
        return
    stretch = ends.cumsum() - ends
    again = np.lexsort((low, stretch))
    order[cells], low = order[cells[again]], low[again]
    last[cells[:-1]] |= low[1:] != low[:-1]
