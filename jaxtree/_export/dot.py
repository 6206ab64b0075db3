"""The tree in Graphviz's DOT language."""

from dataclasses import replace

from jaxtree._export import style
from jaxtree._export.conditions import Condition
from jaxtree._export.outcomes import closing_sentences, outcome
from jaxtree._export.outline import Entry, outline
from jaxtree._export.view import View

HEADER = f"""digraph tree {{
  ordering=out;
  node [shape=box, style="rounded,filled", fillcolor=white, fontname="Helvetica", fontsize=11];
  edge [arrowhead=none, color="{style.EDGE}", fontname="Helvetica", fontsize=10];"""
# The opacity of a leaf's fill, in hexadecimal: black text stays legible on every colour.
TINT = "59"
# A line has a prediction for each output, and Graphviz fails on one of some thousand characters.
LONGEST_BOX_LINE = 500

# Graphviz reads backslash sequences and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def to_dot(view: View, max_depth: int | None) -> str:
    tree, view = view.tree, _with_short_labels(view)
    lines, colours = [HEADER], style.class_colours(tree)
    if closing := closing_sentences(view):
        caption = _quote("\n".join(["", *closing]))
        lines.append(f'  graph [label={caption}, fontname="Helvetica", fontsize=10];')
    for entry in outline(view, max_depth):
        name = f"stop{entry.node}" if entry.stop else entry.node
        lines.append(f"  {name} [{_box(view, entry, colours)}];")
        if (condition := entry.condition) is not None:
            parent = entry.node if entry.stop else tree._parent[entry.node]
            # The spaces keep the label clear of a wide edge.
            label = _quote(f"  {_edge_label(condition)}  ")
            width = style.edge_width(tree, 0 if entry.stop else tree.n_node_samples[entry.node])
            lines.append(f"  {parent} -> {name} [label={label}, penwidth={width:.1f}];")
    return "\n".join([*lines, "}\n"])


def _with_short_labels(view: View) -> View:
    if view.labels is None:
        return view
    return replace(view, labels=[[_short(label) for label in labels] for labels in view.labels])


def _edge_label(condition: Condition) -> str:
    """Each name and value is cut by itself, so that a long one hides no other."""
    phrase = condition.phrase(limit=style.LIST_LIMIT)
    phrase = phrase._replace(
        values=list(map(_short, phrase.values)), lower=phrase.lower and _short(phrase.lower)
    )
    return phrase.about(replace(condition.column, name=_short(condition.column.name)))


def _short(value: object) -> str:
    return style.clip_line(str(value))


def _box(view: View, entry: Entry, colours: dict[int, str]) -> str:
    tree = view.tree
    prediction, rows = outcome(view, entry.node, stop=entry.stop, digits=style.PICTURE_DIGITS)
    label = style.clip(f"{prediction}\nnode {entry.node}, {rows}\n{entry.note}", LONGEST_BOX_LINE)
    attributes = f"label={_quote(label.rstrip())}"
    if entry.stop or entry.hidden_leaves:
        return f'{attributes}, style="rounded,dashed"'
    if tree._is_leaf[entry.node]:
        best = int(tree._best_class(tree.value[entry.node, 0]))
        return f'{attributes}, fillcolor="{colours.get(best, style.OTHER_CLASSES)}{TINT}"'
    return attributes


def _quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
