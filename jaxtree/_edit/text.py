"""An edited tree in the form of `to_text`, but with the editor's numbers."""

from collections.abc import Sequence

from jaxtree._export.outcomes import closing_sentences, outcome
from jaxtree._export.outline import outline
from jaxtree._export.view import View
from jaxtree._tree import Tree


def numbered_text(tree: Tree, numbers: Sequence[int]) -> str:
    """`numbers` has the editor's number for each node."""
    view, lines = View.of(tree), []
    for entry in outline(view, None):
        label = f"{'|   ' * (entry.depth - 1)}|-- {entry.condition}" if entry.depth else "all rows"
        said = outcome(view, entry.node, stop=entry.stop)
        lines.append(f"{label}: {said.prediction} [node {numbers[entry.node]}, {said.rows}]")
    if closing := closing_sentences(view):
        lines.append(" ".join(closing))
    return "\n".join(lines)
