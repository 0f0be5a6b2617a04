"""Oclgrind's breakpoints, which are hit each time that a work-item comes to their line.

Each is also one of gdb's, so that both kinds share their numbers and gdb's commands act on it.
Once it has a condition, an ignore count or commands, gdb alone decides when it is hit.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import gdb

from .running import quietly
from .source import DebugLine, PromptSource


def listed() -> list[gdb.Breakpoint]:
    """The breakpoints that the user can see, as in `info breakpoints`."""
    return [point for point in gdb.breakpoints() if point.visible]


def is_set_at(address: int) -> bool:
    """Whether one of the user's breakpoints is at `address`. Always False before gdb 13."""
    places = (place for p in listed() if p.enabled for place in getattr(p, "locations", ()))
    return any(place.enabled and place.address == address for place in places)


class Breakpoints:
    def __init__(self) -> None:
        self.places: dict[int, tuple[PromptSource, DebugLine]] = {}
        """The program and line of each of Oclgrind's breakpoints, by its number."""

    def add(self, source: PromptSource, line: DebugLine) -> None:
        quietly(lambda: gdb.Breakpoint(source=line.file, line=line.number))
        self.places[listed()[-1].number] = source, line

    @contextlib.contextmanager
    def disabled_in_gdb(self, source: PromptSource | None) -> Iterator[dict[DebugLine, int]]:
        """Disables Oclgrind's plain breakpoints in gdb, so that the stepper can test them itself.

        Yields the number of the first breakpoint on each line of `source`.
        """
        plain = [
            point
            for point in listed()
            if point.number in self.places
            and point.enabled
            and not (point.condition or point.ignore_count or point.commands)
        ]
        lines: dict[DebugLine, int] = {}
        for point in plain:
            point.enabled = False
            owner, line = self.places[point.number]
            if owner is source:
                lines.setdefault(line, point.number)
        try:
            yield lines
        finally:
            for point in filter(gdb.Breakpoint.is_valid, plain):
                point.enabled = True
