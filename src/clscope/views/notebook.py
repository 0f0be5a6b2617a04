"""Shows results and findings in a notebook as they look on a terminal."""

import html
from collections.abc import Callable
from typing import Any

from clscope.results.findings import Finding
from clscope.results.run import Results
from clscope.views import report
from clscope.views.text import printable

# Tones that can be read on a light page and on a dark one.
_STYLES = {
    "error": "color:#e0443e;font-weight:bold",
    "warning": "color:#b8860b;font-weight:bold",
    "other": "color:#1c96a8;font-weight:bold",
    "margin": "color:#5b87d6",
    "strong": "font-weight:bold",
}


def _piece(text: str, role: str) -> str:
    safe = html.escape(printable(text))
    return f'<span style="{_STYLES[role]}">{safe}</span>' if role else safe


def _add_display_methods(record: type, lay_out: Callable[[Any], list[report.StyledLine]]) -> None:
    def as_html(self: object) -> str:
        body = "\n".join("".join(_piece(*piece) for piece in line) for line in lay_out(self))
        return f'<pre style="line-height:1.35;overflow-x:auto">{body}</pre>'

    def as_text(self: object) -> str:
        return report.plain(lay_out(self)).rstrip("\n")

    def as_pretty(self: object, printer: Any, cycle: bool) -> None:
        printer.text(as_text(self))

    methods = {"_repr_html_": as_html, "_repr_pretty_": as_pretty, "__str__": as_text}
    for name, method in methods.items():
        setattr(record, name, method)


def install() -> None:
    """Gives the dataclasses their display methods.

    `str` and IPython look for these on the class, and the classes are in a layer below the views.
    """
    _add_display_methods(Finding, report.finding_lines)
    _add_display_methods(Results, report.results_lines)
