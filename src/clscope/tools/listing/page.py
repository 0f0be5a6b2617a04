"""Source, IR and assembly side by side."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from clscope.results.findings import Stack
from clscope.tools.listing import view as text_view
from clscope.tools.listing.model import Code, Listing, ListingPart, Row
from clscope.views.html import page
from clscope.views.html.highlight import highlight, language_of
from clscope.views.text import printable, short_path

PACKAGE = Path(__file__).parent

_TITLES = {"llvm": "LLVM IR", "x86": "x86-64", "arm": "AArch64", "ptx": "PTX", "amdgcn": "AMD GCN"}
# Pygments takes a second for each 10,000 instructions, and knows neither iced's AT&T nor GCN.
_TOKEN = re.compile(
    r"""(?P<comment>(?://|;\s|;$).*)
      | (?P<function>^[^\s:]+:|@(?:"[^"]*"|[\w.$]+))
      | (?P<string>c?"[^"]*")
      | (?P<variable>%[\w.]+|\b[vsxwdqzpk]\d+\b|\b[vs]\[\d+:\d+\])
      | (?P<keyword>(?:(?<=^)|(?<=^\ \ )|(?<=^\ {8})|(?<==\ ))(?:tail\ )?[a-z][\w.]*)
      | (?P<type>\b(?:i\d+|ptr|float|double|half|void|label)\b)
      | (?P<number>(?<![\w.!\#])[$\#]?-?(?:0x[0-9a-fA-F]+|\d+(?:\.\d+e[+-]\d+)?)\b)""",
    re.VERBOSE,
)


def listing_page(listing: Listing) -> str:
    return page.render(PACKAGE, "listing.html", **template_values(listing))


def template_values(listing: Listing, first_part: int = 0) -> dict[str, object]:
    """What listing.html needs, and so any template that extends it."""
    data = _PageData(listing)
    parts = [data.part(part) for part in listing.parts]
    return {
        "listing": listing,
        "first_part": first_part,
        "file": short_path(listing.file),
        "facts": text_view.facts,
        "data": {"parts": parts, "stacks": data.stacks, "files": data.files},
    }


def row_html(row: Row) -> Markup:
    """The row's text and note, coloured."""
    html = _coloured(printable(row.text))
    if row.note:
        html += f'  <span class="t-comment"># {escape(printable(row.note))}</span>'
    return Markup(html)


def _coloured(text: str) -> str:
    pieces, position = [], 0
    for token in _TOKEN.finditer(text):
        plain, marked = escape(text[position : token.start()]), escape(token[0])
        pieces.append(f'{plain}<span class="t-{token.lastgroup}">{marked}</span>')
        position = token.end()
    return "".join([*pieces, str(escape(text[position:]))])


class _PageData:
    """What the page's script needs. To keep it small, stacks and files are listed once, and
    referred to by number."""

    def __init__(self, listing: Listing) -> None:
        self._sources = listing.sources
        self.stacks: list[list[tuple[int, int, str]]] = [[]]
        self.files: list[dict[str, Any]] = []
        self._stack_numbers: dict[Stack, int] = {(): 0}
        self._file_numbers: dict[str, int] = {}
        self._file(listing.file)

    def part(self, part: ListingPart) -> dict[str, Any]:
        rows = part.assembly.rows if part.assembly else ()
        signature = part.kernels[0].signature if part.kernels else None
        start = signature or next((row.stack[-1] for row in rows if row.stack), None)
        return {
            "name": printable(part.name),
            "form": printable(part.form),
            "load_bias": part.load_bias,
            "marked": part.marked,
            "start": [self._file(start.file), start.line] if start else [0, 1],
            "ir": self._code(part.ir),
            "assembly": self._code(part.assembly),
        }

    def _code(self, code: Code | None) -> dict[str, Any] | None:
        if code is None:
            return None
        rows = _functions_only(code.rows) if code.language == "llvm" else code.rows
        return {
            "title": _TITLES[code.language],
            "instructions": sum(row.is_instruction for row in rows),
            "functions": _functions(rows),
            "rows": [self._row(row, code) for row in rows],
        }

    def _row(self, row: Row, code: Code) -> tuple[int, str, str, str]:
        address = f"{row.address:x}" if row.data else ""
        return self._stack(row.stack), row_html(row), address, text_view.shown_bytes(row, code)

    def _stack(self, stack: Stack) -> int:
        if stack not in self._stack_numbers:
            self._stack_numbers[stack] = len(self.stacks)
            self.stacks.append([(self._file(f.file), f.line, f.function) for f in stack])
        return self._stack_numbers[stack]

    def _file(self, file: str) -> int:
        if file not in self._file_numbers:
            self._file_numbers[file] = len(self.files)
            text = self._sources.get(file)
            language = "opencl" if file.endswith(".h") else language_of(file)
            lines = highlight(text, language) if text else []
            self.files.append({"name": printable(short_path(file)), "lines": lines})
        return self._file_numbers[file]


def _functions(rows: Sequence[Row]) -> list[tuple[str, int, int]]:
    """The name, first address and end of each function that was disassembled."""
    functions: list[tuple[str, int, int]] = []
    for row in rows:
        if row.address is None:
            continue
        if not row.is_instruction:
            functions.append((printable(row.text.removesuffix(":")), row.address, row.address))
        elif functions:
            functions[-1] = (*functions[-1][:2], row.address + len(row.data))
    return functions


def _functions_only(rows: tuple[Row, ...]) -> list[Row]:
    """The rows without declarations, attributes and metadata, which belong to no source line."""
    kept, is_inside = [], False
    for row in rows:
        is_inside |= row.text.startswith("define ")
        if is_inside:
            text = re.sub(r"(, ![\w.]+ !\d+)+$|\s+; preds = .*", "", row.text)
            kept.append(Row(text, row.stack, row.is_instruction))
        if row.text == "}":
            is_inside = False
            kept.append(Row(""))
    return kept
