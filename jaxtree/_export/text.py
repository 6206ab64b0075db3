"""The tree as indented text."""

from collections.abc import Iterator

from jaxtree._export.gains import Gains
from jaxtree._export.outcomes import closing_sentences, outcome
from jaxtree._export.outline import Entry, outline, premises
from jaxtree._export.view import View


def to_text(view: View, max_depth: int | None, spacing: int = 3, show_weights: bool = False) -> str:
    """`spacing` and `show_weights` are those of scikit-learn's `export_text`."""
    closing = " ".join(closing_sentences(view))
    return "\n".join(filter(None, [*lines(view, max_depth, spacing, show_weights), closing]))


def lines(
    view: View, max_depth: int | None, spacing: int = 3, show_weights: bool = False
) -> Iterator[str]:
    gains = Gains(view) if view.gains else None
    for entry in outline(view, max_depth):
        prediction, rows = outcome(view, entry.node, stop=entry.stop, of_class=view.of_class)
        facts = [f"node {entry.node}", rows]
        if gains and not entry.stop:
            facts += gains.named(entry.node)
        if show_weights and view.labels is not None and view.tree._is_leaf[entry.node]:
            facts.append(_weights(view, entry.node))
        label = _label(view, entry, spacing)
        yield f"{label}: {prediction} [{', '.join(facts)}] {entry.note}".rstrip()


def _label(view: View, entry: Entry, spacing: int) -> str:
    if (condition := entry.condition) is None:
        return " and ".join(premises(view, view.threshold)) or "all rows"
    indent = f"|{' ' * spacing}" * (entry.depth - 1) + f"|{'-' * (spacing - 1)} "
    return indent + condition.phrase(write=view.threshold).about(condition.column)


def _weights(view: View, node: int) -> str:
    """Of each class, for each output. Thousands marks would blur the list."""
    places = 2 if view.decimals is None else view.decimals
    lists = [
        ", ".join(f"{weight:.{places}f}" for weight in weights[:count])
        for weights, count in zip(view.tree._raw[node], view.tree.n_classes, strict=True)
    ]
    return "weights " + "; ".join(f"[{each}]" for each in lists)
