"""Weka's ARFF. liac-arff reads it, once each line is put in the narrower form that it knows."""

import re
from typing import TextIO

import arff
import pyarrow as pa

from jaxtree._cli.table import Table, named

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
# To Weka, blanks part values as commas do.
_BLANKS = re.compile(rf"({_QUOTED})|\s*,\s*|(?<=[^\s{{])\s+(?=[^\s}}])")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)")
# The letters of Java's SimpleDateFormat, longest first, as the codes of strptime.
_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M+": "%m", "d+": "%d", "H+": "%H"}
_CODES |= {"h+": "%I", "m+": "%M", "s+": "%S", "S+": "%g", "a": "%p", "E+": "%a", "[ZX]+": "%z"}


def read_arff(text: TextIO) -> Table:
    date_formats: list[str | None] = []

    def plain(line: str) -> str:
        line = _COMMENT.sub(r"\1", line).strip()
        if not (attribute := _ATTRIBUTE.match(line)):
            if line.startswith(("@", "{")):
                return re.sub(r"^(@\w+)\t", r"\1 ", line)
            return _with_commas(line)
        name, kind, pattern = attribute.groups()
        is_date = kind.lower() == "date"
        date_formats.append(_strptime(pattern) if is_date else None)
        # liac-arff knows no dates, and cuts off an `integer`'s decimals, which Weka keeps.
        kind = {"date": "string", "integer": "numeric"}.get(kind.lower(), _with_commas(kind))
        return f"@attribute {name} {kind}"

    try:
        content = arff.load(map(plain, text))
    except arff.ArffException as error:
        # Its own `str` fails on a line that holds a %.
        cause = error.message.replace("%d", str(error.line), 1)
        raise ValueError(f"The ARFF file cannot be read. {cause}") from None
    names, columns, tasks = [], [], {}
    for position, (name, kind) in enumerate(content["attributes"]):
        is_number = kind in ("NUMERIC", "REAL")
        cells = [row[position] for row in content["data"]]
        names.append(name)
        columns.append(pa.chunked_array([cells], pa.float64() if is_number else pa.string()))
        tasks[name] = "regression" if is_number else "classification"
    dated = {name: pattern for name, pattern in zip(names, date_formats, strict=True) if pattern}
    return Table(named(names, columns), frozenset(names).difference(dated), tasks, dated)


def _with_commas(values: str) -> str:
    return _BLANKS.sub(lambda found: found[1] or ",", values)


def _strptime(declared: str) -> str:
    def code(letters: re.Match[str]) -> str:
        codes = (code for pattern, code in _CODES.items() if re.fullmatch(pattern, letters[0]))
        return next(codes, letters[0].strip("'"))

    if re.fullmatch(_QUOTED, declared):
        declared = declared[1:-1].replace("\\", "")
    return re.sub(r"'[^']*'|([a-zA-Z])\1*", code, declared) or "%Y-%m-%d"
