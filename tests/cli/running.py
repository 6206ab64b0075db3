"""Running the command in this process, on files in a temporary folder."""

import csv
import io
from typing import NamedTuple

import numpy as np

from jaxtree._cli.arguments import parse
from jaxtree._cli.main import main
from jaxtree._cli.reading.training import read_training

HEADER = ["age", "income", "colour", "label"]
# The options for a tree that is neither pruned nor scored.
WHOLE = ("--pruning", "none", "--holdout", "0")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))

    @property
    def error(self):
        """The message of a run that failed as it should: one line, and nothing else printed."""
        assert (self.status, self.out) == (1, "")
        [message] = [line for line in self.err.splitlines() if "jaxtree: warning" not in line]
        assert message.startswith("jaxtree: error: ")
        return message


def run(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return Result(status, *capsys.readouterr())


def people(count=60):
    """Rows of text. The label is "yes" for red above 40, and for the others up to 40."""
    rng = np.random.default_rng(0)
    rows = []
    for row in range(count):
        age, colour = int(rng.choice([25, 30, 50, 60])), str(rng.choice(["red", "red", "green"]))
        income = "" if row % 7 == 3 else f"{rng.uniform(1000, 9000):.2f}"
        rows.append([str(age), income, colour, "yes" if (age > 40) == (colour == "red") else "no"])
    return rows


def as_text(rows, header=HEADER, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in [header, *rows])


def two_columns(*pairs):
    return as_text(pairs, ["x", "label"], "\t")


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def training(path, *options, target="label"):
    """What `fit` would learn from."""
    return read_training(parse(["fit", str(path), "--target", target, *options]))
