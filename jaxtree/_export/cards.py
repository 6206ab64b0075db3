"""What a plot shows: which nodes, and the words on each."""

import re
from dataclasses import dataclass

import numpy as np

from jaxtree._export import style, words
from jaxtree._export.conditions import Condition
from jaxtree._export.outline import Entry, outline, training_rows
from jaxtree._tree import BLEND, Tree

# The default cut: this many boxes side by side, and this many levels, stay legible on a page.
READABLE_WIDTH, READABLE_DEPTH = 12, 6
# A split with more branches shows its largest, and one box for the others.
MAX_BRANCHES = 12
# Beyond this many boxes, drawing takes tens of seconds and no screen shows the result.
MAX_BOXES = 1000
# Characters: an edge's label wraps to about a box's width, and a line is cut at three times that.
WRAP, LONGEST_LINE = 20, 60

_SYMBOLS = {"<=": "≤", "!=": "≠", "=": "", "is": "", "in": ""}


@dataclass(frozen=True)
class Card:
    """A box, and the label on the edge that leads to it."""

    # The index of the card above; -1 at the root.
    parent: int
    depth: int
    label: str
    title: str
    details: str
    n_rows: int
    # The node whose bar is drawn; None for a box that stands for several branches.
    node: int | None
    is_leaf: bool = False
    # Part of the tree is hidden behind this box.
    is_cut: bool = False


def readable_depth(tree: Tree) -> int:
    """The deepest cut that fits a page; it always shows the first split."""
    width = 1
    for depth, nodes in enumerate(tree._levels[:READABLE_DEPTH]):
        width += np.clip(tree._n_children[nodes] - 1, 0, MAX_BRANCHES - 1).sum()
        if depth and width > READABLE_WIDTH:
            return depth
    return READABLE_DEPTH


def cards(tree: Tree, max_depth: int) -> list[Card]:
    """Parents first, siblings in order. Rows that stop at a split get no box: it is the split's."""
    shown: list[Card] = []
    index: dict[int, int] = {}
    folded: set[int] = set()
    others: list[Card] = []
    for entry in outline(tree, max_depth):
        node, parent = entry.node, tree._parent.item(entry.node)
        if entry.stop or node in folded or (node and parent not in index):
            continue
        index[node] = len(shown)
        shown.append(_card(tree, entry, index.get(parent, -1)))
        if tree._n_children[node] > MAX_BRANCHES and not entry.hidden_leaves:
            children = tree.children(node)
            by_size = children[np.argsort(-tree.n_node_samples[children], kind="stable")]
            small = by_size[MAX_BRANCHES - 1 :]
            folded.update(small.tolist())
            n_rows, title = int(tree.n_node_samples[small].sum()), f"{len(small):,} more branches"
            details, depth = words.rows(n_rows), entry.depth + 1
            others.append(Card(index[node], depth, "", title, details, n_rows, None, is_cut=True))
        if len(shown) + len(others) > MAX_BOXES:
            raise ValueError(
                f"plot() draws at most {MAX_BOXES:,} nodes, and max_depth={max_depth} shows more. "
                "Lower max_depth, or use to_text() or to_dot()."
            )
    return shown + others


def remarks(tree: Tree, shown: list[Card], depth: int) -> list[str]:
    """What the boxes and edges leave unsaid."""
    nodes = [card.node for card in shown if card.node is not None and not card.is_cut]
    said = []
    if (tree._missing_branch[nodes] == BLEND).any():
        said.append("A missing value follows every edge.")
    if tree._multiway and np.isnan(tree.threshold[nodes]).any():
        said.append("A value on no edge stops at its split.")
    if depth < tree.max_depth:
        said.append(f"Cut at depth {depth} of {tree.max_depth}; {tree.n_leaves:,} leaves in all.")
    return said


def _card(tree: Tree, entry: Entry, parent: int) -> Card:
    node, is_leaf = entry.node, bool(tree._is_leaf[entry.node])
    lines = [words.prediction(tree, node, style.PICTURE_DIGITS), training_rows(tree, entry)]
    if entry.hidden_leaves:
        lines.append(entry.note)
    elif not is_leaf:
        lines.insert(0, words.name(tree._schema.columns[tree.feature[node]].name))
    label = "" if entry.condition is None else _label(entry.condition)
    title, details = clip(lines[0]), clip("\n".join(lines[1:]))
    n_rows, is_cut = tree.n_node_samples.item(node), bool(entry.hidden_leaves)
    return Card(parent, entry.depth, clip(label), title, details, n_rows, node, is_leaf, is_cut)


def _label(condition: Condition) -> str:
    """The condition without its column, which the box above names."""
    operator, _, rest = condition.phrase("", style.LIST_LIMIT).lstrip().partition(" ")
    text = f"{_SYMBOLS.get(operator, operator)} {rest}".lstrip()
    # Lines break between categories, never inside one.
    lines = [""]
    text, *alternatives = re.split(
        r" (?=(?:or unseen or missing|or unseen|or missing)$)", text, maxsplit=1
    )
    for piece in re.findall(r'(?:"[^"]*"|.)+?(?:, |$)', text, re.DOTALL):
        if lines[-1] and len(lines[-1] + piece) > WRAP:
            lines.append("")
        lines[-1] += piece
    return "\n".join([*(line.rstrip() for line in lines), *alternatives])


def clip(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(s if len(s) <= LONGEST_LINE else f"{s[: LONGEST_LINE - 1]}…" for s in lines)
