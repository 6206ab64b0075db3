"""`jaxtree show`: print or draw a saved tree."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from jaxtree._cli.output import check_destination, write_csv
from jaxtree._estimators.loading import load
from jaxtree._storage.atomic import replacing


def run(options: Namespace) -> None:
    model = load(options.model)
    form = options.format or (None if options.plot else "text")
    depth = {} if options.max_depth is None else {"max_depth": options.max_depth}
    if depth and form in ("rules", "csv", "sql") and not options.plot:
        raise ValueError(f"--max-depth cuts text, dot and --plot, but not --format {form}.")
    match form:
        case "text":
            print(model.to_text(**depth).rstrip("\n"))
        case "dot":
            print(model.to_dot(**depth).rstrip("\n"))
        case "sql":
            print(model.to_sql(options.dialect))
        case "rules":
            print(model.rules())
        case "csv":
            write_csv(sys.stdout, list(model.rules().to_dict().items()))
    if options.plot:
        check_destination(options.plot, options.model)
        _draw(model, options.plot, depth)


def _draw(model: Any, path: str, depth: dict[str, int]) -> None:
    from matplotlib import pyplot

    # A file needs no window, and so no display.
    pyplot.switch_backend("agg")
    figure = model.plot(**depth).figure
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=150, bbox_inches="tight")
    pyplot.close(figure)
