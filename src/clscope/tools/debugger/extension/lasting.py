"""Makes `watch` and `advance`, which know nothing of work-items, last across barriers."""

from __future__ import annotations

import gdb

from . import frames
from .control import Control
from .gate import is_watchpoint, needs_frame

_WATCHES = {gdb.BP_READ_WATCHPOINT: "rwatch", gdb.BP_ACCESS_WATCHPOINT: "awatch"}
_LOCATION = "-location "


class _ForItem(gdb.Breakpoint):
    """An unlisted breakpoint for the work-item that is shown now."""

    def __init__(self, control: Control, location: str, watchpoint: int = 0) -> None:
        super().__init__(location, internal=True, temporary=True)
        self.silent = not control.is_machine
        self._control = control
        self._item = control.shown()
        self._watchpoint = watchpoint

    def stop(self) -> bool:
        if self._control.shown() != self._item:
            return False
        return not self._watchpoint or self._control.gate.expire_one(self._watchpoint)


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
            point = _ForItem(self._control, argument)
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
        is_anchored = expression.startswith(_LOCATION)
        address = gdb.parse_and_eval(expression[len(_LOCATION) * is_anchored :]).address
        if needs_frame(point) and self._control.require_group()[1].launch.description["waits"]:
            if address is None:
                gdb.write("It is no place in memory, so it ends when another work-item runs.\n")
                return
            point, is_anchored = self._replace(point), True
        if is_anchored and address is not None:
            self._end_with_its_frame(point, int(address))

    def _replace(self, point: gdb.Breakpoint) -> gdb.Breakpoint:
        """gdb deletes a watchpoint on a frame as soon as it sees another stack."""
        condition = f" if {point.condition}" if point.condition else ""
        command = f"{_WATCHES.get(point.type, 'watch')} {_LOCATION}{point.expression}{condition}"
        gdb.write("To last across barriers, it is replaced by one on its address:\n")
        point.delete()
        gdb.execute(command)
        return gdb.breakpoints()[-1]

    def _end_with_its_frame(self, point: gdb.Breakpoint, address: int) -> None:
        control, own, item = self._control, frames.kernel_frames(), self._control.shown()
        assert item
        for level, frame in enumerate(own):
            bottom, top = (int(frame.read_register(name)) for name in ("rsp", "rbp"))
            if bottom - frames.RED_ZONE <= address < top:
                control.gate.owners[point.number] = item.global_id
                for caller in own[level + 1 : level + 2]:
                    _ForItem(control, f"*{caller.pc():#x}", point.number)
                return


def add_lasting_commands(control: Control) -> None:
    _Advance(control)
    _Anchor(control)
    for name in ("watch", *_WATCHES.values()):
        gdb.execute(f"define hookpost-{name}\nmaintenance cl-anchor\nend")
