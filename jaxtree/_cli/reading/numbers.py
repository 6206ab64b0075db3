"""Text as numbers: with either decimal mark, thousands marks, a unit, and signs as in accounts."""

import re
from argparse import Namespace
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.names import quote
from jaxtree._cli.reading.text import FEW_VALUES, Choice, Text, some
from jaxtree._storage.spelling import Reading

_CURRENCY = r"[a-z]{0,3}\p{Sc}|(?-i:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|PLN|kr|Rs|zł)"
# These may touch the number, and two of them in a column are an error. `5G` and `1A` are codes.
_MEASURE = r"[%‰]|°[CF]?|[kcm]m|[km]g|ml|lbs?|oz|ft|mi|ms|min|[kMGT]B|kWh?|(?-i:[ghlms])"
# To drop one of these words would put 2 million below 900.
_MULTIPLIERS = ("k", "thousand", "mn", "million", "bn", "billion")
_DIGITS = r"[.,]?\d(?:[\d.,' ]*[\d.])?(?:e[+-]?\d+)?|inf(?:inity)?"
# 1.200 is 1.2 with a decimal point, and 1200 with a decimal comma.
_MAYBE_GROUPED = r"[+-]?(\d+|[1-9]\d{0,2}\.\d{3})"
# Most columns show by these first rows that their point is a decimal one.
_FIRST_ROWS = 100


def look_alike(text: Text, options: Namespace) -> pa.ChunkedArray:
    """Which cells are numbers in some spelling."""
    _, digits, _ = _split(text, options.unit)
    return pc.or_(digits.matches(_grammar(".")), digits.matches(_grammar(","))).fill_null(False)


def choices(text: Text, known: Reading, heading: str | None, options: Namespace) -> list[Choice]:
    """`heading` is the unit that a row under the header gives."""
    top = text.holding(text.cells.drop_null()[:_FIRST_ROWS])
    has_point, plain = text.contains("."), text.plain_numbers
    if plain is not None and not (has_point and options.thousands == "."):
        unit = ""
        found = [Choice(replace(known, decimal="." if has_point else None, thousands=None), plain)]
        if has_point and all(part.share(_MAYBE_GROUPED) == 1 for part in (top, text)):
            grouped = pc.replace_substring(text.cells, ".", "").cast(pa.float64())
            found.append(Choice(replace(known, decimal=",", thousands="."), grouped))
    else:
        sign, digits, units = _split(text.distinct, [*options.unit, *filter(None, [known.unit])])
        unit = _shared_unit(text, text.holding(text.spread(units.cells)))
        found = []
        for decimal, other in ((".", ","), (",", ".")):
            if decimal != options.thousands:
                thousands = next(filter(digits.contains, f"{other} '"), None)
                reading = replace(known, decimal=decimal, thousands=thousands)
                found.append(Choice(reading, text.spread(_values(sign, digits, decimal))))
        _refuse_strays(text, found, options)
    found = [choice for choice in found if choice.values.null_count == text.cells.null_count]
    given = options.unit if unit else [*options.unit, heading or ""]
    unit = unit or heading or ""
    if options.command != "fit" and (why := _change_of_unit(unit, known.unit, found[0], given)):
        text.refuse(text.cells.is_valid(), why)
    return [
        Choice(replace(reading, unit=unit), values, f"--decimal {reading.decimal}")
        for reading, values, _ in found
    ]


def without_marked(values: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Null for each value that one of the markers for missing spells."""
    markers = [marker for marker in reading.missing if re.search(r"\d", marker)]
    if not markers:
        return values
    sign, digits, _ = _split(Text("", pa.array(markers)), [])
    marked = pc.coalesce(*(_values(sign, digits, mark) for mark in (reading.decimal or ".", *".,")))
    # In the column's own precision, and with 0 for -0.
    marked = marked.cast(values.type) if pa.types.is_floating(values.type) else marked
    return pc.if_else(pc.is_in(pc.add(values, 0), marked), None, values)


def _split(text: Text, given: list[str]) -> tuple[Text, Text, Text]:
    """The signs, the digits and the unit of each cell."""
    # Only full-width cells: this form would also turn 10² into 102.
    narrow = pc.utf8_normalize(text.cells, "NFKC")
    text = text.holding(pc.if_else(text.matches(r".*[０-９].*"), narrow, text.cells))
    text = text.replace(r"\p{Zs}+", " ").replace("[−–]", "-").replace("’", "'")
    # Accounts write zero as a dash beside the currency.
    text = text.replace(f"(?i)^(?:({_CURRENCY}) ?-|- ?({_CURRENCY}))$", r"0 \1\2")
    before = "|".join([_CURRENCY, *map(re.escape, given)])
    after = "|".join([before, _MEASURE, *_usual_word(text)])
    first, prefix, second, digits, third, suffix, fourth = text.parts(
        rf"(?P<a>[(+-]?) ?(?P<b>{before})? ?(?P<c>[(-]?)(?P<d>{_DIGITS})"
        rf"(?P<e>[)-]?) ?(?P<f>{after})?(?P<g>[)-]?)"
    )

    def joined(*parts: Text) -> Text:
        return text.holding(pc.binary_join_element_wise(*(part.cells for part in parts), ""))

    return joined(first, second, third, fourth), digits, joined(prefix, suffix)


def _usual_word(text: Text) -> list[str]:
    """The pattern of a word that follows most of the numbers, as in 1 year and 5 years."""
    [words] = text.parts(r"[^\pL]*\d (?P<word>\pL[\pL/²³]*?)s?")
    counts = pc.value_counts(pc.utf8_lower(words.cells.drop_null()))
    # A few labels with another among them, such as 1 room, 2 rooms and studio, are a scale.
    labels = pc.sum(text.matches(r".*\pL.*")).as_py() if len(text.cells) <= FEW_VALUES else 0
    is_usual = pc.greater_equal(counts.field("counts"), max(labels, len(text.cells) // 2 + 1))
    usual = counts.field("values").filter(is_usual).to_pylist()
    return [f"{word}s?" for word in usual if word not in _MULTIPLIERS]


def _grammar(decimal: str) -> str:
    other = "," if decimal == "." else r"\."
    # India's groups above the thousands have two digits.
    groups = [rf"[1-9]\d{{0,2}}({mark}\d{{3}})+" for mark in (other, " ", "'")]
    whole = "|".join([r"\d+", *groups, r"[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else r"\d"])
    return rf"(({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?"


def _values(sign: Text, digits: Text, decimal: str) -> pa.ChunkedArray:
    """Null where a cell is no number with this decimal mark."""
    plain = digits.replace("[,' ]" if decimal == "." else "[.' ]", "").replace(",", ".")
    is_number = pc.and_(digits.matches(_grammar(decimal)), sign.matches(r"[+-]?|\(\)"))
    values = pc.if_else(is_number, plain.cells, None).cast(pa.float64())
    return pc.if_else(sign.matches(r"-|\(\)"), pc.negate(values), values)


def _refuse_strays(text: Text, found: list[Choice], options: Namespace) -> None:
    """Unless one of the readings suits every cell."""
    best = min(found, key=lambda choice: choice.values.null_count)
    if not some(strays := text.unread(best.values)):
        return
    stray = text.holding(text.cells.filter(strays)[:1])
    cell = quote(stray.cells[0].as_py())
    if some(look_alike(stray, options)):
        mark = "point" if best.reading.decimal == "." else "comma"
        cause = f"--thousands {options.thousands}" if len(found) == 1 else "its other cells"
        why = f"which is no number with the decimal {mark} that follows from {cause}."
    elif stray.share(r"\p{Pd}+"):
        why = (
            f"which may be missing or zero. For missing, pass --missing={cell}; for zero, write 0."
        )
    elif stray.share(r".*\d.*"):
        why = "where a number should be. Write it in plain digits, or name its unit with --unit."
    else:
        why = f"where a number should be. Correct it or, if it is missing, pass --missing {cell}."
    if strays[0].as_py() and pc.sum(strays).as_py() == 1:
        why += " If that row only gives the columns' units, remove it."
    text.refuse(strays, why)


def _shared_unit(text: Text, units: Text) -> str:
    usual, *others = sorted(filter(None, units.distinct.cells.to_pylist())) or [""]
    for other in others:
        if _folded(other) != _folded(usual):
            first = text.first(pc.equal(units.cells, usual))
            why = f"but {first}. Convert them to one unit."
            text.refuse(pc.equal(units.cells, other), why)
    return usual


def _change_of_unit(unit: str, fitted: str | None, read: Choice, given: list[str]) -> str:
    """Why these numbers cannot be held against a model's thresholds; "" if they can."""
    if unit and fitted and _folded(unit) != _folded(fitted):
        return f"but the model was fitted on {quote(fitted)}. Convert it from {quote(unit)}."
    if unit and not fitted and _folded(unit) not in map(_folded, given):
        return f"but the model knows no unit for it. If it is the same, pass --unit {quote(unit)}."
    is_fraction = fitted == "%" and 0 < pc.max(pc.abs(read.values)).as_py() <= 1
    if not unit and is_fraction and "%" not in given:
        return "but the model was fitted on %, so 0.5 may be 0.5% or 50%. For 0.5%, pass --unit %."
    return ""


def _folded(unit: str) -> str:
    return re.sub(r"(?<=\w\w)s$", "", unit.casefold())
