"""Keeps each breakpoint to the work-items that it is for, by disabling it while others run.

A condition would cost a stop for each false hit, and gdb gives no other way to filter a
breakpoint that the user has made. At the prompt, all are as the user left them.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import gdb

from .device import Ids
from .frames import KERNEL_LIBRARY

_CODE = (gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT)
_DATA = (
    gdb.BP_WATCHPOINT,
    gdb.BP_HARDWARE_WATCHPOINT,
    gdb.BP_READ_WATCHPOINT,
    gdb.BP_ACCESS_WATCHPOINT,
)
_NAME = re.compile(r"(?<![\w.$])(?<!->)[A-Za-z_]\w*")


def is_watchpoint(point: gdb.Breakpoint) -> bool:
    return point.type in _DATA


def needs_frame(watchpoint: gdb.Breakpoint) -> bool:
    """gdb deletes such a watchpoint if it is looked at while its frame is not on the stack."""
    expression = watchpoint.expression or ""
    if expression.startswith("-location"):
        return False
    symbols = (gdb.lookup_symbol(name)[0] for name in _NAME.findall(expression))
    return any(symbol and symbol.needs_frame for symbol in symbols)


class Gate:
    def __init__(self) -> None:
        self.owners: dict[int, Ids] = {}
        """The breakpoints that are for one work-item, by number."""
        self._held: set[int] = set()
        self._expired: set[int] = set()
        gdb.events.breakpoint_deleted.connect(self._forget)

    def admit(self, running: Ids | None, is_followed: bool = True) -> None:
        """`running` is None outside a launch. While one work-item is stepped, the others are not
        followed: they pass breakpoints, but watchpoints still show what they write."""
        for point in self._points():
            is_mine = running is not None and self.owners.get(point.number, running) == running
            is_mine = is_mine and point.number not in self._expired
            self._set(point, is_mine and (is_followed or is_watchpoint(point)))

    def keep_to_kernels(self) -> None:
        """A kernel may well have the name of a function in Python or libc."""
        for point in self._points():
            if point.type in _CODE:
                for location in getattr(point, "locations", ()):  # They came with gdb 13.
                    library = gdb.solib_name(location.address) or ""
                    if location.enabled and not library.endswith(KERNEL_LIBRARY):
                        location.enabled = False

    def expire(self, has_finished: Callable[[Ids], bool]) -> None:
        """A watchpoint on a frame ends with its work-item. `release` deletes it."""
        for point in filter(is_watchpoint, self._points()):
            if point.number in self.owners and has_finished(self.owners[point.number]):
                self._expired.add(point.number)

    def expire_one(self, number: int) -> bool:
        """Says whether the watchpoint was still there."""
        if number in self.owners:
            self._expired.add(number)
        return number in self.owners

    def release(self, shown: Ids | None) -> None:
        for point in self._points():
            if point.number in self._expired:
                gdb.write(f"Watchpoint {point.number} deleted because its frame has ended.\n")
                point.delete()
                continue
            owner = self.owners.get(point.number, shown) if is_watchpoint(point) else shown
            self._set(point, owner == shown)

    def _points(self) -> list[gdb.Breakpoint]:
        return [p for p in gdb.breakpoints() if p.visible and p.type in (*_CODE, *_DATA)]

    def _set(self, point: gdb.Breakpoint, is_open: bool) -> None:
        if is_open and point.number in self._held:
            self._held.remove(point.number)
            point.enabled = True
        elif not is_open and point.enabled:
            self._held.add(point.number)
            point.enabled = False

    def _forget(self, point: gdb.Breakpoint) -> None:
        self.owners.pop(point.number, None)
        self._held.discard(point.number)
        self._expired.discard(point.number)
