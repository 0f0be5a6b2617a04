"""A runtime's machine code, with lines in the user's files rather than in the runtime's copies."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from clscope.binary.elf import Elf
from clscope.binary.sources import SourceFinder
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.charsets import decode_text
from clscope.compiler.sources import files, line_directives, placing, search
from clscope.compiler.sources.alignment import PlacedLine, position_of
from clscope.results.findings import Frame, Stack
from clscope.symbols import BODY_PREFIX
from clscope.vendors.devices import InstalledDevice

# What runtimes call the string that they were given: Intel's counts, and PoCL's writes a file.
_STRING_NAME = re.compile(r"\d+|tempfile_\w+\.cl|<stdin>|<source>|<kernel>|input\.cl")
_MOST_LINES = 1 << 17
"""A `#line` may give any number, and the lines before it are then filled in."""
_GENERATED_PREFIX = re.compile(rf"^(_ZGV\w+?_|__Vectorized_\.?|{BODY_PREFIX})+")


def debug_option(device: InstalledDevice) -> str:
    """The build option that gives line tables and disturbs the code least."""
    if device.family == "intel" and device.kind == "cpu":
        return "-gline-tables-only"  # With -g it also stores the work-item's ids in each iteration.
    return "-nv-line-info" if device.family == "nvidia" else "-g"


def plain_name(symbol: str) -> str:
    """The user's function that this is a vectorised form, a clone or the body of."""
    return _GENERATED_PREFIX.sub("", symbol).partition(".")[0]


def without_wrapper(stack: Stack) -> Stack:
    """Drops a repeated frame: clang's kernels call a function of their name for their body."""
    is_wrapped = len(stack) > 1 and stack[-1].function == stack[-2].function
    return stack[:-1] if is_wrapped else stack


class SourceString:
    """The source of a program as the runtime got it. Its lines are named as in a check."""

    def __init__(self, text: bytes, paths: Sequence[str], host: placing.Host) -> None:
        located = files.locate(text, ())
        self.text = text
        self._name = located.name
        self._lines = list(located.lines)
        self._paths = paths
        self._host = host

    @cached_property
    def _numbered(self) -> dict[str, dict[int, bytes]]:
        """Its lines under the names and numbers that its own `#line`s give them."""
        return line_directives.numbered(b"\n".join(self._lines), self._name)

    @cached_property
    def _placed(self) -> dict[int, list[PlacedLine]]:
        """The parts of each line, by its number."""
        parts: dict[int, list[PlacedLine]] = {}
        for part in placing.place(self._lines, self._paths, self._host):
            parts.setdefault(part.row + 1, []).append(part)
        return parts

    def place(self, line: int, column: int) -> tuple[str, int, int, str | None]:
        """The file, line, column and text for a place that the runtime gives to the string."""
        text = self._numbered.get(self._name, {}).get(line)
        is_own_number = text is not None and self._lines[line - 1 : line] == [text]
        if is_own_number and (found := position_of(text or b"", column, self._placed[line])):
            path, line, column = found
            rows = decode_text(search.read(path) or b"").split("\n")
            return path, line, column, rows[line - 1] if line <= len(rows) else None
        return self._name, line, column, None if text is None else decode_text(text)

    def text_of(self, name: str) -> str:
        """The lines that the string has under this name, at their numbers; "" if it has none."""
        lines = self._numbered.get(name, {})
        last = min(max(lines, default=0), _MOST_LINES)
        return decode_text(b"\n".join(lines.get(number, b"") for number in range(1, last + 1)))

    def named(self, file: str, line: int) -> tuple[str, int, str] | None:
        """As `place`, for a line that a `#line` gave to a file which is not there."""
        for name, lines in self._numbered.items():
            if line in lines and f"/{file}".endswith(f"/{os.path.normpath(name).lstrip('/')}"):
                return name, line, decode_text(lines[line])
        return None


class VendorCode:
    """An object that a runtime built.

    `strings` has the program's source: one entry, unless it was linked from several.
    """

    def __init__(self, elf: Elf, strings: Sequence[SourceString], folders: Sequence[Path]) -> None:
        self.elf = elf
        self.symbols = Symbolizer(elf)
        self.notes: list[str] = []
        self._strings = strings
        self._finder = SourceFinder(None)
        self._folders = folders
        self._lines: dict[str, list[str]] = {}
        self._used_strings: dict[SourceString, None] = {}

    def kernel_at(self, address: int) -> str:
        """The kernel that the function at this address belongs to, if that alone tells."""
        return ""

    def stack_at(self, address: int) -> Stack:
        """Empty if there is no line for it."""
        frames = self._frames_at(address)
        has_line = any(frame.line for frame in frames)
        return without_wrapper(tuple(map(self.frame, frames))) if has_line else ()

    def _frames_at(self, address: int) -> list[SourceFrame]:
        return self.symbols.frames_at(address)

    def _strings_for(self, frame: SourceFrame) -> Sequence[SourceString]:
        """The source strings that may hold the frame's function."""
        if len(self._strings) < 2:
            return self._strings
        definition = re.compile(
            rb"\b%b\s*\([^;{]*\{" % re.escape(plain_name(frame.function).encode())
        )
        return [string for string in self._strings if definition.search(string.text)]

    def frame(self, frame: SourceFrame) -> Frame:
        function = plain_name(frame.function)
        strings = self._strings_for(frame)
        self._used_strings.update(dict.fromkeys(strings))
        if _STRING_NAME.fullmatch(os.path.basename(frame.file)):
            if len({string.text for string in strings}) != 1:
                return Frame(function, "<source>", frame.line, frame.column)
            return Frame(function, *strings[0].place(frame.line, frame.column))
        for path in (frame.file, *(os.path.join(each, frame.file) for each in self._folders)):
            if lines := self._lines_of(path):
                text = lines[frame.line - 1] if 0 < frame.line <= len(lines) else None
                return Frame(function, os.path.abspath(path), frame.line, frame.column, text)
        named = (string.named(frame.file, frame.line) for string in strings)
        file, line, text = next(filter(None, named), (frame.file, frame.line, None))
        return Frame(function, file, line, frame.column, text)

    def source_of(self, file: str) -> str:
        """The text of a file that a frame of this code has named, or "" if it is unknown."""
        if lines := self._lines_of(os.path.abspath(file)):
            return "\n".join(lines)
        return next(filter(None, (string.text_of(file) for string in self._used_strings)), "")

    def _lines_of(self, path: str) -> list[str]:
        if path not in self._lines:
            text = self._finder.find(path).text if os.path.isabs(path) else None
            self._lines[path] = text.split("\n") if text else []
        return self._lines[path]
