"""The tree as indented text."""

from jaxtree._export.outcomes import closing_sentences, outcome
from jaxtree._export.outline import Entry, outline
from jaxtree._export.view import View


def to_text(view: View, max_depth: int | None) -> str:
    lines = [_line(view, entry) for entry in outline(view, max_depth)]
    if closing := closing_sentences(view):
        lines.append(" ".join(closing))
    return "\n".join(lines)


def _line(view: View, entry: Entry) -> str:
    label = f"{'|   ' * (entry.depth - 1)}|-- {entry.condition}" if entry.depth else "all rows"
    prediction, rows = outcome(view, entry.node, stop=entry.stop)
    return f"{label}: {prediction} [node {entry.node}, {rows}] {entry.note}".rstrip()
