"""Parses `api_table` into records, for the shim's generator and for the device."""

import re
from typing import NamedTuple

from clscope.native.api_table import ENTRY_POINTS, OTHER_ENTRY_POINTS

SCALAR_TYPES = ("u32", "i32", "u64", "ptr")

_GROUPS = {
    "WAIT": "u32 num_events_in_wait_list, u64[num_events_in_wait_list<=1048576] event_wait_list,"
    " ptr event",
    "INFO": "u32 param_name, u64 param_value_size, ptr param_value, ptr param_value_size_ret",
}
_MARKS = r"repeatable|setter|launch|wait|read|write|copy|fill|status|times|[+-]1"
_ENTRY = re.compile(rf"(cl\w+)(?:\((.*?)\)(?:\s+-> (\w+))?(?: ({_MARKS}))?)?|-", re.DOTALL)
_SHORTCUTS = {"+1": "retain", "-1": "release"}
_PARAMETER = re.compile(r"(\w+)(?:\[(?:(\w+)<=)?(\d+)\])? (\w+)")


class ApiParameter(NamedTuple):
    name: str
    type: str
    """For an array, the type of its elements."""
    bound: int
    """For an array, the most elements that are sent with a call; otherwise 0."""
    counted_by: str
    """The parameter that counts an array's elements; empty if there are always `bound`."""

    @property
    def is_handle(self) -> bool:
        return not self.bound and self.type not in SCALAR_TYPES


class EntryPoint(NamedTuple):
    name: str
    parameters: tuple[ApiParameter, ...]
    """Without `errcode_ret`."""
    result: str
    """"status", "handle" or "ptr"."""
    has_errcode: bool
    trailer: str
    """"WAIT" or "INFO" if its parameters end with that group."""
    shortcut: str
    """Its mark in `api_table`, with "retain" and "release" for the signs; "query"; or empty."""


def dispatch_slots() -> list[str]:
    """The name in each slot of the dispatch table; empty for one that is not used here."""
    return [match[1] or "" for match in _ENTRY.finditer(ENTRY_POINTS)]


def entry_points() -> list[EntryPoint]:
    """The functions that the shim forwards. A call names its entry point by its index here."""
    matches = _ENTRY.finditer(ENTRY_POINTS + OTHER_ENTRY_POINTS)
    return [_read(match) for match in matches if match[2] is not None]


def _read(match: re.Match[str]) -> EntryPoint:
    name, text, result, mark = match.groups()
    trailer = next((group for group in _GROUPS if group in text), "")
    if trailer:
        text = text.replace(trailer, _GROUPS[trailer])
    parameters = tuple(
        ApiParameter(parameter, kind, int(bound or 0), count)
        for kind, count, bound, parameter in _PARAMETER.findall(text)
    )
    return EntryPoint(
        name,
        parameters,
        result or "status",
        "STATUS" in text,
        trailer,
        _SHORTCUTS.get(mark, mark) or ("query" if trailer == "INFO" else ""),
    )
