"""The tree in Graphviz's DOT language."""

from dataclasses import replace

from jaxtree._export import style
from jaxtree._export.conditions import Condition
from jaxtree._export.gains import Gains
from jaxtree._export.outcomes import centre_of_target, closing_sentences, outcome, with_target
from jaxtree._export.outline import Entry, outline, premises
from jaxtree._export.view import View

HEADER = f"""digraph tree {{
  ordering=out;
  node [shape=box, style="rounded,filled", fillcolor=white, fontname="Helvetica", fontsize=11];
  edge [arrowhead=none, color="{style.EDGE}", fontname="Helvetica", fontsize=10];"""
# A line has a prediction for each output, and Graphviz fails on one of some thousand characters.
LONGEST_BOX_LINE = 500

# Graphviz reads backslash sequences and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def to_dot(view: View, max_depth: int | None) -> str:
    tree, view = view.tree, _with_short_labels(view)
    lines, colours = [HEADER], style.class_colours(view)
    gains = Gains(view) if view.gains else None
    if remarks := _remarks(view):
        caption = _quote("\n".join(["", *remarks]))
        lines.append(f'  graph [label={caption}, fontname="Helvetica", fontsize=10];')
    for entry in outline(view, max_depth):
        name = f"stop{entry.node}" if entry.stop else entry.node
        lines.append(f"  {name} [{_box(view, entry, colours, gains)}];")
        if (condition := entry.condition) is not None:
            parent = entry.node if entry.stop else tree._parent[entry.node]
            # The spaces keep the label clear of a wide edge.
            label = _quote(f"  {_edge_label(view, condition)}  ")
            width = style.edge_width(view, 0 if entry.stop else tree.n_node_samples[entry.node])
            lines.append(f"  {parent} -> {name} [label={label}, penwidth={width:.1f}];")
    return "\n".join([*lines, "}\n"])


def _remarks(view: View) -> list[str]:
    said = []
    if conditions := premises(view, view.drawn_threshold, style.LIST_LIMIT):
        rule = "\nand ".join(conditions)
        said.append(style.clip(f"Node {view.root} has the rows with {rule}.", LONGEST_BOX_LINE))
    if view.labels is None and view.tree._schema.target is not None:
        said.append(f"Each box gives the {_short(centre_of_target(view.tree))}.")
    return said + closing_sentences(view)


def _with_short_labels(view: View) -> View:
    if view.labels is None:
        return view
    return replace(view, labels=[[_short(label) for label in labels] for labels in view.labels])


def _edge_label(view: View, condition: Condition) -> str:
    """Each name and value is cut by itself, so that a long one hides no other."""
    phrase = condition.phrase(limit=style.LIST_LIMIT, write=view.drawn_threshold)
    phrase = phrase._replace(
        values=list(map(_short, phrase.values)), lower=phrase.lower and _short(phrase.lower)
    )
    return phrase.about(replace(condition.column, name=_short(condition.column.name)))


def _short(value: object) -> str:
    return style.clip_line(str(value))


def _box(view: View, entry: Entry, colours: dict[int, str], gains: Gains | None) -> str:
    tree, node = view.tree, entry.node
    prediction, rows = outcome(
        view, node, stop=entry.stop, digits=style.PICTURE_DIGITS, of_class=view.of_class
    )
    figures = ", ".join(gains.named(node)) if gains and not entry.stop else ""
    lines = filter(
        None, [with_target(tree, prediction), f"node {node}, {rows}", figures, entry.note]
    )
    attributes = "label=" + _quote(style.clip("\n".join(lines), LONGEST_BOX_LINE))
    if entry.stop or entry.hidden_leaves:
        return f'{attributes}, style="rounded,dashed"'
    if view.of_class is not None:
        shown, strength = view.of_class, tree.value.item(node, 0, view.of_class)
    elif tree._is_leaf[node]:
        shown, strength = int(tree._best_class(tree.value[node, 0])), 1.0
    else:
        return attributes
    colour, opacity = colours.get(shown, style.OTHER_CLASSES), round(255 * style.TINT * strength)
    return f'{attributes}, fillcolor="{colour}{opacity:02x}"'


def _quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
