"""Makes `watch` and `advance`, which know nothing of work-items, work across barriers.

The docstrings of the commands are gdb's help.
"""

from __future__ import annotations

import gdb

from . import frames
from .breakpoint_filter import is_watchpoint, needs_frame
from .control import Control

_WATCHES = {gdb.BP_READ_WATCHPOINT: "rwatch", gdb.BP_ACCESS_WATCHPOINT: "awatch"}
_LOCATION = "-location "


class _ItemBreakpoint(gdb.Breakpoint):
    """An internal breakpoint that stops only the work-item that was shown when it was made.

    With the number of a `watchpoint`, reaching it also expires that watchpoint.
    """

    def __init__(self, control: Control, location: str, watchpoint: int = 0) -> None:
        super().__init__(location, internal=True, temporary=True)
        self.silent = not control.is_machine
        self._control = control
        self._item = control.shown()
        self._watchpoint = watchpoint

    def stop(self) -> bool:
        if self._control.shown() != self._item:
            return False
        return not self._watchpoint or self._control.breakpoint_filter.expire_one(self._watchpoint)


class _Advance(gdb.Command):
    """Run the current work-item up to a location, or until its current frame returns.

    Usage: advance LOCATION"""

    def __init__(self, control: Control) -> None:
        super().__init__("advance", gdb.COMMAND_RUNNING, gdb.COMPLETE_LOCATION)
        self._control = control

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            raise gdb.GdbError("Argument required (a location).")
        self._control.require_group()
        try:
            gdb.decode_line(argument)
            point = _ItemBreakpoint(self._control, argument)
            try:
                gdb.execute(f"until {argument}", from_tty)
            finally:
                if point.is_valid():
                    point.delete()
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


class _Anchor(gdb.Command):
    """Have the newest watchpoint outlast a switch of work-items. It follows each `watch`."""

    def __init__(self, control: Control) -> None:
        super().__init__("maintenance cl-anchor", gdb.COMMAND_MAINTENANCE)
        self._control = control

    def invoke(self, argument: str, from_tty: bool) -> None:
        points, item = list(filter(is_watchpoint, gdb.breakpoints())), self._control.shown()
        if not (points and item):
            return
        point = points[-1]
        expression = point.expression or ""
        is_on_address = expression.startswith(_LOCATION)
        address = gdb.parse_and_eval(expression.removeprefix(_LOCATION)).address
        if needs_frame(point) and self._control.require_group()[1].launch.description["waits"]:
            if address is None:
                gdb.write("It is no place in memory, so it ends when another work-item runs.\n")
                return
            point, is_on_address = self._replace(point), True
        if is_on_address and address is not None:
            self._end_with_its_frame(point, int(address))

    def _replace(self, point: gdb.Breakpoint) -> gdb.Breakpoint:
        """Watches the address instead: gdb deletes a frame's watchpoint on seeing another stack."""
        condition = f" if {point.condition}" if point.condition else ""
        command = f"{_WATCHES.get(point.type, 'watch')} {_LOCATION}{point.expression}{condition}"
        gdb.write("To last across barriers, it is replaced by one on its address:\n")
        point.delete()
        gdb.execute(command)
        return gdb.breakpoints()[-1]

    def _end_with_its_frame(self, point: gdb.Breakpoint, address: int) -> None:
        """If `address` is in one of the work-item's frames, the watchpoint ends with that frame."""
        control, own, item = self._control, frames.kernel_frames(), self._control.shown()
        assert item
        for level, frame in enumerate(own):
            bottom, top = (int(frame.read_register(name)) for name in ("rsp", "rbp"))
            if bottom - frames.RED_ZONE <= address < top:
                control.breakpoint_filter.owners[point.number] = item.global_id
                for caller in own[level + 1 : level + 2]:
                    _ItemBreakpoint(control, f"*{caller.pc():#x}", point.number)
                return


def extend_watch_and_advance(control: Control) -> None:
    _Advance(control)
    _Anchor(control)
    for name in ("watch", *_WATCHES.values()):
        gdb.execute(f"define hookpost-{name}\nmaintenance cl-anchor\nend")
