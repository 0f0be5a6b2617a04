"""A finding in Oclgrind's words and layout."""

import os
import re
from collections.abc import Iterable

from clscope.results.findings import Finding, Frame, WorkItem

MAIN_FILE = "input.cl"
_UNNAMED_FILE = re.compile(r"\bprogram-[0-9a-f]{8}\.cl\b")

_DIVERGENCE = "Work-group divergence detected"
_MISALIGNED = "source pointer is not aligned to the pointed type"
_AT = "{space} memory address {address:#x}"
HEADLINES = {
    "read": f"Invalid read of size {{size}} at {_AT}",
    "write": f"Invalid write of size {{size}} at {_AT}",
    "index": "Index ({index}) exceeds static array size ({length})",
    "write-only-read": "Invalid read from write-only buffer",
    "read-only-write": "Invalid write to read-only buffer",
    "mapped-read": "Invalid read from buffer mapped for writing",
    "mapped-write": "Invalid write to mapped buffer",
    "misaligned-load": f"Invalid memory load - {_MISALIGNED}",
    "misaligned-store": f"Invalid memory store - {_MISALIGNED}",
    "misaligned-atomic": "Unaligned address on {function}",
    "read-write": f"Read-write data race at {_AT}",
    "write-write": f"Write-write data race at {_AT}",
    "barrier-skipped": f"{_DIVERGENCE} (barrier)",
    "barriers-differ": f"{_DIVERGENCE} (barrier)",
    "copy-skipped": f"{_DIVERGENCE} (async copy)",
    "copies-differ": f"{_DIVERGENCE} (async copy)",
    "invalid-event": "Invalid wait event",
    "copy-not-waited": "Work-item finished without waiting for events",
    "unset-store": f"Uninitialized value written to {_AT}",
    "unset-read-address": f"Uninitialized address used to read from {_AT}",
    "unset-write-address": f"Uninitialized address used to write to {_AT}",
    "unset-branch": "Controlflow depends on uninitialized value",
    "unset-index": "Instruction depends on an uninitialized index value",
    "unset-argument": "Instruction depends on an uninitialized index value",
}


def with_main_file(text: str) -> str:
    """Oclgrind has one name for every program's source string."""
    return _UNNAMED_FILE.sub(MAIN_FILE, text)


def _file(name: str) -> str:
    here = os.path.join(os.getcwd(), "") if os.path.isabs(name) else None
    return (
        f"./{name.removeprefix(here)}" if here and name.startswith(here) else with_main_file(name)
    )


def _triple(ids: tuple[int, ...]) -> str:
    return f"({','.join(map(str, (*ids, 0, 0)[:3]))})"


def _entity(item: WorkItem | None, by_group: object = False) -> str:
    if item is None:
        return "(unknown)"
    group = f"Group{_triple(item.group_id)}"
    ids = f"Global{_triple(item.global_id)} Local{_triple(item.local_id)}"
    return group if by_group else f"{ids} {group}"


def _location(frame: Frame, instruction: object) -> list[str]:
    column = f" (column {frame.column})" if frame.column else ""
    text = "(source not available)" if frame.text is None else frame.text.lstrip()
    return [
        f"  {instruction or '(instruction not available)'}",
        f"At line {frame.line}{column} of {_file(frame.file)}:",
        f"  {text}",
    ]


class _Side:
    """One side of a finding: the first, or with the prefix "other_" the second."""

    def __init__(self, finding: Finding, prefix: str = "") -> None:
        details = finding.details.items()
        self.facts = {key.removeprefix(prefix): v for key, v in details if key.startswith(prefix)}
        item = finding.other_work_item if prefix else finding.work_item
        stack = finding.other_stack if prefix else finding.stack
        self.entity = _entity(item, self.facts.get("by_group"))
        self.location = _location(stack[0], self.facts.get("instruction")) if stack else []

    def arguments(self) -> list[str]:
        """The lines that give the arguments of its barrier or its async copy."""
        if "fence" not in self.facts:
            templates = [
                "dest={destination:#x}, src={source:#x}",
                "elem_size={size}, num_elems={count}, src_stride={source_stride},"
                " dest_stride={destination_stride}",
            ]
        else:
            templates = ["fence={fence:#x}, num_events={events}"]
            if "event" in self.facts:
                templates.append("events[{event_index}]={event}")
        return [template.format_map(self.facts) for template in templates]


def _body(finding: Finding, cause: str) -> list[str]:
    first, second = _Side(finding), _Side(finding, "other_")
    if finding.kind == "data-race":
        return [
            *(f"Kernel: {finding.kernel}", ""),
            *(f"First entity:  {first.entity}", *first.location, ""),
            *(f"Second entity: {second.entity}", *second.location),
        ]
    if not HEADLINES.get(cause, "").startswith(_DIVERGENCE) or not finding.work_item:
        return [f"Kernel: {finding.kernel}", f"Entity: {first.entity}", *first.location]
    group = [f"Kernel:     {finding.kernel}", f"Work-group: {_triple(finding.work_item.group_id)}"]
    if cause.endswith("-skipped"):
        share = "Only {arrived} out of {group_size} work-items".format_map(first.facts)
        return [*group, f"{share} executed {cause.removesuffix('-skipped')}", *first.location]
    return [
        *(*group, ""),
        *(f"Work-item:  {first.entity}", *first.location, *first.arguments(), ""),
        *("Previous work-items executed:", *second.location, *second.arguments()),
    ]


def _laid_out(headline: str, lines: Iterable[str]) -> str:
    """Every line after the headline starts with a tab, by which tools find a report's end."""
    return "".join([f"\n{headline}\n", *(f"\t{line}\n" for line in (*lines, ""))])


def fatal(reason: str, lines: Iterable[str] = (), frame: Frame | None = None) -> str:
    place = f"{_file(frame.file)}:{frame.line}" if frame else "clscope:0"
    first, *more = with_main_file(reason).split("\n")
    return _laid_out(f"OCLGRIND FATAL ERROR ({place})\n{first}", [*more, *lines])


def report(finding: Finding) -> str:
    cause = str(finding.details.get("cause"))
    if cause not in HEADLINES:
        return fatal(finding.message, _body(finding, cause), next(iter(finding.stack), None))
    return _laid_out(HEADLINES[cause].format_map(finding.details), _body(finding, cause))
