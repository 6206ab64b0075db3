"""The choices that the plot and the Graphviz picture share."""

import numpy as np

from jaxtree._tree import Tree

# Petroff's sequence of ten, designed to stay distinct under colour-vision deficiency.
PALETTE = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
OTHER_CLASSES = "#dddddd"
EDGE = "#b4bac2"
# Characters of a category list on an edge: about two lines of a box's width.
LIST_LIMIT = 36
# Characters after which a line of text is cut: three times a box's width.
LONGEST_LINE = 60
# Digits of a mean: a picture is for an overview.
PICTURE_DIGITS = 4
# Points: the thinnest edge still prints, and the widest is a quarter of a box's height.
THINNEST_EDGE, WIDEST_EDGE = 0.7, 10.0


def class_colours(tree: Tree) -> dict[int, str]:
    """Colours for the first output's classes; with more than ten, for the heaviest."""
    shares = tree.value[0, 0, : tree.n_classes[0]]
    heaviest = np.sort(np.argsort(-shares, kind="stable")[: len(PALETTE)])
    return dict(zip(heaviest.tolist(), PALETTE, strict=False))


def edge_width(tree: Tree, n_rows: int) -> float:
    return THINNEST_EDGE + (WIDEST_EDGE - THINNEST_EDGE) * n_rows / tree.n_node_samples.item(0)


def clip(text: str, limit: int = LONGEST_LINE) -> str:
    return "\n".join(clip_line(line, limit) for line in text.split("\n"))


def clip_line(line: str, limit: int = LONGEST_LINE) -> str:
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
