"""The commands and their options."""

import argparse
import codecs
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn
from zoneinfo import available_timezones

from jaxtree import __version__
from jaxtree._export.sql.dialects import DIALECTS

_DATA = "a CSV or other delimited text file, or a Parquet, .arff or .xlsx file"
# Options that go to the estimator under their own names.
PARAMETERS = (
    *("ccp_alpha", "class_weight", "criterion", "device", "max_depth", "max_leaf_nodes"),
    *("min_samples_category", "min_samples_leaf", "n_estimators", "n_jobs", "splitter"),
)
FLAGS = {name: "--" + name.replace("_", "-") for name in (*PARAMETERS, "pruning")}
FLAGS |= {"n_estimators": "--trees", "n_jobs": "--jobs"}
FLAGS |= {"random_state": "--seed", "sample_weight": "--weight"}
_NOT_FOR_FORESTS = {
    "pruning": "limit its trees with --min-samples-leaf or --max-depth",
    "splitter": "every split is the best among its drawn columns",
    "holdout": "each row is scored by the trees that did not draw it",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"jaxtree: error: {message}\nSee {self.prog} --help.\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    root = _Parser(prog="jaxtree", description="Fit, apply and read exact trees and forests.")
    root.add_argument("--version", action="version", version=f"jaxtree {__version__}")
    commands = root.add_subparsers(dest="command", required=True)
    _fit(commands.add_parser("fit", help="fit a tree or a forest to a table, and print its score"))
    _predict(commands.add_parser("predict", help="write a prediction for each row, as CSV"))
    _score(commands.add_parser("score", help="score a saved model on a table that has the target"))
    _show(commands.add_parser("show", help="print or draw a saved tree"))
    options = root.parse_args(argv)
    if conflict := _conflict(options):
        commands.choices[options.command].error(conflict)
    if options.command != "show":
        _settle_marks(options)
    return options


def _conflict(options: argparse.Namespace) -> str | None:
    if options.command != "show" and options.decimal and options.decimal == options.thousands:
        return f"--decimal and --thousands are both {options.decimal!r}; they must differ."
    if options.command != "fit":
        return None
    if options.algorithm == "forest":
        for name, why in _NOT_FOR_FORESTS.items():
            if getattr(options, name) is not None:
                return f"--{name} does not apply to --algorithm forest: {why}."
    elif options.n_estimators:
        return "--trees is the size of a forest; pass --algorithm forest too."
    if options.pruning in ("cv", "cv_1se") and options.ccp_alpha:
        return f"--pruning {options.pruning} chooses --ccp-alpha itself; leave out one of the two."
    if options.splitter == "lookahead":
        if not (options.max_depth or options.max_leaf_nodes):
            return "--splitter lookahead needs --max-depth, --max-leaf-nodes or both."
        for flag, value in (("--criterion", options.criterion), ("--pruning", options.pruning)):
            if value in ("gain_ratio", "absolute_error", "pre"):
                return f"--splitter lookahead cannot go with {flag} {value}."
    return None


def _settle_marks(options: argparse.Namespace) -> None:
    """One mark in numbers implies the other, and with decimal commas -200,0 is one marker."""
    options.decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands)
    options.missing_as_given = options.missing
    if options.missing is not None:
        marker = r"[+-]?\d+,\d+(?=,|$)|[^,]+" if options.decimal == "," else "[^,]+"
        words = (word for given in options.missing for word in re.findall(marker, given))
        options.missing = tuple(filter(None, map(str.strip, words)))


def _fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--weight", metavar="COLUMN", help="how much each row counts")
    add("--output", "-o", metavar="MODEL", help="where to save the model, fitted on all rows")
    algorithms = ["cart", "id3", "c45", "forest"]
    add("--algorithm", choices=algorithms, default="cart", type=str.lower, help="default: cart")
    trees = "the size of a forest; default: 100"
    add("--trees", type=_at_least(1), metavar="N", dest="n_estimators", help=trees)
    add("--task", choices=["classification", "regression"], help="default: by the target's values")

    add = command.add_argument_group(
        "columns (repeat an option, or list names with commas)"
    ).add_argument
    for option, meaning in [
        ("--drop", "leave these out"),
        ("--categorical", "treat these as categories"),
        ("--numeric", "treat these as numbers, even with leading zeros"),
    ]:
        add(option, action="append", default=[], metavar="COLUMNS", help=meaning)
    add("--keep-case", action="store_true", help="count 'Red' and 'red' as different categories")

    add = command.add_argument_group("the tree, or each tree of a forest").add_argument
    add(
        "--pruning",
        choices=["none", "cv_1se", "cv", "pessimistic", "reduced_error", "pre"],
        help="default: cv_1se for cart, pessimistic for c45, none for id3; not for a forest",
    )
    add(
        "--ccp-alpha", type=_at_least(0, float), metavar="ALPHA", help="prune at this cost per leaf"
    )
    add("--max-depth", type=_at_least(1), metavar="N", help="the most splits on a path")
    add("--max-leaf-nodes", type=_at_least(2), metavar="N", help="the most leaves (cart, forest)")
    add("--splitter", choices=["best", "random", "lookahead"], help="how to find splits (cart)")
    add("--min-samples-leaf", type=_at_least(1), metavar="N", help="the fewest rows in a leaf")
    rare = "rarer categories move as one (cart, forest); default: auto"
    add("--min-samples-category", type=_count_or_auto, metavar="N|auto", help=rare)
    criteria = ["gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "poisson"]
    add("--criterion", choices=criteria, help="what a split lowers (cart, forest)")
    add("--class-weight", choices=["balanced"], help="make the classes count alike")
    add("--holdout", type=_share, metavar="SHARE", help="rows to score a tree on; default: 0.2")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="for all that is drawn at random")
    _add_hardware(command)
    _add_spelling(command)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help=_DATA)
    add("--output", "-o", metavar="FILE", help="default: standard output")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy this column through")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--node", action="store_true", help="add the node where the row stops in a tree")
    _add_hardware(command)
    _add_spelling(command)


def _score(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help=_DATA)
    add("--target", metavar="COLUMN", help="default: the one that fit was given")
    add("--weight", metavar="COLUMN", help="default: the one that fit was given; '' for none")
    add("--output", "-o", metavar="FILE", help="write the scores of a tree's rules, as CSV")
    _add_hardware(command)
    _add_spelling(command)


def _show(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    formats = ["text", "rules", "csv", "dot", "html", "sql", "onnx"]
    add("--format", choices=formats, help="default: text, or by the extension of --output")
    add("--output", "-o", metavar="FILE", help="also a picture; default: standard output")
    add("--plot", metavar="FILE", help="draw the tree in a .png, .svg or .pdf file")
    add("--max-depth", type=_at_least(0), metavar="N", help="for text, dot and pictures")
    add("--dialect", choices=list(DIALECTS), default="duckdb", help="for sql; default: duckdb")
    add("--probability", metavar="CLASS", help="the SQL for this class's probability")


def _add_hardware(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("hardware").add_argument
    add("--device", choices=["cpu", "gpu"], help="default: JAX's")
    add("--jobs", type=_jobs, metavar="N", dest="n_jobs", help="CPU threads; default: all cores")


def _add_spelling(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how the file is written").add_argument
    add("--no-header", action="store_true", help="name the columns 1, 2, ...")
    add("--sheet", metavar="NAME", help="of a workbook; default: the first")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="or tab, or spaces; default: detected")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="'.' or ',', where both would fit")
    add("--thousands", choices=[",", ".", " ", "'"], metavar="CHAR", help="as the ',' in 1,234")
    add("--unit", action="append", default=[], metavar="SIGN", help="one more to read past")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252")
    add("--date-format", action="append", default=[], metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--century", type=_at_least(100), metavar="YEAR", help="the first that a year 00-99 can be")
    add("--zone", type=_zone, metavar="NAME", help="for IST and the like, such as Asia/Kolkata")
    add(
        "--missing",
        action="append",
        metavar="WORDS",
        help="what means missing besides an empty cell, with commas between; default: NA,N/A,? "
        "and the like",
    )


def _share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not at least 0 and below 1")
    return float(text)


def _count_or_auto(text: str) -> int | str:
    return text if text == "auto" else _at_least(1)(text)


def _at_least(least: int, kind: type = int) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        with suppress(ValueError):
            if kind(text) >= least:
                return kind(text)
        number = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {number} from {least}")

    return read


def _jobs(text: str) -> int:
    if not re.fullmatch(r"-?[1-9]\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no number of threads, nor -1 for all")
    return int(text)


def _zone(text: str) -> str:
    if not re.fullmatch(r"[+-]\d\d:\d\d", text) and text not in available_timezones():
        raise argparse.ArgumentTypeError(f"{text!r} is no zone, such as Asia/Kolkata or +05:30")
    return text


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding") from None
