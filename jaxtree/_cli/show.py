"""`jaxtree show`: print or draw a saved tree."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TextIO

from jaxtree._cli.output import check_destination, text_output, write_csv
from jaxtree._cli.reading.names import listing, match, quote
from jaxtree._estimators.loading import load
from jaxtree._storage.atomic import replacing

_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".dot": "dot",
    ".htm": "html",
    ".html": "html",
    ".onnx": "onnx",
    ".sql": "sql",
}
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


def run(options: Namespace) -> None:
    for path in filter(None, (options.output, options.plot)):
        check_destination(path, options.model)
    model = load(options.model)
    pictures = [options.plot] if options.plot else []
    if Path(options.output or "").suffix.lower() in _PICTURES:
        if options.format or options.probability is not None:
            raise ValueError(f"{options.output} names a picture; name another file for text.")
        pictures.append(options.output)
    form = options.format or _implied_format(options)
    if not hasattr(model, "tree_") and (form != "onnx" or pictures):
        raise ValueError(
            f"{options.model} holds no single tree to show. A forest can be written only as "
            "ONNX, as in --output forest.onnx."
        )
    depth = {} if options.max_depth is None else {"max_depth": options.max_depth}
    if depth and form not in ("text", "dot") and not pictures:
        raise ValueError(f"--max-depth cuts text, dot and pictures, but not --format {form}.")
    if options.probability is not None and form != "sql":
        raise ValueError(f"--probability goes with --format sql, not {form}.")
    if form == "onnx":
        if not options.output:
            raise ValueError("ONNX is not text; name a file, as in --output tree.onnx.")
        with replacing(options.output) as binary:
            binary.write(model.to_onnx().SerializeToString())
    elif form:
        with text_output(options.output) as file:
            _write(file, model, form, options, depth)
    for picture in pictures:
        _draw(model, picture, depth)


def _implied_format(options: Namespace) -> str | None:
    if options.probability is not None:
        return "sql"
    if options.output:
        suffix = Path(options.output).suffix.lower()
        return None if suffix in _PICTURES else _FORMAT_BY_SUFFIX.get(suffix, "text")
    return None if options.plot else "text"


def _write(file: TextIO, model: Any, form: str, options: Namespace, depth: dict[str, int]) -> None:
    match form:
        case "text":
            print(model.to_text(**depth).rstrip("\n"), file=file)
        case "dot":
            print(model.to_dot(**depth).rstrip("\n"), file=file)
        case "html":
            file.write(model.to_html())
        case "sql" if options.probability is None:
            print(model.to_sql(options.dialect), file=file)
        case "sql":
            label = _class_called(options.probability, model)
            print(model.to_sql(options.dialect, "probability", label), file=file)
        case "rules":
            print(model.rules(), file=file)
        case "csv":
            write_csv(file, list(model.rules().to_dict().items()), escaped=True)


def _class_called(name: str, model: Any) -> Any:
    if model.tree_._classes is None:
        raise ValueError("--probability needs a classifier, and this model is a regressor.")
    labels = model.tree_._classes[0].tolist()
    if not (found := match([name], [str(label) for label in labels])):
        raise ValueError(f"The model has no class {quote(name)}. It has {listing(labels)}.")
    return labels[found[name]]


def _draw(model: Any, path: str, depth: dict[str, int]) -> None:
    from matplotlib import pyplot

    # A file needs no window, and so no display.
    pyplot.switch_backend("agg")
    figure = model.plot(**depth).figure
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=150, bbox_inches="tight")
    pyplot.close(figure)
