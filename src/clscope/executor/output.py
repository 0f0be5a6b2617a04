"""Turns the records of a launch's printf calls into text."""

import ctypes
from operator import itemgetter

from clscope.compiler.tables import PrintfArgument
from clscope.executor import printf
from clscope.executor.jobs import Job
from clscope.native import layout
from clscope.native.layout import Space

_HEAD = ctypes.sizeof(layout.Printed)


def printed_text(records: bytes, job: Job) -> bytes:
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
                strings[value] = _string_at(int.from_bytes(value, "little"), job)
            text = strings[value] if type == "ptr" else None
            arguments.append((type, value) if text is None else ("string", text))
        (kind, format), *rest = arguments
        pieces.append((head.group, printf.render(format, rest) if kind == "string" else b""))
        at += _HEAD + head.size
    return b"".join(text for _, text in sorted(pieces, key=itemgetter(0)))


def _string_at(address: int, job: Job) -> bytes | None:
    """The C string at the address, if that is in constant memory, as `%s` requires."""
    for entry in job.objects:
        if entry.space == Space.CONSTANT and entry.base and 0 <= address - entry.base < entry.size:
            return ctypes.string_at(address, entry.base + entry.size - address).partition(b"\0")[0]
    return None
