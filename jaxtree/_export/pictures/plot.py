"""The tree drawn with matplotlib. All lengths are points, and y grows downwards."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from jaxtree._export import formatting, style
from jaxtree._export.outcomes import centre_of_target
from jaxtree._export.pictures.layout import centres
from jaxtree._export.pictures.node_boxes import NodeBox, node_boxes, readable_depth, remarks
from jaxtree._export.style import Look
from jaxtree._export.view import View

# The proportions of the picture, chosen by eye.
FONT, LINE, PAD, BAR = 9.0, 12.0, 5.0, 7.0
NARROWEST_BOX, GAP, BEND, STEM, MARGIN = 58.0, 9.0, 28.0, 7.0, 8.0
INK, FAINT_INK, BORDER, LEAF_FILL = "#1d2329", "#535c66", "#8b939c", "#f3f5f7"
# Hinting makes drawn text up to this much wider than its outline.
TEXT_SLACK = 1.06
# A new figure's longer side, in inches: at 300 dpi, 60,000 pixels.
LARGEST_FIGURE = 200
# Under a small tree, the legend still gets room for a few classes on a line.
NARROWEST_FOOTER = 320.0


class Place(NamedTuple):
    """Where a box stands: `x` is its centre, and its edge's label fills `label_top` to `top`."""

    x: float
    label_top: float
    top: float
    width: float
    height: float
    # The width of the box or of its label, whichever is greater.
    slot: float


class Key(NamedTuple):
    """An item under the tree: a class with its colour, or a remark."""

    text: str
    colour: str | None = None


def plot(view: View, ax: Axes | None, max_depth: int | None, look: Look) -> Axes:
    depth = readable_depth(view) if max_depth is None else max_depth
    shown = node_boxes(view, depth, look)
    places, bars = _places(shown), _Bars(view, shown, look)
    left = min(place.x - place.slot / 2 for place in places)
    right = max(place.x + place.slot / 2 for place in places)
    top = max(place.top + place.height for place in places) + LINE

    keys = [*bars.keys(), *map(Key, remarks(view, shown, depth))]
    key_places, width, height = _flow(keys, max(right - left, NARROWEST_FOOTER))
    middle, half = (left + right) / 2, max(right - left, width) / 2
    canvas = _Canvas(ax, middle - half, middle + half, top + height, look)

    for box, place in zip(shown, places, strict=True):
        if box.parent >= 0:
            canvas.edge(places[box.parent], place, box.label, style.edge_width(view, box.n_rows))
        if box.node is None:
            canvas.box(box, place, [], "white")
        else:
            canvas.box(box, place, bars.segments(box.node), bars.fill(box.node, box.is_leaf))
    for key, (x, y) in zip(keys, key_places, strict=True):
        canvas.key(key, middle - width / 2 + x, top + y)
    return canvas.ax


def _width(text: str, weight: Any = "normal") -> float:
    font = FontProperties(size=FONT, weight=weight)
    measure = text_to_path.get_text_width_height_descent
    return TEXT_SLACK * max(measure(line, font, ismath=False)[0] for line in text.split("\n"))


def _height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0


def _places(shown: list[NodeBox]) -> list[Place]:
    """Each level has a band for the bends of its edges, one for their labels, and one for boxes."""
    widths = [
        max(NARROWEST_BOX, _width(box.title, "bold"), _width(box.details)) + 2 * PAD
        for box in shown
    ]
    heights = [_height(box.title) + _height(box.details) + BAR + 2.5 * PAD for box in shown]
    slots = [max(width, _width(box.label)) for width, box in zip(widths, shown, strict=True)]
    xs = centres([box.parent for box in shown], slots, GAP)

    depth = np.array([box.depth for box in shown])
    label_band, box_band = np.zeros((2, depth.max() + 1))
    np.maximum.at(label_band, depth, [_height(box.label) for box in shown])
    np.maximum.at(box_band, depth, heights)
    label_band[1:] += STEM
    label_tops = np.concatenate([[0], np.cumsum(label_band + box_band + BEND)])[depth]
    tops = label_tops + label_band[depth]
    return [
        Place(*fields) for fields in zip(xs, label_tops, tops, widths, heights, slots, strict=True)
    ]


def _flow(keys: list[Key], room: float) -> tuple[list[tuple[float, float]], float, float]:
    """Set the keys in lines like words; returns their places, and the width and height taken."""
    places, x, y, width, bottom = [], 0.0, 0.0, 0.0, 0.0
    for key in keys:
        size = _width(key.text) + (LINE if key.colour else 0)
        if x and x + size > room:
            x, y = 0.0, bottom
        places.append((x, y))
        width, bottom = max(width, x + size), max(bottom, y + _height(key.text))
        x += size + LINE
    return places, width, bottom


class _Bars:
    """A node's bar: its class shares, or its mean between the least and the greatest shown.

    A filled box takes its colour from the same.
    """

    def __init__(self, view: View, shown: list[NodeBox], look: Look) -> None:
        self.tree = tree = view.tree
        self.view, self.labels, self.filled = view, view.labels, look.filled
        self.colours = style.class_colours(view)
        if look.fill_colors is not None:
            if len(look.fill_colors) < (needed := tree.n_classes[0]):
                raise ValueError(
                    f"fill_colors has {len(look.fill_colors)} colours, but needs {needed}: one "
                    "for each class, or one for a regression."
                )
            self.colours = dict(enumerate(map(to_hex, look.fill_colors[:needed])))
        if view.of_class is not None:
            self.colours = {view.of_class: self.colours[view.of_class]}
        means = tree.value[[box.node for box in shown if box.node is not None], 0, 0]
        self.least, self.greatest = float(means.min()), float(means.max())

    def segments(self, node: int) -> list[tuple[float, str]]:
        value = self.tree.value[node, 0].tolist()
        if self.tree._classes is not None:
            return [(value[k], colour) for k, colour in self.colours.items() if value[k]]
        # In halves, since the range of two floats can overflow.
        span = self.greatest / 2 - self.least / 2
        return [((value[0] / 2 - self.least / 2) / span if span else 1.0, self.colours[0])]

    def fill(self, node: int, is_leaf: bool) -> str:
        """As in scikit-learn, the deeper the clearer the majority, or the greater the mean."""
        if not self.filled:
            return LEAF_FILL if is_leaf else "white"
        if self.labels is None:
            [(strength, colour)] = self.segments(node)
        else:
            shares = self.tree.value[node, 0]
            best = int(self.tree._best_class(shares))
            rival = np.delete(shares, best).max(initial=0.0)
            strength = (shares[best] - rival) / (1 - rival) if shares[best] > rival else 0.0
            colour = self.colours.get(best, style.OTHER_CLASSES)
        red, green, blue = 1 - style.TINT * strength * (1 - np.array(to_rgb(colour)))
        return to_hex((red, green, blue))

    def keys(self) -> list[Key]:
        if self.labels is None:
            empty, full = (
                self.view.amount(x, style.PICTURE_DIGITS) for x in (self.least, self.greatest)
            )
            text = (
                f"{style.clip(centre_of_target(self.tree))}, from {empty} (empty) to {full} (full)"
            )
            return [Key(text, self.colours[0])]
        labels = self.labels[0]
        keys = [
            Key(style.clip(formatting.name(labels[k])), colour)
            for k, colour in self.colours.items()
        ]
        if others := len(labels) - len(keys):
            keys.append(
                Key(formatting.count(others, "other class", "other classes"), style.OTHER_CLASSES)
            )
        return keys


class _Canvas:
    """Axes on which one unit is one point of the picture, with text and lines scaled to match."""

    def __init__(
        self, ax: Axes | None, left: float, right: float, bottom: float, look: Look
    ) -> None:
        size = np.array([right - left, bottom]) + 2 * MARGIN
        wanted = None if look.fontsize is None else look.fontsize / FONT
        if ax is None:
            inches = size * min((wanted or 1) / 72, LARGEST_FIGURE / size.max())
            ax = plt.figure(figsize=tuple(inches)).add_axes((0, 0, 1, 1))
        ax.set(xlim=(left - MARGIN, right + MARGIN), ylim=(bottom + MARGIN, -MARGIN), aspect=1)
        ax.set_axis_off()
        room = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
        self.ax, self.scale, self.rounded = ax, float((room / size).min()), look.rounded
        if wanted and wanted < self.scale:
            x, y = MARGIN + size * (self.scale / wanted - 1) / 2
            ax.set(xlim=(left - x, right + x), ylim=(bottom + y, -y))
            self.scale = wanted

    def edge(self, parent: Place, child: Place, label: str, width: float) -> None:
        start, end = child.label_top - BEND, child.label_top
        points = [
            *((parent.x, parent.top + parent.height), (parent.x, start)),
            *((parent.x, start + BEND * 0.7), (child.x, start + BEND * 0.2), (child.x, end - 2)),
            *((child.x, end + _height(label) + 1 if label else end - 2), (child.x, child.top)),
        ]
        codes = [Path.MOVETO, Path.LINETO, *[Path.CURVE4] * 3, Path.MOVETO, Path.LINETO]
        path, width = Path(points, codes), width * self.scale
        self.ax.add_artist(PathPatch(path, fill=False, color=style.EDGE, linewidth=width))
        self.text(label, child.x, end)

    def box(self, box: NodeBox, place: Place, segments: list[tuple[float, str]], fill: str) -> None:
        left = place.x - place.width / 2
        corners = "round,pad=0,rounding_size=4" if self.rounded else "square,pad=0"
        frame = FancyBboxPatch((left, place.top), place.width, place.height, corners)
        frame.set(facecolor=fill, edgecolor=BORDER, zorder=2)
        frame.set(linewidth=0.8 * self.scale, linestyle="--" if box.is_cut else "-")
        self.ax.add_artist(frame)
        self.text(box.title, place.x, place.top + PAD, weight="bold")
        self.text(box.details, place.x, place.top + PAD + _height(box.title), color=FAINT_INK)

        x, y, length = left + PAD, place.top + place.height - PAD - BAR, place.width - 2 * PAD
        if box.node is not None:
            self.block(x, y, length, style.OTHER_CLASSES)
        for share, colour in segments:
            self.block(x, y, share * length, colour)
            x += share * length

    def key(self, key: Key, x: float, y: float) -> None:
        if key.colour:
            self.block(x, y + (LINE - BAR) / 2, BAR, key.colour)
        self.text(key.text, x + (LINE if key.colour else 0), y, ha="left", color=FAINT_INK)

    def block(self, x: float, y: float, length: float, colour: str) -> None:
        self.ax.add_artist(Rectangle((x, y), length, BAR, color=colour, linewidth=0, zorder=3))

    def text(self, text: str, x: float, top: float, **look: Any) -> None:
        if text:
            look = {"ha": "center", "color": INK, "fontsize": FONT * self.scale, **look}
            y = top + _height(text) / 2
            # A dollar sign in a name is no formula.
            self.ax.text(x, y, text, va="center", zorder=4, parse_math=False, usetex=False, **look)
