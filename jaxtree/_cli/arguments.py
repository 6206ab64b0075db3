"""The commands and their options."""

import argparse
import codecs
from typing import NoReturn

from jaxtree import __version__

_DATA = "a CSV or other delimited text file, or a Parquet, .arff or .xlsx file"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"jaxtree: error: {message}\nSee {self.prog} --help.\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="jaxtree", description="Fit, apply and read exact decision trees.")
    root.add_argument("--version", action="version", version=f"jaxtree {__version__}")
    commands = root.add_subparsers(dest="command", required=True)
    _fit(commands.add_parser("fit", help="fit a tree to a table, and print its top and its score"))
    _predict(commands.add_parser("predict", help="write a prediction for each row, as CSV"))
    _show(commands.add_parser("show", help="print or draw a saved tree"))
    return root


def _fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--weight", metavar="COLUMN", help="how much each row counts")
    add("--output", "-o", metavar="MODEL", help="where to save the tree, fitted on all rows")
    add("--algorithm", choices=["cart", "id3", "c45"], default="cart", type=str.lower)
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

    add = command.add_argument_group("the tree").add_argument
    add(
        "--pruning",
        choices=["none", "cv_1se", "cv", "pessimistic", "reduced_error", "pre"],
        help="default: cv_1se, or pessimistic for c45",
    )
    add("--ccp-alpha", type=float, metavar="ALPHA", help="prune at this cost per leaf")
    add("--max-depth", type=int, metavar="N", help="the most splits on a path")
    add("--max-leaf-nodes", type=int, metavar="N", help="the most leaves (cart)")
    add("--splitter", choices=["best", "random", "lookahead"], help="how to find splits (cart)")
    add("--min-samples-leaf", type=int, metavar="N", help="the fewest rows in a leaf")
    rare = "rarer categories move as one (cart); default: auto"
    add("--min-samples-category", type=_count_or_auto, metavar="N|auto", help=rare)
    criteria = ["gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "poisson"]
    add("--criterion", choices=criteria, help="what a split lowers (cart)")
    add("--class-weight", choices=["balanced"], help="make the classes count alike")
    add("--holdout", type=_share, default=0.2, metavar="SHARE", help="rows to score on; 0 skips it")
    add("--seed", type=int, default=0, metavar="N", help="draws the held-out rows and the folds")
    _add_hardware(command)
    _add_spelling(command)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    add("data", metavar="DATA", help=_DATA)
    add("--output", "-o", metavar="FILE", help="default: standard output")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy this column through")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--node", action="store_true", help="add the node where the row stops")
    _add_hardware(command)
    _add_spelling(command)


def _show(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    formats = ["text", "rules", "csv", "dot", "sql", "onnx"]
    add("--format", choices=formats, help="default: text, or by the extension of --output")
    add("--output", "-o", metavar="FILE", help="default: standard output")
    add("--plot", metavar="FILE", help="draw the tree in a .png, .svg or .pdf file")
    add("--max-depth", type=int, metavar="N", help="for text, dot and --plot")
    add("--dialect", choices=["sqlite", "duckdb", "postgres"], default="duckdb", help="for sql")
    add("--probability", metavar="CLASS", help="the SQL for this class's probability")


def _add_hardware(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("hardware").add_argument
    add("--device", choices=["cpu", "gpu"], help="default: JAX's")
    add("--jobs", type=int, metavar="N", dest="n_jobs", help="CPU threads; default: all cores")


def _add_spelling(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how the file is written").add_argument
    add("--no-header", action="store_true", help="name the columns 1, 2, ...")
    add("--sheet", metavar="NAME", help="of a workbook; default: the first")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="or tab, or spaces; default: detected")
    add("--decimal", choices=[".", ","], default=".", metavar="CHAR", help="'.' or ','")
    add("--thousands", choices=[",", ".", " ", "'"], metavar="CHAR", help="as the ',' in 1,234")
    add("--unit", action="append", default=[], metavar="SIGN", help="to read past, as $ or %%")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 or utf-16")
    add("--date-format", action="append", default=[], metavar="FORMAT", help="such as %%d/%%m/%%Y")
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
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor auto") from None


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding") from None
