"""The choices that the plot, the Graphviz picture and the page share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtree._export.view import View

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
# Characters of the target's name in a box: about its width.
TARGET_LIMIT = 20
# Digits of a mean: a picture is for an overview.
PICTURE_DIGITS = 4
# Points: the thinnest edge still prints, and the widest is a quarter of a box's height.
THINNEST_EDGE, WIDEST_EDGE = 0.7, 10.0
# The greatest opacity of a box's fill: black text stays legible on every colour.
TINT = 0.35


@dataclass(frozen=True)
class Look:
    """The arguments of scikit-learn's `plot_tree`. The defaults are the look of our own `plot`."""

    label: str = "all"
    filled: bool = False
    impurity: bool = False
    node_ids: bool = True
    proportion: bool = False
    rounded: bool = True
    fontsize: float | None = None
    fill_colors: Sequence[Any] | None = None


def class_colours(view: View) -> dict[int, str]:
    """Colours for the first output's classes; with more than ten, for the heaviest."""
    tree = view.tree
    shares = tree.value[0, 0, : tree.n_classes[0]].copy()
    if view.of_class is not None:
        shares[view.of_class] = np.inf
    heaviest = np.sort(np.argsort(-shares, kind="stable")[: len(PALETTE)])
    return dict(zip(heaviest.tolist(), PALETTE, strict=False))


def edge_width(view: View, n_rows: int) -> float:
    share = n_rows / view.tree.n_node_samples.item(view.root)
    return THINNEST_EDGE + (WIDEST_EDGE - THINNEST_EDGE) * share


def clip(text: str, limit: int = LONGEST_LINE) -> str:
    return "\n".join(clip_line(line, limit) for line in text.split("\n"))


def clip_line(line: str, limit: int = LONGEST_LINE) -> str:
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
