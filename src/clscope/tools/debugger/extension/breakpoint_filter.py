"""Restricts each breakpoint to the work-items that it is for, by disabling it while others run.

A condition would cost a stop for each false hit, and gdb gives no other way to filter a breakpoint
that the user has made. At the prompt, all are as the user left them, except for the watchpoints of
other work-items.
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
    """Whether it names a local variable. gdb deletes such a watchpoint if it checks it while that
    variable's frame is not on the stack.
    """
    expression = watchpoint.expression or ""
    if expression.startswith("-location"):
        return False
    symbols = (gdb.lookup_symbol(name)[0] for name in _NAME.findall(expression))
    return any(symbol and symbol.needs_frame for symbol in symbols)


class BreakpointFilter:
    def __init__(self) -> None:
        self.owners: dict[int, Ids] = {}
        """By number, for each breakpoint that is for one work-item: its global id."""
        self._disabled_by_us: set[int] = set()
        self._expired: set[int] = set()
        gdb.events.breakpoint_deleted.connect(self._forget)

    def enable_for(self, running: Ids | None, is_followed: bool = True) -> None:
        """Enables only the breakpoints that apply to work-item `running`, or none if it is None.

        `is_followed` is false for a work-item that runs while another is being stepped or awaited.
        It passes breakpoints, but watchpoints still show what it writes.
        """
        for point in self._points():
            applies = running is not None and self.owners.get(point.number, running) == running
            applies = applies and point.number not in self._expired
            self._set(point, applies and (is_followed or is_watchpoint(point)))

    def restrict_to_kernels(self) -> None:
        """Disables locations outside kernels: a function of Python or libc may have the name."""
        for point in self._points():
            if point.type in _CODE:
                for location in getattr(point, "locations", ()):  # They came with gdb 13.
                    library = gdb.solib_name(location.address) or ""
                    if location.enabled and not library.endswith(KERNEL_LIBRARY):
                        location.enabled = False

    def expire(self, has_finished: Callable[[Ids], bool]) -> None:
        """Marks the watchpoints whose work-items have finished, for `restore` to delete."""
        for point in filter(is_watchpoint, self._points()):
            if point.number in self.owners and has_finished(self.owners[point.number]):
                self._expired.add(point.number)

    def expire_one(self, number: int) -> bool:
        """Marks one watchpoint for deletion. Returns whether it still existed."""
        if number in self.owners:
            self._expired.add(number)
        return number in self.owners

    def restore(self, shown: Ids | None) -> None:
        """For the prompt: deletes expired watchpoints, and enables what was disabled here.

        Watchpoints that belong to a work-item other than `shown` stay disabled.
        """
        for point in self._points():
            if point.number in self._expired:
                gdb.write(f"Watchpoint {point.number} deleted because its frame has ended.\n")
                point.delete()
                continue
            owner = self.owners.get(point.number, shown) if is_watchpoint(point) else shown
            self._set(point, owner == shown)

    def _points(self) -> list[gdb.Breakpoint]:
        return [p for p in gdb.breakpoints() if p.visible and p.type in (*_CODE, *_DATA)]

    def _set(self, point: gdb.Breakpoint, is_enabled: bool) -> None:
        if is_enabled and point.number in self._disabled_by_us:
            self._disabled_by_us.remove(point.number)
            point.enabled = True
        elif not is_enabled and point.enabled:
            self._disabled_by_us.add(point.number)
            point.enabled = False

    def _forget(self, point: gdb.Breakpoint) -> None:
        self.owners.pop(point.number, None)
        self._disabled_by_us.discard(point.number)
        self._expired.discard(point.number)
