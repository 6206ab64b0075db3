"""The tests as CASE expressions.

Parsers limit nesting, so each split passes its bushiest branch on to the next WHEN of the same
CASE. Nesting then grows with the logarithm of the number of leaves, whatever the depth.
"""

from jaxtree._export.sql.conditions import Conditions
from jaxtree._export.sql.forks import Fork

# Text, or a subtree that is still to be written, with its indent.
Piece = str | tuple[Fork, str]


def cases(root: Fork | str, conditions: Conditions) -> str:
    """The result of the way that a row takes; NULL for a row that blends."""
    if isinstance(root, str):
        return root
    dialect = conditions.dialect
    if dialect.max_nesting is not None and root.nesting > dialect.max_nesting:
        raise ValueError(
            f"This tree is too deep for {dialect.title}: it needs {root.nesting} nested CASE "
            f"expressions, and the limit is {dialect.max_nesting}. Prune it, fit it with "
            f"max_depth={dialect.max_nesting}, or use another dialect."
        )
    written: list[str] = []
    pending: list[Piece] = [(root, "")]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
        else:
            pending.extend(reversed(_case(*piece, conditions)))
    return "".join(written)


def _case(fork: Fork | str, indent: str, conditions: Conditions) -> list[Piece]:
    pieces: list[Piece] = ["CASE"]
    when = f"\n{indent}  WHEN"
    while isinstance(fork, Fork):
        if fork.blends:
            pieces.append(f"{when} {conditions.is_missing(fork.feature)} THEN NULL")
        for end, condition in fork.ways[:-1]:
            pieces.append(f"{when} {conditions.holds(condition, fork.is_present)} THEN ")
            pieces.append(end if isinstance(end, str) else (end, indent + "  "))
        fork = fork.ways[-1].end
    return [*pieces, f"\n{indent}  ELSE {fork}\n{indent}END"]
