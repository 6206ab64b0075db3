"""The tree as indented text."""

from jaxtree._export import words
from jaxtree._export.outline import Entry, outline, training_rows
from jaxtree._tree import Tree


def to_text(tree: Tree, max_depth: int | None) -> str:
    return "\n".join(_line(tree, entry) for entry in outline(tree, max_depth))


def _line(tree: Tree, entry: Entry) -> str:
    label = f"{'|   ' * (entry.depth - 1)}|-- {entry.condition}" if entry.depth else "all rows"
    facts = f"[node {entry.node}, {training_rows(tree, entry)}]"
    return f"{label}: {words.prediction(tree, entry.node)} {facts} {entry.note}".rstrip()
