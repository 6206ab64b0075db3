"""The tree in Graphviz's DOT language."""

from jaxtree._export import style, words
from jaxtree._export.outline import Entry, outline, training_rows
from jaxtree._tree import Tree

HEADER = f"""digraph tree {{
  ordering=out;
  node [shape=box, style="rounded,filled", fillcolor=white, fontname="Helvetica", fontsize=11];
  edge [arrowhead=none, color="{style.EDGE}", fontname="Helvetica", fontsize=10];"""
# The opacity of a leaf's fill, in hexadecimal: black text stays legible on every colour.
TINT = "59"

# Graphviz reads backslash sequences and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def to_dot(tree: Tree, max_depth: int | None) -> str:
    lines, colours = [HEADER], style.class_colours(tree)
    for entry in outline(tree, max_depth):
        name = f"stop{entry.node}" if entry.stop else entry.node
        lines.append(f"  {name} [{_box(tree, entry, colours)}];")
        if (condition := entry.condition) is not None:
            parent = entry.node if entry.stop else tree._parent[entry.node]
            phrase = condition.phrase(words.name(condition.column.name), style.LIST_LIMIT)
            # The spaces keep the label clear of a wide edge.
            label = _quote(f"  {phrase}  ")
            width = style.edge_width(tree, 0 if entry.stop else tree.n_node_samples[entry.node])
            lines.append(f"  {parent} -> {name} [label={label}, penwidth={width:.1f}];")
    return "\n".join([*lines, "}\n"])


def _box(tree: Tree, entry: Entry, colours: dict[int, str]) -> str:
    outcome = words.prediction(tree, entry.node, style.PICTURE_DIGITS)
    label = f"{outcome}\nnode {entry.node}, {training_rows(tree, entry)}\n{entry.note}"
    attributes = f"label={_quote(label.rstrip())}"
    if entry.stop or entry.hidden_leaves:
        return f'{attributes}, style="rounded,dashed"'
    if tree._is_leaf[entry.node]:
        best = int(tree._best_class(tree.value[entry.node, 0]))
        return f'{attributes}, fillcolor="{colours.get(best, style.OTHER_CLASSES)}{TINT}"'
    return attributes


def _quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
