"""A table's text as values: each column's kind, the readings that suit it, and the one to take."""

import re
from argparse import Namespace
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading import categories, dates, numbers, times
from jaxtree._cli.reading.table import Table, spelled
from jaxtree._cli.reading.text import BLANKS, DASHES, FEW_VALUES, Choice, Text, is_number, is_text
from jaxtree._storage.spelling import Reading

# "Nearly all": above the three quarters of a scale such as 2, 3, 4, "5 or more".
NEARLY_ALL = 0.8
LEADING_ZERO = r"0\d+"
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
# By the start of an Arrow type's name.
_STORED_KINDS = {"bool": "boolean", "date": "date", "timestamp": "date", "duration": "duration"}


def kind_of(text: Text, options: Namespace) -> str:
    """Judged from all of the cells."""
    if text.is_empty:
        return "number"
    if (text := text.without((*BLANKS, *DASHES))).is_empty:
        return "category"
    if dates.first_fit(text, options.date_format):
        return "date"
    if text.plain_numbers is not None:
        if text.contains(".") or not text.share(LEADING_ZERO) or text.share(r"\d+") < 1:
            return "number"
        why = "so it is read as categories. For numbers, pass --numeric."
        text.warn(text.matches(LEADING_ZERO), why)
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
    table: Table, wanted: list[tuple[Text, Reading]], options: Namespace
) -> dict[str, Choice]:
    """Each column by what is known of it: the model's record, or in `fit` perhaps only markers.

    Where a column's own cells allow several readings, the first of these decides: the options,
    the model, the file's other columns, and for 1.200 outside a file of semicolons, custom.
    """
    found = [(text, known, _choices(table, text, known, options)) for text, known in wanted]
    told = {
        (_style(known), _style(choices[0].reading))
        for text, known, choices in found
        if len(choices) == 1 and is_text(text.cells) and not table.of(text.name).decimal
    }
    settled = {now for _, now in told if now}
    # The model's styles in which this file is not spelled.
    abandoned = {then for then, now in told if now and now != then}
    _check_markers(options, settled)

    def rank(name: str, known: Reading, reading: Reading) -> tuple[bool, ...]:
        mark = table.of(name).decimal or options.decimal
        is_alike = _style(reading) == _style(known) and reading.thousands in (None, known.thousands)
        is_plain = not (reading.thousands or table.has_semicolons or known.decimal == ",")
        return (
            bool(mark) and reading.decimal == mark,
            is_alike and _style(known) not in abandoned,
            _style(reading) in settled,
            reading.decimal == "." and (is_plain or reading.unit in ("$", "US$", "£")),
        )

    chosen = {}
    for text, known, choices in found:
        if any(not one.values.equals(choices[0].values) for one in choices[1:]):
            best = max(rank(text.name, known, one.reading) for one in choices)
            choices = [one for one in choices if rank(text.name, known, one.reading) == best]
        reading, values, _ = _only(text, choices)
        if reading.kind == "number":
            decimal, thousands = reading.decimal or options.decimal, options.thousands
            reading = replace(reading, decimal=decimal, thousands=reading.thousands or thousands)
            values = numbers.without_marked(values, reading)
        chosen[text.name] = Choice(reading, values)
    return chosen


def _choices(table: Table, stored: Text, known: Reading, options: Namespace) -> list[Choice]:
    if not is_text(stored.cells) and known.kind != "category":
        return [_as_stored(stored.cells, known)]
    text = stored.holding(stored.cells.cast(pa.string())).without(known.missing)
    kind = known.kind or table.of(text.name).kind
    kind = kind or ("category" if table.is_typed else kind_of(text, options))
    known = replace(known, kind=kind)
    if kind == "category" and table.is_typed:
        # Parquet's categories keep the order that it flags.
        cells = stored.cells if getattr(stored.cells.type, "ordered", False) else text.cells
        return [Choice(known, pc.if_else(text.cells.is_valid(), cells, None))]
    text.refuse_spreadsheet_errors()
    if kind == "category":
        return [Choice(known, text.cells if options.keep_case else categories.merged(text))]
    if (text := text.without(BLANKS)).is_empty:
        return [Choice(Reading(kind, known.missing), text.cells.cast(pa.float64()))]
    if kind == "number":
        return numbers.choices(text, known, table.of(text.name).unit, options)
    if kind == "date":
        return dates.choices(text, known, table, options)
    if kind == "duration":
        bare, clock = times.without_clock(text, known.zone)
        known = replace(known, zone=clock)
        values, example = times.durations(bare), "26:30:00, 8:30 AM or '1 day 02:30:00'"
    else:
        position = pc.index_in(pc.utf8_lower(text.cells), pa.array(_TRUE + _FALSE))
        values, example = pc.less(position, len(_TRUE)), "true or false"
    text.refuse(text.unread(values), f"where a {kind} should be. Write it as {example}.")
    return [Choice(known, values)]


def _as_stored(cells: pa.ChunkedArray, known: Reading) -> Choice:
    """A column of Parquet or ARFF that is not text."""
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    kinds = (kind for start, kind in _STORED_KINDS.items() if str(cells.type).startswith(start))
    kind = "number" if is_number(cells) else next(kinds, "category")
    return Choice(replace(known, kind=kind, zone=getattr(cells.type, "tz", None)), cells)


def _style(reading: Reading) -> str | None:
    """What columns of one file tend to share: the order of a date, or the decimal mark."""
    return reading.date_format.lower() if reading.date_format else reading.decimal


def _only(text: Text, choices: list[Choice]) -> Choice:
    first, *rivals = choices
    for rival in rivals:
        differ = pc.not_equal(first.values, rival.values).fill_null(False)
        if (row := pc.index(differ, True).as_py()) >= 0:
            ways = {spelled(one.values[row].as_py()): one.option for one in reversed(choices)}
            listed = " or ".join(f"{value} ({option})" for value, option in reversed(ways.items()))
            text.refuse(differ, f"which may be {listed}. Pass the option that fits.")
    # Readings that agree on every cell tell nothing of a later file.
    untold = replace(first.reading, decimal=None, date_format=None)
    return first._replace(reading=untold) if rivals else first


def _check_markers(options: Namespace, styles: set[str]) -> None:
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
