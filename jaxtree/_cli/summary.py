"""For `fit`: a few lines on how the columns were read."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from jaxtree._cli.reading.training import Training
from jaxtree._export import formatting
from jaxtree._storage.spelling import Reading

_TITLES = {
    "number": "Numbers",
    "date": "Dates",
    "duration": "Times and durations",
    "boolean": "True or false",
    "category": "Categories",
}
# The names of one group fill about two lines of a terminal.
_GROUP_WIDTH = 160


def how_it_was_read(data: Training) -> str:
    """A line for each kind of column, and for each way in which that kind was written."""
    groups = defaultdict(list)
    for name in data.X.column_names:
        reading = data.spelling.of(name)
        title = _TITLES[str(reading.kind)] + remarks(reading, data.X[name])
        groups["Empty" if data.X[name].null_count == len(data.X) else title].append(name)
    lines = []
    for title in sorted(groups, key=_rank):
        names = formatting.shortened([*map(formatting.category, groups[title])], _GROUP_WIDTH)
        lines.append(f"{title}: {', '.join(names)}")
    return "\n".join(lines)


def remarks(reading: Reading, values: pa.ChunkedArray | None = None) -> str:
    """What was not plain about a column, in parentheses."""
    said = []
    if reading.unit:
        said.append(f"unit {formatting.escape(reading.unit)} dropped")
    if reading.decimal == "," or reading.thousands:
        said.append(f"written as 1{reading.thousands or ''}234{reading.decimal or '.'}5")
    if reading.date_format not in (None, "%Y-%m-%d"):
        said.append(f"written as {reading.date_format}")
    if values is not None and "%y" in (reading.date_format or ""):
        said.append("years {min} to {max}".format(**pc.min_max(pc.year(values)).as_py()))
    if reading.zone or (values is not None and getattr(values.type, "tz", None)):
        said.append(f"in zone {reading.zone}" if reading.zone else "with time zones")
    return f" ({', '.join(said)})" if said else ""


def _rank(title: str) -> tuple[int, str]:
    ranks = (rank for rank, start in enumerate(_TITLES.values()) if title.startswith(start))
    return next(ranks, len(_TITLES)), title
