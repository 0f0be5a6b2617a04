"""Follows the run, and presents each of gdb's stops as the stop of one work-item.

The runtime tells gdb of an event by calling `cs_debug_hook` with a *notice*, such as LAUNCH or
FINDING. `Notice`, in the debugger's `library` module, lists them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import gdb

from . import frames, program
from .breakpoint_filter import BreakpointFilter, is_watchpoint, needs_frame
from .device import DebuggedDevice, Group, Ids, RunningItem

_DEBUG_LIBRARY = "libclscope-debug.so"
_STEP_IN_PROGRESS = re.compile(r"^-?\d+ +(step resume|finish|until) ", re.MULTILINE)


class _Hook(gdb.Breakpoint):
    """An internal breakpoint that calls `react` and never stops."""

    def __init__(self, address: int, react: Callable[[], None]) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self._react = react

    def stop(self) -> bool:
        self._react()
        return False


def _address_of(symbol: str) -> int:
    return int(gdb.parse_and_eval(f"&{symbol}"))


class Control:
    def __init__(self, configuration: dict[str, Any]) -> None:
        self.breakpoint_filter = BreakpointFilter()
        self.device: DebuggedDevice | None = None
        self.layout: dict[str, Any] = configuration["layout"]
        self.most_owners: int = self.layout["most_wanted"] - 2
        """How many work-items may have breakpoints of their own. The runtime's list of wanted
        work-items must also hold `_focus` and `_goal`."""
        self.stop_at_launches: bool = configuration["stop_at_launches"]
        self.stop_at_next_launch = False
        self.findings = 0
        """How many times a finding has asked for a stop."""
        self.is_machine: bool = configuration["machine"]
        """Whether an editor drives gdb, through its machine interface."""
        self._is_running = False
        self._paused: list[int] = []
        """The processes of the user's program, while they are stopped for the prompt."""
        self._pid = 0
        self._hook: _Hook | None = None
        self._pending_stop: gdb.Breakpoint | None = None
        """An internal breakpoint in a kernel's code, for a stop that a notice has led to."""
        self._thread: gdb.InferiorThread | None = None
        self._frame_filter = frames.KernelFramesOnly(configuration["library_headers"])
        self._frame_filter.enabled = False
        self._view: frames.View | None = None
        self._viewed: RunningItem | None = None
        """The parked work-item that gdb shows in place of the running one, if any."""
        self._focus: RunningItem | None = None
        """The work-item that was shown when gdb resumed."""
        self._is_stepping: bool | None = None
        """None until it is needed: finding it out takes a command of gdb's."""
        self._goal: Ids | None = None
        """The work-item that `cl item` is running on to."""
        gdb.frame_filters[self._frame_filter.name] = self._frame_filter
        gdb.events.new_objfile.connect(self._on_library)
        gdb.events.clear_objfiles.connect(lambda _: self._forget_run())
        gdb.events.exited.connect(self._on_exit)
        gdb.events.cont.connect(self._on_resume)
        gdb.events.stop.connect(self._on_stop)
        gdb.events.breakpoint_created.connect(self._on_breakpoint)

    # What commands use.

    def shown(self) -> RunningItem | None:
        """The work-item whose frames gdb shows."""
        return self._viewed or (self.device.running() if self.device else None)

    def require_group(self) -> tuple[DebuggedDevice, Group]:
        group = self.device and self.device.group()
        if not (self.device and group):
            raise gdb.GdbError("No kernel is running. Set a breakpoint and `run`, or `start`.")
        return self.device, group

    def title(self, item: RunningItem) -> str:
        launch = self.require_group()[1].launch
        ids = map(launch.point, (item.global_id, item.local_id, item.group_id))
        return "work-item {}, local {}, group {}, launch {} of {}".format(
            *ids, launch.number, launch.kernel
        )

    def state_of(self, id: Ids) -> str:
        """As `DebuggedDevice.state`, for any work-item of the launch."""
        device, group = self.require_group()
        if item := group.find(id):
            return device.state(item)
        return "NEW" if group.launch.group_of(id)[::-1] > group.id[::-1] else "DONE"

    def peek(self, item: RunningItem) -> list[gdb.Frame]:
        """The frames of a work-item that has started and not finished.

        It may change the processor's registers, so call `show` before gdb resumes.
        """
        device, _ = self.require_group()
        self._select_thread()
        self._view = self._view or frames.View()
        if item == device.running():
            return self._view.peek_running()
        return self._view.peek(device.parked_at(item))

    def show(self, item: RunningItem) -> None:
        """Makes `item` the work-item that all of gdb's commands act on."""
        device, _ = self.require_group()
        self._select_thread()
        if item == device.running():
            self._close_view()
        else:
            self._view = self._view or frames.View()
            self._view.show(device.parked_at(item))
            self._viewed, device["viewing"] = item, True
        self._present(item)

    def set_goal(self, id: Ids) -> None:
        """The next `continue` stops when this work-item starts or goes on."""
        self._goal = id

    # The runtime's notices. gdb is in the middle of a breakpoint, so none may be deleted here.

    def _on_notice(self) -> None:
        device = self.device
        assert device
        notice = device.notice()
        if notice == "LAUNCH":
            launch = device.read_launch()
            self.breakpoint_filter.restrict_to_kernels()
            self._thread = gdb.selected_thread()
            self._thread.name = launch.kernel
            device["stop_next"] = self.stop_at_launches or self.stop_at_next_launch
            self.stop_at_next_launch = False
            self._request_notices()
            device["watching"] = True
        elif notice == "END":
            if self._focus and self._is_stepping_item():
                self._announce_finished()
                self.stop_at_next_launch = True
            self.breakpoint_filter.expire(lambda _: True)
            device.launch = self._focus = self._goal = None
            self.breakpoint_filter.enable_for(None)
        elif notice == "FINDING":
            self.findings += 1
            if device["report_size"]:
                gdb.write("\n" + device.text("report"))
            self._stop_in_kernel("RESUME")
        elif notice == "VIEW_LEFT":
            self._is_stepping_item()
            self._close_view()
            self._filter_breakpoints()
        else:
            self._on_switch(device, notice)

    def _on_switch(self, device: DebuggedDevice, notice: str) -> None:
        """Handles START and RESUME: a work-item is about to run."""
        running, focus = device.running(), self._focus
        assert running
        has_ended = focus and (focus.group_id != running.group_id or device.state(focus) == "DONE")
        if has_ended and self._is_stepping_item():
            self._announce_finished()
            self._stop_in_kernel(notice)
        elif device["stop_next"] or running.global_id == self._goal:
            self._stop_in_kernel(notice)
        if has_ended or (running != focus and not self._is_stepping_item()):
            self._focus = None
            self._request_notices()
        self._filter_breakpoints()

    def _is_stepping_item(self) -> bool:
        """Whether gdb is in a `step`, `next`, `finish` or `until`, from whichever interface."""
        if self._is_stepping is None:
            points = gdb.execute("maintenance info breakpoints", to_string=True) or ""
            self._is_stepping = bool(_STEP_IN_PROGRESS.search(points))
        return self._is_stepping and self._focus is not None

    def _announce_finished(self) -> None:
        assert self._focus and self.device and self.device.launch
        gdb.write(f"[work-item {self.device.launch.point(self._focus.global_id)} has finished]\n")

    def _request_notices(self) -> None:
        """Tells the runtime which work-items it must give a notice for when they run."""
        assert self.device
        focus = self._focus and self._focus.global_id
        wanted = {*self.breakpoint_filter.owners.values(), focus, self._goal}
        self.device.want([id for id in wanted if id])

    def _filter_breakpoints(self) -> None:
        running = self.shown()
        if not (self.device and running):
            self.breakpoint_filter.enable_for(None)
            return
        id, is_focus = running.global_id, running == self._focus
        is_followed = id == self._goal if self._goal else is_focus or not self._is_stepping_item()
        self.breakpoint_filter.enable_for(id, is_followed)
        self.device["watching"] = is_focus or id in self.breakpoint_filter.owners.values()

    def _stop_in_kernel(self, notice: str) -> None:
        """Stops the running work-item as soon as it is back in its own code."""
        device = self.device
        assert device and device.launch
        device["stop_next"] = False
        address = device["resume"]
        self._stop_at(frames.after_prologue(address) if notice == "START" else address)

    def _stop_at(self, address: int) -> None:
        if self._pending_stop and self._pending_stop.is_valid():
            self._pending_stop.enabled = False
        self._pending_stop = gdb.Breakpoint(f"*{address:#x}", internal=True, temporary=True)
        # The machine interface leaves the frame out of a silent stop.
        self._pending_stop.silent = not self.is_machine

    # gdb's events.

    def _on_library(self, event: gdb.NewObjFileEvent) -> None:
        if os.path.basename(event.new_objfile.filename or "") == _DEBUG_LIBRARY:
            self._forget_run()
            self._delete_internal_breakpoints()
            self.device = DebuggedDevice(self.layout, _address_of("cs_debug"))
            self._hook = _Hook(_address_of("cs_debug_hook"), self._on_notice)

    def _on_exit(self, event: gdb.ExitedEvent) -> None:
        if self._is_running:  # Otherwise it was killed, perhaps by `start`.
            self.stop_at_next_launch = False
        if self._paused and os.path.exists(f"/proc/{self._pid}/fd/0"):  # It was detached.
            program.resume(self._paused)
        self._forget_run()
        self._delete_internal_breakpoints()
        self._is_running, self._paused = False, []
        self.breakpoint_filter.expire(lambda _: True)
        self.breakpoint_filter.restore(None)

    def _forget_run(self) -> None:
        self.device = self._thread = self._view = self._viewed = self._focus = self._goal = None
        self._frame_filter.enabled = False
        for point in (self._hook, self._pending_stop):
            if point and point.is_valid():
                point.enabled = False

    def _delete_internal_breakpoints(self) -> None:
        for point in (self._hook, self._pending_stop):
            if point and point.is_valid():
                point.delete()

    def _on_breakpoint(self, point: gdb.Breakpoint) -> None:
        if point.visible and is_watchpoint(point) and needs_frame(point) and (item := self.shown()):
            self.breakpoint_filter.owners[point.number] = item.global_id

    def _on_resume(self, event: gdb.ContinueEvent) -> None:
        if self._is_running:  # It also comes for each new thread.
            return
        self._is_running = True
        program.resume(self._paused)
        self._paused = []
        self._focus, self._is_stepping = self.shown(), None
        if self.device:
            self._request_notices()
        self._filter_breakpoints()

    def _on_stop(self, event: gdb.StopEvent) -> None:
        self._pid = gdb.selected_inferior().pid
        self._paused = program.processes(self._pid)
        program.pause(self._paused)
        hit = event.breakpoints if isinstance(event, gdb.BreakpointEvent) else []
        was_silent = bool(hit) and not self.is_machine and not any(point.visible for point in hit)
        self._goal, self._is_running, self.stop_at_next_launch = None, False, False
        if self._pending_stop and self._pending_stop.is_valid() and self._pending_stop not in hit:
            self._pending_stop.delete()
        item = self.shown()
        if not (self.device and item):
            frames.limit_backtrace([])
            self._frame_filter.enabled = True
            self.breakpoint_filter.restore(None)
            gdb.write("[no debugged launch is running, so there is no work-item to show]\n")
            return
        self.device["stop_next"] = False
        moved = self._select_thread()
        self.breakpoint_filter.expire(lambda id: self.state_of(id) == "DONE")
        self._present(item)
        is_interrupt = isinstance(event, gdb.SignalEvent) and event.stop_signal == "SIGINT"
        may_go_on = is_interrupt or any(map(is_watchpoint, hit))
        if may_go_on and not self.is_machine and not frames.is_kernel(gdb.newest_frame()):
            self._return_to_kernel()
            return
        if was_silent or moved or gdb.selected_frame().level():
            frames.print_place()
        gdb.write(f"[{self.title(item)}]\n")

    def _return_to_kernel(self) -> None:
        """Runs on to the kernel's code: gdb cannot step from inside a builtin or the runtime."""
        assert self.device
        for frame in frames.kernel_frames()[:1]:
            self._stop_at(frame.pc())
        self.device["stop_next"] = True
        gdb.execute("continue")

    def _present(self, item: RunningItem) -> None:
        """Selects the innermost kernel frame, and hides the frames that are not the kernel's."""
        frames.limit_backtrace([])
        item_frames = frames.kernel_frames()
        frames.limit_backtrace(item_frames)
        is_folded = any(map(self._frame_filter.is_in_library, item_frames[1:]))
        self._frame_filter.enabled = is_folded or bool(item_frames and item_frames[0].level())
        if item_frames:
            item_frames[0].select()
        # Not in a terminal, where gdb would name the last work-item as it prints the next stop.
        if self.is_machine and self._thread and self.device and self.device.launch:
            self._thread.name = f"work-item {self.device.launch.point(item.global_id)}"
        self.breakpoint_filter.restore(item.global_id)

    def _select_thread(self) -> bool:
        """Switches to the thread that runs kernels. Returns whether another was selected."""
        if not self._thread or self._thread == gdb.selected_thread():
            return False
        self._thread.switch()
        return True

    def _close_view(self) -> None:
        if self._view and self.device:
            self._view.close()
            self.device["viewing"] = False
        self._view = self._viewed = None
