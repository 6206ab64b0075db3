"""Where the boxes of a picture go, so that none overlap."""

from collections.abc import Sequence


def centres(parents: Sequence[int], widths: Sequence[float], gap: float) -> list[float]:
    """The horizontal centre of each box, with the root at 0. Parents precede their children.

    Sibling subtrees are pushed together until their outlines are `gap` apart on some level, and
    a parent is centred over its children.
    """
    children: list[list[int]] = [[] for _ in parents]
    for box, parent in enumerate(parents[1:], 1):
        children[parent].append(box)

    offset = [0.0] * len(parents)
    # The left and right edge of a subtree on each of its levels, measured from its root.
    outlines: dict[int, list[tuple[float, float]]] = {}
    for box in reversed(range(len(parents))):
        below: list[tuple[float, float]] = []
        for child in children[box]:
            outline = outlines.pop(child)
            needed = (a[1] + gap - b[0] for a, b in zip(below, outline, strict=False))
            offset[child] = shift = max(needed, default=0.0)
            moved = [(left + shift, right + shift) for left, right in outline]
            shared = [(a[0], b[1]) for a, b in zip(below, moved, strict=False)]
            below = shared + below[len(shared) :] + moved[len(shared) :]
        middle = offset[children[box][-1]] / 2 if children[box] else 0.0
        for child in children[box]:
            offset[child] -= middle
        own = (-widths[box] / 2, widths[box] / 2)
        outlines[box] = [own, *((left - middle, right - middle) for left, right in below)]

    for box, parent in enumerate(parents[1:], 1):
        offset[box] += offset[parent]
    return offset
