"""What a plot shows: which nodes, and the words on each."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxtree._export import formatting, style
from jaxtree._export.conditions import Condition
from jaxtree._export.gains import Gains
from jaxtree._export.outcomes import closing_sentences, outcome, with_target
from jaxtree._export.outline import Entry, leaf_counts, levels, outline, premises
from jaxtree._export.style import Look, clip
from jaxtree._export.view import View
from jaxtree._tree import BLEND, Tree

# The default cut: this many boxes side by side, and this many levels, stay legible on a page.
READABLE_WIDTH, READABLE_DEPTH = 16, 6
# A split with more branches shows its largest, and one box for the others.
MAX_BRANCHES = READABLE_WIDTH
# Beyond this many boxes, drawing takes tens of seconds and no screen shows the result.
MAX_BOXES = 1000
# Characters: an edge's label wraps to about a box's width.
WRAP = 20

_SYMBOLS = {"<=": "≤ ", "!=": "≠ ", "=": "", "is": "", "in": ""}


@dataclass(frozen=True)
class NodeBox:
    """A box, and the label on the edge that leads to it."""

    # The index of the box above; -1 at the root.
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


def readable_depth(view: View) -> int:
    """The deepest cut that fits a page; it always shows the first split."""
    tree, by_depth = view.tree, levels(view)
    if leaf_counts(tree)[view.root] <= READABLE_WIDTH:
        return len(by_depth) - 1
    width = 1
    for depth, nodes in enumerate(by_depth[:READABLE_DEPTH]):
        width += np.clip(tree._n_children[nodes] - 1, 0, MAX_BRANCHES - 1).sum()
        if depth and width > READABLE_WIDTH:
            return depth
    return READABLE_DEPTH


def node_boxes(view: View, max_depth: int, look: Look) -> list[NodeBox]:
    """Parents first, siblings in order. Rows that stop at a split get no box: it is the split's."""
    tree, gains = view.tree, Gains(view)
    shown: list[NodeBox] = []
    index: dict[int, int] = {}
    folded: set[int] = set()
    others: list[NodeBox] = []
    for entry in outline(view, max_depth):
        node, parent = entry.node, tree._parent.item(entry.node)
        if entry.stop or node in folded or (entry.depth and parent not in index):
            continue
        index[node] = len(shown)
        shown.append(_node_box(view, entry, index.get(parent, -1), look, gains))
        if tree._n_children[node] > MAX_BRANCHES and not entry.hidden_leaves:
            children = tree.children(node)
            by_size = children[np.argsort(-tree.n_node_samples[children], kind="stable")]
            small = by_size[MAX_BRANCHES - 1 :]
            folded.update(small.tolist())
            others.append(_box_of_branches(tree, small, index[node], entry.depth + 1))
        if len(shown) + len(others) > MAX_BOXES:
            raise ValueError(
                f"plot() draws at most {MAX_BOXES:,} nodes, and max_depth={max_depth} shows more. "
                "Lower max_depth, pass node= for a part, or use to_html()."
            )
    return shown + others


def remarks(view: View, shown: list[NodeBox], depth: int) -> list[str]:
    """What the boxes and edges leave unsaid."""
    tree, said = view.tree, closing_sentences(view)
    if conditions := premises(view, view.drawn_threshold, style.LIST_LIMIT):
        said.insert(0, f"Node {view.root} has the rows with " + clip("\nand ".join(conditions)))
    if view.full:
        nodes = [box.node for box in shown if box.node is not None and not box.is_cut]
        if (tree._missing_branch[nodes] == BLEND).any():
            said.append("A missing value follows every edge.")
        if tree._multiway and np.isnan(tree.threshold[nodes]).any():
            said.append("A value on no edge stops at its split.")
    if depth < (deepest := len(levels(view)) - 1):
        leaves = leaf_counts(tree)[view.root]
        said.append(f"Cut at depth {depth} of {deepest}; {leaves:,} leaves in all.")
    return said


def _node_box(view: View, entry: Entry, parent: int, look: Look, gains: Gains) -> NodeBox:
    tree, node = view.tree, entry.node
    is_leaf = bool(tree._is_leaf[node])
    lines = _facts(view, node, look, gains)
    if entry.hidden_leaves:
        lines.append(entry.note)
    elif not is_leaf:
        lines.insert(0, formatting.name(view.columns[tree.feature[node]].name))
    return NodeBox(
        parent,
        entry.depth,
        label="" if entry.condition is None else clip(_label(view, entry.condition)),
        title=clip(lines[0]),
        details=clip("\n".join(lines[1:])),
        n_rows=tree.n_node_samples.item(node),
        node=node,
        is_leaf=is_leaf,
        is_cut=bool(entry.hidden_leaves),
    )


def _facts(view: View, node: int, look: Look, gains: Gains) -> list[str]:
    """The prediction, and then the figures that `look` asks for, with or without their names."""
    prediction, rows = outcome(view, node, digits=style.PICTURE_DIGITS, of_class=view.of_class)
    is_named = look.label == "all" or (look.label == "root" and node == view.root)
    n_rows, all_rows = view.tree.n_node_samples[[node, 0]].tolist()
    if look.proportion:
        rows = formatting.percent(n_rows / all_rows) + (" of rows" if is_named else "")
    elif not is_named:
        rows = f"{n_rows:,}"
    lines = [with_target(view.tree, prediction) if is_named else prediction, rows]
    if view.gains:
        lines += gains.named(node)
    elif look.impurity:
        lines.append(gains.named(node)[0] if is_named else gains.impurity(node))
    if look.node_ids:
        lines.append(f"node {node}" if is_named else f"#{node}")
    return lines


def _box_of_branches(
    tree: Tree, nodes: Int[np.ndarray, "some"], parent: int, depth: int
) -> NodeBox:
    n_rows = int(tree.n_node_samples[nodes].sum())
    title, details = f"{len(nodes):,} more branches", formatting.rows(n_rows)
    return NodeBox(parent, depth, "", title, details, n_rows, node=None, is_cut=True)


def _label(view: View, condition: Condition) -> str:
    """The condition without its column, which the box above names."""
    phrase = condition.phrase(limit=style.LIST_LIMIT, write=view.drawn_threshold)
    first, *others = phrase.pieces()
    lines = [_SYMBOLS.get(phrase.operator, f"{phrase.operator} ") + first]
    # Lines break between categories, never inside one.
    for piece in others:
        if len(f"{lines[-1]} {piece}") > WRAP:
            lines.append(piece)
        else:
            lines[-1] += f" {piece}"
    if phrase.alternatives:
        lines.append("or " + " or ".join(phrase.alternatives))
    return "\n".join(lines)
