"""Lets the device run, with gdb silent, and says why it stopped."""

from __future__ import annotations

import enum
import os
import tempfile
from collections.abc import Callable, Iterable

import gdb

from clscope.tools.debugger.extension import frames
from clscope.tools.debugger.extension.control import Control
from clscope.tools.debugger.extension.device import RunningItem

from .source import function_at, starts_in


class Cause(enum.Enum):
    """Why the device stopped."""

    CODE = enum.auto()
    """The step is over, or one of the addresses that were asked for is reached."""
    RETURN = enum.auto()
    """A call has returned to one of the addresses that were asked for."""
    BARRIER = enum.auto()
    END = enum.auto()
    """The work-item has finished."""
    ERROR = enum.auto()
    INTERRUPT = enum.auto()
    LAUNCH = enum.auto()
    GDB = enum.auto()
    """One of gdb's own breakpoints or watchpoints, or a signal."""
    EXIT = enum.auto()


_RUNTIME_STOPS = {
    "cs_barrier": Cause.BARRIER,
    "cs_wait_events": Cause.BARRIER,
    "cs_debug_leave": Cause.END,
}


class _StopPoint(gdb.Breakpoint):
    """An internal breakpoint that stops for `item`, or for every work-item if that is None."""

    def __init__(
        self, control: Control, address: int, cause: Cause, item: RunningItem | None
    ) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self.cause = cause
        self.was_hit = False
        self._control = control
        self._item = item

    def stop(self) -> bool:
        self.was_hit = self._item in (None, self._control.shown())
        if self.was_hit and self.cause in (Cause.BARRIER, Cause.END):
            caller = gdb.newest_frame().older()
            self.was_hit = caller is not None and frames.is_kernel(caller)
        return self.was_hit


def _undo_call(control: Control) -> None:
    """Goes back from the first instruction of a function to its call, where gdb can step."""
    caller = frames.kernel_frames()[0]
    function, after = function_at(caller.pc()), caller.pc()
    assert function
    start = max(address for address in starts_in(function) if address < after)
    call = caller.architecture().disassemble(start, after - 1)[-1]["addr"]
    frames.write_registers({"rip": call, "rsp": int(caller.read_register("rsp"))})
    item = control.shown()
    assert item
    control.show(item)


def quietly(action: Callable[[], object]) -> str:
    """Calls `action` with gdb's output captured, and returns that output.

    `gdb.execute(..., to_string=True)` is not enough: it lets the message of a stop through.
    """
    gdb.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            for descriptor in saved:
                os.dup2(log.fileno(), descriptor)
            action()
        finally:
            gdb.flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)
        log.seek(0)
        return log.read()


def _stop_at_main() -> None:
    gdb.Breakpoint("__libc_start_main", internal=True, temporary=True).silent = True


def _hit_counts() -> dict[int, int]:
    return {point.number: point.hit_count for point in gdb.breakpoints() if point.visible}


class KernelControl:
    def __init__(self, control: Control) -> None:
        self.stops = 0
        self.signal = ""
        """The signal that ended the last run, if one did."""
        self._control = control
        self._is_users_stop = False
        gdb.events.stop.connect(self._on_stop)

    def start(self) -> Cause:
        # The program inherits gdb's output, so it must have started before that is taken away.
        quietly(_stop_at_main)
        gdb.execute("run", to_string=True)
        return self.run("continue")

    def run(
        self,
        command: str,
        addresses: Iterable[int] = (),
        returns: Iterable[tuple[RunningItem, int]] = (),
        followed: RunningItem | None = None,
    ) -> Cause:
        """Runs one of gdb's commands that resume the device, with extra breakpoints meanwhile.

        Any work-item stops at `addresses`. Each of `returns` is a work-item and a return address at
        which it stops. `followed` is a work-item that stops at its next barrier or at its end.
        """
        control, counts = self._control, _hit_counts()
        launch, findings = control.device and control.device.launch, control.findings
        points = [_StopPoint(control, address, Cause.RETURN, item) for item, address in returns]
        points += [_StopPoint(control, address, Cause.CODE, None) for address in addresses]
        if followed:
            for name, cause in _RUNTIME_STOPS.items():
                points.append(
                    _StopPoint(control, int(gdb.parse_and_eval(f"&{name}")), cause, followed)
                )
        self.signal, self._is_users_stop = "", False
        frames.limit_backtrace([])  # A point in the runtime has to see its caller.
        try:
            said = quietly(lambda: gdb.execute(command))
        finally:
            hit = [point.cause for point in points if point.was_hit]
            for point in points:
                point.delete()
        if self.signal == "SIGINT" and control.shown():
            return Cause.INTERRUPT
        if self._is_users_stop or self.signal or _hit_counts() != counts:
            gdb.write(said)
        if not gdb.selected_inferior().pid:
            return Cause.EXIT
        if hit and hit[0] in (Cause.BARRIER, Cause.END):
            _undo_call(control)
        if self._is_users_stop or self.signal:
            return Cause.GDB
        if control.device and control.device.launch is not launch:
            return Cause.LAUNCH
        if control.findings != findings:
            return Cause.ERROR
        return hit[0] if hit else Cause.CODE

    def _on_stop(self, event: gdb.StopEvent) -> None:
        self.stops += 1
        if isinstance(event, gdb.SignalEvent):
            self.signal = event.stop_signal
        hit = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else []
        self._is_users_stop = any(point.is_valid() and point.visible for point in hit)
