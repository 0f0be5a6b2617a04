"""Turns the records of a launch's printf calls into text."""

import ctypes
from collections.abc import Callable
from operator import itemgetter

from clscope.compiler.tables import PrintfArgument
from clscope.executor import printf
from clscope.executor.binding import Binding
from clscope.native import layout

_HEAD = ctypes.sizeof(layout.Printed)


def printed_text(records: bytes, job: Binding, string_at: Callable[[int], bytes | None]) -> bytes:
    """The text is in the order of the work-groups, whichever thread ran them."""
    sites = job.kernel.compiled.explanations.sites
    layouts: dict[int, tuple[PrintfArgument, ...]] = {}
    strings: dict[bytes, bytes | None] = {}
    pieces = []
    at = 0
    while at < len(records):
        head = layout.Printed.from_buffer_copy(records, at)
        if head.site not in layouts:
            layouts[head.site] = sites.find(head.site).arguments
        arguments = []
        for argument in layouts[head.site]:
            type, start = argument.type, at + _HEAD + argument.start
            value = records[start : start + argument.size]
            if type == "ptr" and value not in strings:
                strings[value] = string_at(int.from_bytes(value, "little"))
            text = strings[value] if type == "ptr" else None
            arguments.append((type, value) if text is None else ("string", text))
        (kind, format), *rest = arguments
        pieces.append((head.group, printf.render(format, rest) if kind == "string" else b""))
        at += _HEAD + head.size
    return b"".join(text for _, text in sorted(pieces, key=itemgetter(0)))


def lost_calls(count: int, room: int) -> bytes:
    """The line that ends the text if so many calls did not fit in `room` bytes."""
    line = b"clscope: %d calls of printf did not fit in %d MB\n"
    return line % (count, room >> 20) if count else b""
