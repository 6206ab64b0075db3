"""The explorer's HTML: a whole page, or a notebook's output of bounded size."""

import html
import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import islice
from typing import Any

from jaxtree._export import formatting, style
from jaxtree._export.explorer.held_out import HeldOut
from jaxtree._export.explorer.records import Records
from jaxtree._export.text import lines
from jaxtree._export.view import View

# Bytes of a notebook's file for the tree's data, which leaves room under 1 MB for all the rest.
NOTEBOOK_BYTES = 750_000
# Characters of any one text in a notebook.
NOTEBOOK_TEXT = 400
# The text that stands in where scripts do not run: a screen's worth.
STILL_DEPTH, STILL_LINES, STILL_WIDTH = 3, 20, 160

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)
# The style has no effect where the page is pasted into another, as by `IPython.display.HTML`.
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style media="screen">
:root:has(> body > .jaxtree-explorer) {{ color-scheme: light dark; padding: 0.5%; }}
</style>
</head>
<body>
{explorer}
</body>
</html>
"""
# The attribute keeps JupyterLab's shortcuts off the keys that are pressed in here.
_EXPLORER = """<div class="jaxtree-explorer" data-lm-suppress-shortcuts="true">
<pre>{still}</pre>
<script type="application/json">{data}</script>
<script>
{script}</script>
</div>"""


class Page(str):
    """The text of a web page, which a notebook shows as the explorer."""

    _repr_html_: Callable[[], str]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # A notebook stores this beside the HTML.
        printer.text(f"<a web page of {len(self):,} characters>")


def page(view: View, title: str, held: HeldOut | None) -> Page:
    records = Records(view, held)
    explorer = _explorer(view, records.header(title), list(map(_json, records)))
    whole = Page(_PAGE.format(title=_escape(title), explorer=explorer))
    whole._repr_html_ = partial(notebook_output, view, title, held)
    return whole


def notebook_output(view: View, title: str, held: HeldOut | None = None) -> str:
    """As many of the largest nodes as fit. The script says where others are left out."""
    records = Records(view, held, NOTEBOOK_TEXT)
    header = records.header(title)
    kept: list[str] = []
    room = NOTEBOOK_BYTES - len(json.dumps(_json(header)))
    for record in map(_json, records):
        # A notebook's file is JSON again, so it escapes our quotes.
        room -= len(json.dumps(record))
        if room < 0 and kept:
            break
        kept.append(record)
    return _explorer(view, header, kept)


def _explorer(view: View, header: dict[str, Any], records: list[str]) -> str:
    parts = [_json(_asset("explorer.css")), _json(header), *records]
    script = _asset("explorer.js")
    return _EXPLORER.format(still=_still(view), data=f"[{','.join(parts)}]", script=script)


def _still(view: View) -> str:
    top = [
        style.clip_line(line, STILL_WIDTH) for line in islice(lines(view, STILL_DEPTH), STILL_LINES)
    ]
    remark = (
        "This is the top of the tree. The explorer needs scripts: trust the notebook, or rerun it."
    )
    return "\n".join(map(_escape, [*top, remark]))


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _json(value: Any) -> str:
    """ASCII without a `<`, so that no text can end the element that holds it."""
    return _ENCODER.encode(value).replace("<", "\\u003c")


def _escape(text: str) -> str:
    """ASCII too, so that the page survives being written in any encoding."""
    return html.escape(formatting.escape(text)).encode("ascii", "xmlcharrefreplace").decode()
