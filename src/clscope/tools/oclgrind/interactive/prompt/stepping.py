"""Moves work-items as Oclgrind's `step`, `next`, `continue` and `workitem` do.

Oclgrind stops in more places than gdb: at lines without code, and back at the line of a call. Those
are shown while the processor already stands at the next code.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

import gdb

from clscope.tools.debugger.extension import frames
from clscope.tools.debugger.extension.control import Control
from clscope.tools.debugger.extension.device import Ids, RunningItem

from .breakpoints import Breakpoints, is_set_at
from .running import Cause, KernelControl
from .source import (
    NO_LINE,
    DebugLine,
    PromptSource,
    body_of,
    function_at,
    last_line_of,
    line_after,
    line_at,
)

_MOVED = (Cause.CODE, Cause.RETURN, Cause.BARRIER, Cause.END)


class Mode(enum.Enum):
    STEP = enum.auto()
    NEXT = enum.auto()
    CONTINUE = enum.auto()


class ItemState(enum.Enum):
    READY = enum.auto()
    AT_BARRIER = enum.auto()
    FINISHED = enum.auto()


@dataclass
class StopPlace:
    """Where a work-item is, as the user sees it."""

    item: RunningItem
    depth: int
    """How many frames it has. 0 if they are gone."""
    line: DebugLine
    origin: DebugLine
    """The last line of code that it came to in this function. NO_LINE at the function's start."""
    state: ItemState = ItemState.READY
    ahead: list[DebugLine] = field(default_factory=list)
    """The lines to show before any more code runs."""
    is_leaving: bool = False
    """The lines at the end of its function have been shown."""


def _position() -> tuple[gdb.Block, DebugLine, int]:
    """The function, the line and the depth at which the processor stands."""
    item_frames = frames.kernel_frames()
    address = item_frames[0].pc() - (1 if item_frames[0].level() else 0)
    function = function_at(address)
    assert function
    return function, line_at(address), len(item_frames)


class Stepper:
    source: PromptSource
    place: StopPlace
    """Where the work-item that is shown stands. It means nothing unless `in_kernel`."""

    def __init__(self, control: Control) -> None:
        self.runner = KernelControl(control)
        self.breakpoints = Breakpoints()
        self.hit = 0
        """The number of the breakpoint at which the last move ended, if it did."""
        self._control = control
        self._sources: dict[str, PromptSource] = {}
        self._running: StopPlace | None = None
        """Where the running work-item stands. Others are parked, and can only be shown."""
        self._last_hit = NO_LINE
        self._returns: dict[RunningItem, list[int]] = {}
        """For each work-item, its return addresses that lead to a line with a breakpoint."""
        self._last_barriers: dict[RunningItem, tuple[DebugLine, int]] = {}
        """The line and the address of the barrier at which each work-item was last seen."""

    @property
    def in_kernel(self) -> bool:
        return self._running is not None

    def start(self) -> Cause:
        return self._record_stop(self.runner.start())

    def follow_gdb(self) -> None:
        """Catches up after a command of gdb's, or an interrupted move, changed what is shown."""
        self._returns = {}
        self._record_stop(Cause.GDB)
        if self._running:
            self.place.line = self.place.origin

    def go(self, mode: Mode) -> Cause:
        self.hit = 0
        with self.breakpoints.disabled_in_gdb(self.source if self._running else None) as lines:
            if not self._running:
                return self._record_stop(self.runner.run("continue"))
            if mode is Mode.CONTINUE:
                self._control.show(self._running.item)
                self.place = self._running
            # Oclgrind is still within this line, so a breakpoint that is new there is hit at once.
            if self.place.state is ItemState.READY and self._hits(lines):
                return Cause.CODE
            is_early = mode is Mode.CONTINUE and self.place.ahead
            if is_early and is_set_at(gdb.newest_frame().pc()):
                # To the user it has yet to get there, but `continue` would pass the breakpoint.
                cause = self._record_stop(self.runner.run("jump *$pc", [gdb.newest_frame().pc()]))
                if cause is not Cause.CODE or self._hits(lines):
                    return cause
            if self.place is not self._running:
                is_shown_past_barrier = self.place.line != self.place.origin
                cause = self._run_on_to(self.place.item.global_id)
                if cause is not Cause.CODE:
                    return cause
                if is_shown_past_barrier:
                    self._move()
            return self._go(mode, lines)

    def switch(self, id: Ids) -> Cause:
        """Switches to a work-item of this group, or runs on to one of a later group."""
        assert self._running
        state, item = self._control.state_of(id), self._control.require_group()[1].find(id)
        if state == "NEW" or not item:
            with self.breakpoints.disabled_in_gdb(None):
                cause = self._run_on_to(id)
            if cause is Cause.CODE:
                self.place.line = self.place.origin = NO_LINE
            return cause
        if state == "DONE":
            self.place = StopPlace(item, 0, NO_LINE, NO_LINE, ItemState.FINISHED)
            return Cause.CODE
        self._control.show(item)
        self.place = self._running if item == self._running.item else self._parked(item)
        if self.place.state is ItemState.AT_BARRIER:
            self.place.line = self._line_after_barrier()
        return Cause.CODE

    def _go(self, mode: Mode, lines: dict[DebugLine, int]) -> Cause:
        watched = self.source.leading_to(set(lines))
        line, depth = self.place.line, self.place.depth
        while True:
            place = self.place
            is_stepped = mode is Mode.STEP or (mode is Mode.NEXT and place.depth <= depth)
            needs_single_step = bool(place.ahead) or place.line in watched
            if place.state is ItemState.READY and (is_stepped or needs_single_step):
                cause = self._move()
            else:
                cause = self._run(set(lines), watched, depth if mode is Mode.NEXT else 0)
            place = self.place
            if cause not in _MOVED or self._hits(lines):
                return cause
            has_moved = place.depth < depth or (place.depth == depth and place.line != line)
            if mode is Mode.STEP or (
                mode is Mode.NEXT and (has_moved or place.state is not ItemState.READY)
            ):
                return cause

    def _hits(self, lines: dict[DebugLine, int]) -> bool:
        """Whether the work-item has newly come to a line with a breakpoint. Sets `hit`."""
        line = self.place.line
        if line != self._last_hit:
            self.hit = lines.get(line, 0)
            self._last_hit = line if self.hit else NO_LINE
        return bool(self.hit)

    def _move(self) -> Cause:
        """Steps to the next line, or into or out of a function."""
        while not self.place.ahead:
            place = self.place
            function, here, _ = _position()
            if here != place.origin and self.source.is_code(function, gdb.newest_frame().pc()):
                place.ahead = [*self.source.between(function, place.origin, here), here]
                place.origin = here
            elif (
                here != place.origin
                and here.number == last_line_of(function)
                and not place.is_leaving
            ):
                place.ahead = self.source.between(function, place.origin, NO_LINE)
                place.is_leaving = True
            else:
                returns = [(place.item, frame.pc()) for frame in frames.kernel_frames()[1:2]]
                cause = self.runner.run("step", returns=returns, followed=place.item)
                if cause is not Cause.CODE or self._control.shown() != place.item:
                    return self._record_stop(cause)
                if (depth := _position()[2]) != place.depth:
                    self.place = self._running = StopPlace(place.item, depth, NO_LINE, NO_LINE)
        self.place.line = self.place.ahead.pop(0)
        return Cause.CODE

    def _run(self, lines: set[DebugLine], watched: set[DebugLine], depth: int) -> Cause:
        """Runs at full speed to a breakpoint or, unless `depth` is 0, until a return to it."""
        item, item_frames = self.place.item, frames.kernel_frames()
        self._returns[item] = [f.pc() for f in item_frames[1:] if line_at(f.pc() - 1) in watched]
        returns = [(each, at) for each, addresses in self._returns.items() for at in addresses]
        if depth:
            returns.append((item, item_frames[-depth].pc()))
        addresses = set(self.source.addresses(lines, item_frames[0].find_sal().symtab.objfile))
        self._last_hit = NO_LINE
        cause = self._record_stop(
            self.runner.run("continue", addresses, returns, item if depth else None)
        )
        if cause is not Cause.CODE or not self._running:
            return cause
        if gdb.newest_frame().pc() == body_of(_position()[0]):
            self.place.origin = NO_LINE
            return self._move()
        line, address = self._last_barriers.get(self.place.item, (NO_LINE, 0))
        if self.place.line == line and gdb.newest_frame().pc() > address:
            self._last_hit = line  # It is leaving that barrier, and has not come to the line anew.
            del self._last_barriers[self.place.item]
        return cause

    def _run_on_to(self, id: Ids) -> Cause:
        """Runs until work-item `id` does. Those before it pass their breakpoints and errors."""
        cause, self._returns, self._last_hit = Cause.ERROR, {}, NO_LINE
        while cause is Cause.ERROR:
            self._control.set_goal(id)
            cause = self._record_stop(self.runner.run("continue"))
            if cause is Cause.ERROR and self.place.item.global_id == id:
                break
        return cause

    def _record_stop(self, cause: Cause) -> Cause:
        """Updates `place` and `source` to where the device has stopped, and returns `cause`."""
        item = None if cause is Cause.EXIT else self._control.shown()
        if not (item and frames.kernel_frames()):
            self._running = None
            return cause
        device, group = self._control.require_group()
        file = group.launch.description["program"]
        if file not in self._sources:
            self._sources[file] = PromptSource(file)
        self.source = self._sources[file]
        if item != device.running():
            self.place = self._parked(item)
            return cause
        _, here, depth = _position()
        if cause is Cause.RETURN:
            here = line_at(gdb.newest_frame().pc() - 1)
        self.place = self._running = StopPlace(item, depth, here, here)
        if cause is Cause.BARRIER:
            self.place.state = ItemState.AT_BARRIER
            self._last_barriers[item] = here, gdb.newest_frame().pc()
        elif cause is Cause.END:
            self.place.state, self.place.line = ItemState.FINISHED, NO_LINE
        elif cause is Cause.LAUNCH:
            self.place.origin = self._last_hit = NO_LINE
            self._returns, self._last_barriers = {}, {}
            self._move()
        return cause

    def _parked(self, item: RunningItem) -> StopPlace:
        _, here, depth = _position()
        is_ready = self._control.state_of(item.global_id) == "READY"
        state = ItemState.READY if is_ready else ItemState.AT_BARRIER
        return StopPlace(item, depth, self._line_after_barrier(), here, state)

    def _line_after_barrier(self) -> DebugLine:
        function, here, _ = _position()
        following = line_after(frames.kernel_frames()[0].pc())
        return [*self.source.between(function, here, following), following][0]
