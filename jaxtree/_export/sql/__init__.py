"""The tree as one SQL expression."""

from jaxtree._export.sql.blend import Blend
from jaxtree._export.sql.cases import cases
from jaxtree._export.sql.conditions import Conditions
from jaxtree._export.sql.dialects import DIALECTS
from jaxtree._export.sql.forks import Fork, simplified
from jaxtree._export.view import View

OUTPUTS = ("prediction", "probability", "node")


def to_sql(view: View, dialect_name: str, output: str, class_label: object) -> str:
    if dialect_name not in DIALECTS:
        raise ValueError(f"dialect must be one of {tuple(DIALECTS)}, not {dialect_name!r}.")
    if output not in OUTPUTS:
        raise ValueError(f"output must be one of {OUTPUTS}, not {output!r}.")
    if class_label is not None and output != "probability":
        raise ValueError('class_label applies only to output="probability".')
    tree, dialect = view.tree, DIALECTS[dialect_name]
    conditions = Conditions(view, dialect)
    if output == "node":
        nodes = [str(node) for node in range(tree.node_count)]
        return cases(simplified(view, nodes, blends=False), conditions)

    if output == "prediction" and view.labels is not None:
        labels = [dialect.constant(label) for label in view.labels[0]]
        results = [labels[best] for best in tree._best_class(tree.value[:, 0])]
        root = simplified(view, results, tree._blends)
        text = cases(root, conditions)
        if tree._blends and isinstance(root, Fork):
            text = _or_else(text, Blend(conditions).prediction(labels))
        return text

    values = tree.value[:, 0, view.class_index(class_label) if output == "probability" else 0]
    root = simplified(view, [dialect.real(value) for value in values.tolist()], tree._blends)
    text = cases(root, conditions)
    if tree._blends and isinstance(root, Fork):
        text = _or_else(text, Blend(conditions).mean(values))
    return dialect.real_result(text)


def _or_else(cases: str, blend: str) -> str:
    """The cases give NULL for the rows that blend, and only those pay for the arithmetic."""
    return f"COALESCE({cases},\n{blend})"
