"""A table's text as values: each column's kind, the readings that suit it, and the one to take."""

import re
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli import categories, dates, numbers, times
from jaxtree._cli.names import quote
from jaxtree._cli.table import Table
from jaxtree._cli.text import BLANKS, FEW_VALUES, Choice, Text
from jaxtree._export.formatting import number
from jaxtree._storage.spelling import Reading

# "Nearly all": above the three quarters of a scale such as 2, 3, 4, "5 or more".
NEARLY_ALL = 0.8
LEADING_ZERO = r"0\d+"
_DASHES = ("-", "--", "–", "—")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")

Styles = set[str | None]


def kind_of(text: Text, options: Namespace) -> str:
    """Judged from all of the cells."""
    text = text.without((*BLANKS, *_DASHES))
    if text.cells.null_count == len(text.cells):
        return "category"
    if dates.first_fit(text, options.date_format):
        return "date"
    if text.plain_numbers is not None:
        if text.contains(".") or not text.share(LEADING_ZERO) or text.share(r"\d+") < 1:
            return "number"
        warnings.warn(
            f"Column {quote(text.name)} is read as categories, since it has "
            f"{text.first(text.matches(LEADING_ZERO))}. For numbers, pass --numeric.",
            stacklevel=1,
        )
        return "category"
    if text.cast(pa.timestamp("us")) is not None:
        return "date"
    is_duration = _nearly_all(text, text.distinct.matches(times.DURATION))
    # 18.00.00 has the shape of a date.
    if is_duration and not dates.first_fit(text, ["%d.%m.%y"]):
        return "duration"
    if _nearly_all(text, dates.look_alike(text.distinct)):
        return "date"
    return "number" if _nearly_all(text, numbers.look_alike(text.distinct, options)) else "category"


def read_columns(
    table: Table, wanted: list[tuple[Text, str, Reading]], options: Namespace
) -> dict[str, Choice]:
    """Each text as its kind. The reading is the model's, or in `fit` has only the markers.

    Where a column's own cells allow several readings, the first of these decides: the options,
    the model, the file's other columns, and for 1.200 outside a file of semicolons, custom.
    """
    found, settled, abandoned = {}, Styles(), Styles()
    for text, kind, known in wanted:
        found[text.name] = choices = _choices(table, text, kind, known, options)
        if len(choices) == 1 and text.name not in table.decimals and _style(choices[0].reading):
            settled.add(style := _style(choices[0].reading))
            # This file is not spelled as the model's was.
            abandoned |= {_style(known)} - {style}
    chosen = {}
    for text, kind, known in wanted:
        choices = found[text.name]
        for prefers in _preferences(table, text.name, known, options, settled, abandoned):
            is_telling = any(not one.values.equals(choices[0].values) for one in choices[1:])
            choices = (is_telling and [one for one in choices if prefers(one.reading)]) or choices
        reading, values, _ = _only(text, choices)
        if kind == "number":
            decimal, thousands = reading.decimal or options.decimal, options.thousands
            reading = replace(reading, decimal=decimal, thousands=reading.thousands or thousands)
            values = numbers.without_marked(values, reading)
        chosen[text.name] = Choice(replace(reading, kind=kind), values)
    _check_markers(options, settled)
    return chosen


def _choices(
    table: Table, text: Text, kind: str, known: Reading, options: Namespace
) -> list[Choice]:
    text.refuse_spreadsheet_errors()
    if kind == "category":
        return [Choice(known, text.cells if options.keep_case else categories.merged(text))]
    text = text.without(BLANKS)
    if text.cells.null_count == len(text.cells):
        return [Choice(Reading(missing=known.missing), text.cells.cast(pa.float64()))]
    if kind == "number":
        return numbers.choices(text, known, options)
    if kind == "date":
        declared = table.date_formats.get(text.name)
        formats = [declared] if declared else options.date_format
        known = replace(known, century=options.century or known.century)
        return dates.choices(text, known, formats, options.zone or known.zone)
    if kind == "duration":
        bare, clock = times.without_clock(text, known.zone)
        known = replace(known, zone=clock)
        values, example = times.durations(bare), "26:30:00, 8:30 AM or '1 day 02:30:00'"
    else:
        position = pc.index_in(pc.utf8_lower(text.cells), pa.array(_TRUE + _FALSE))
        values, example = pc.less(position, len(_TRUE)), "true or false"
    text.refuse(text.unread(values), f"where a {kind} should be. Write it as {example}.")
    return [Choice(known, values)]


def _preferences(
    table: Table, name: str, known: Reading, options: Namespace, settled: Styles, abandoned: Styles
) -> list[Callable[[Reading], bool]]:
    def is_the_models(reading: Reading) -> bool:
        is_alike = _style(reading) == _style(known) and reading.thousands in (None, known.thousands)
        return is_alike and _style(known) not in abandoned

    def is_customary(reading: Reading) -> bool:
        is_plain = not (reading.thousands or table.has_semicolons or known.decimal == ",")
        return reading.decimal == "." and (is_plain or reading.unit in ("$", "US$", "£"))

    mark = table.decimals.get(name, options.decimal)
    return [
        lambda reading: bool(mark) and reading.decimal == mark,
        is_the_models,
        lambda reading: _style(reading) in settled,
        is_customary,
    ]


def _style(reading: Reading) -> str | None:
    """What columns of one file tend to share: the order of a date, or the decimal mark."""
    return reading.date_format.lower() if reading.date_format else reading.decimal


def _only(text: Text, choices: list[Choice]) -> Choice:
    first, *rivals = choices
    for rival in rivals:
        differ = pc.not_equal(first.values, rival.values).fill_null(False)
        if (row := pc.index(differ, True).as_py()) >= 0:
            ways = {_shown(one.values[row].as_py()): one.option for one in reversed(choices)}
            listed = " or ".join(f"{value} ({option})" for value, option in reversed(ways.items()))
            text.refuse(differ, f"which may be {listed}. Pass the option that fits.")
    # Readings that agree on every cell tell nothing of a later file.
    untold = replace(first.reading, decimal=None, date_format=None)
    return first._replace(reading=untold) if rivals else first


def _shown(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _check_markers(options: Namespace, styles: Styles) -> None:
    pairs = re.findall(r"[+-]?\d+,\d+", " ".join(options.missing_as_given or ()))
    if pairs and "," in styles and not options.decimal:
        raise ValueError(
            f"The file has decimal commas, so {pairs[0]} in --missing may be one number or two. "
            "For one, pass --decimal , as well; for two, repeat --missing."
        )


def _nearly_all(text: Text, of_distinct: pa.ChunkedArray) -> bool:
    share = pc.mean(of_distinct := of_distinct.fill_null(False)).as_py()
    is_varied = share > 0.5 and share * len(of_distinct) > FEW_VALUES
    return share > 0 and (is_varied or pc.mean(text.spread(of_distinct)).as_py() >= NEARLY_ALL)
