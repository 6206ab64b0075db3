"""Weka's ARFF. liac-arff reads it, once each line is put in the narrower form that it knows."""

import re
from typing import TextIO

import arff
import pyarrow as pa

from jaxtree._cli.reading.table import Table, named
from jaxtree._storage.spelling import Reading

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
# To Weka, blanks part values as commas do.
_BLANKS = re.compile(rf"({_QUOTED})|\s*,\s*|(?<=[^\s{{])\s+(?=[^\s}}])")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "date": "date"}
# The letters of Java's SimpleDateFormat, longest first, as the codes of strptime.
_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M+": "%m", "d+": "%d", "H+": "%H"}
_CODES |= {"h+": "%I", "m+": "%M", "s+": "%S", "S+": "%g", "a": "%p", "E+": "%a", "[ZX]+": "%z"}


def read_arff(text: TextIO) -> Table:
    declared = []

    def plain(line: str) -> str:
        line = _COMMENT.sub(r"\1", line).strip()
        if not (attribute := _ATTRIBUTE.match(line)):
            if line.startswith(("@", "{")):
                return re.sub(r"^(@\w+)\t", r"\1 ", line)
            return _with_commas(line)
        name, kind, pattern = attribute.groups()
        date_format = _strptime(pattern) if kind.lower() == "date" else None
        declared.append(Reading(_KINDS.get(kind.lower(), "category"), date_format=date_format))
        # liac-arff knows no dates, and cuts off an `integer`'s decimals, which Weka keeps.
        kind = {"date": "string", "integer": "numeric"}.get(kind.lower(), _with_commas(kind))
        return f"@attribute {name} {kind}"

    try:
        content = arff.load(map(plain, text))
    except arff.ArffException as error:
        # Its own `str` fails on a line that holds a %.
        cause = error.message.replace("%d", str(error.line), 1)
        raise ValueError(f"The ARFF file cannot be read. {cause}") from None
    names, columns = [name for name, _ in content["attributes"]], []
    for position, reading in enumerate(declared):
        kind = pa.float64() if reading.kind == "number" else pa.string()
        columns.append(pa.chunked_array([[row[position] for row in content["data"]]], kind))
    return Table(named(names, columns), True, dict(zip(names, declared, strict=True)))


def _with_commas(values: str) -> str:
    return _BLANKS.sub(lambda found: found[1] or ",", values)


def _strptime(declared: str) -> str:
    def code(letters: re.Match[str]) -> str:
        codes = (code for pattern, code in _CODES.items() if re.fullmatch(pattern, letters[0]))
        return next(codes, letters[0].strip("'"))

    if re.fullmatch(_QUOTED, declared):
        declared = declared[1:-1].replace("\\", "")
    return re.sub(r"'[^']*'|([a-zA-Z])\1*", code, declared) or "%Y-%m-%d"
