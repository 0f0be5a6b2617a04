"""Oclgrind's commands. Each takes the words after its name, and its docstring is its help."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable

import gdb

from clscope.tools.debugger.extension import frames
from clscope.tools.debugger.extension.control import Control

from .breakpoints import listed
from .memory import MemoryView, rows
from .running import Cause
from .source import NO_LINE, line_at
from .stepping import ItemState, Mode, Stepper
from .values import PATH, Capitals, Evaluator, NotAnOclgrindCommand

SHORT_NAMES = {
    "backtrace": "bt",
    "break": "b",
    "continue": "c",
    "delete": "d",
    "gmem": "gm",
    "help": "h",
    "info": "i",
    "list": "l",
    "next": "n",
    "lmem": "lm",
    "pmem": "pm",
    "print": "p",
    "quit": "q",
    "step": "s",
    "workitem": "wi",
}
_NAMES = {word: name for name, short in SHORT_NAMES.items() for word in (name, short)}
_OUTSIDE_KERNELS = ("continue", "delete", "help", "quit")
_LINES_PER_LIST = 10
_GDB_DELETES = re.compile(r"[+$\d]|br|disp")
"""Arguments of `delete` that gdb may understand: numbers, `$x`, `breakpoints` and `display`."""
_NUMBER = re.compile(r"\+?[0-9]{1,19}")


def _say(text: str) -> None:
    gdb.write(text + "\n")


def _triple(ids: tuple[int, ...]) -> str:
    return "({})".format(",".join(map(str, ids)))


def _number(words: list[str], complaint: str) -> int:
    if len(words) != 1 or not _NUMBER.fullmatch(words[0]):
        raise NotAnOclgrindCommand(complaint)
    return int(words[0])


def _require_no_arguments(words: list[str]) -> None:
    if words:
        raise NotAnOclgrindCommand


class Commands:
    def __init__(self, control: Control, capitals: Capitals, ask: Callable[[str], str]) -> None:
        self.stepper = Stepper(control)
        self.has_quit = False
        self._control = control
        self._capitals = capitals
        self._ask = ask
        self._stepped_depth = 1
        """The call depth at the last `step` or `next`. A stop at another names its function."""
        self._listed_from = 0

    def run(self, words: list[str]) -> None:
        """Runs one of Oclgrind's commands, or else raises `NotAnOclgrindCommand`."""
        name = _NAMES.get(words[0])
        if not name or not (self.stepper.in_kernel or name in _OUTSIDE_KERNELS):
            raise NotAnOclgrindCommand
        getattr(self, f"do_{name}")(words[1:])

    def show_stop(self, cause: Cause) -> None:
        stepper, self._listed_from = self.stepper, 0
        if cause is Cause.LAUNCH:
            self._stepped_depth = 1
        if cause is Cause.GDB or not stepper.in_kernel or stepper.place.state is ItemState.FINISHED:
            return
        if stepper.hit and cause is not Cause.LAUNCH:
            item = _triple(stepper.place.item.global_id)
            _say(f"Breakpoint {stepper.hit} hit at line {self._line()} by work-item {item}")
        if stepper.place.depth != self._stepped_depth:
            self._show_function()
        self._show_line()

    def do_backtrace(self, words: list[str]) -> None:
        """Show the calls that are under way. The kernel is #0."""
        _require_no_arguments(words)
        if self.stepper.place.state is ItemState.FINISHED:
            return
        item_frames, values = self._frames(), self._values()
        for level, frame in enumerate(item_frames):
            line = self.stepper.source.number(line_at(frame.pc() - 1)) if level else self._line()
            _say(f"#{len(item_frames) - 1 - level} {values.call(frame)} at line {line}")

    def do_break(self, words: list[str]) -> None:
        """break [LINE]: stop each work-item that comes to LINE, or to the current line."""
        source = self.stepper.source
        if not words and self.stepper.place.line == NO_LINE:
            _say("Not currently on a line.")
        elif not words:
            self.stepper.breakpoints.add(source, self.stepper.place.line)
        elif 1 <= (number := _number(words, "Invalid line number.")) <= len(source.lines):
            self.stepper.breakpoints.add(source, source.line(number))
        else:
            _say("Invalid line number.")

    def do_continue(self, words: list[str]) -> None:
        """Run on to a breakpoint, an error or the next launch."""
        _require_no_arguments(words)
        self.show_stop(self.stepper.go(Mode.CONTINUE))

    def do_delete(self, words: list[str]) -> None:
        """delete [N]: remove breakpoint N, or all of them after a question."""
        if words and not _GDB_DELETES.match(words[0]):
            _say("Invalid breakpoint number.")
            return
        if words:
            number = _number(words, "Invalid breakpoint number.")
            chosen = [point for point in listed() if point.number == number]
            if not chosen:
                _say("Breakpoint not found.")
        else:
            chosen = listed() if self._ask("Delete all breakpoints? (y/n) ") == "y" else []
        for point in chosen:
            point.delete()

    def do_gmem(self, words: list[str]) -> None:
        """gmem [ADDRESS [SIZE]]: show global memory, or SIZE bytes of it, 8 by default.
        ADDRESS is in hex, and a multiple of 4."""
        self._show_memory("global", words)

    def do_lmem(self, words: list[str]) -> None:
        """lmem [ADDRESS [SIZE]]: as gmem, for the work-group's local memory."""
        self._show_memory("local", words)

    def do_pmem(self, words: list[str]) -> None:
        """pmem [ADDRESS [SIZE]]: as gmem, for the work-item's private variables."""
        self._show_memory("private", words)

    def do_help(self, words: list[str]) -> None:
        """help [COMMAND]: list the commands, or explain one.
        Any other command goes to gdb, and so does `gdb COMMAND`. `help cl` tells more."""
        if not words:
            _say("Command list:")
            for name, short in SHORT_NAMES.items():
                _say(f"  {name:13}({short})")
            _say("(type 'help command' for more information)")
        elif words[0] in _NAMES:
            _say(inspect.getdoc(getattr(self, f"do_{_NAMES[words[0]]}")) or "")
        else:
            raise NotAnOclgrindCommand(f"Unrecognized command '{words[0]}'")

    def do_info(self, words: list[str]) -> None:
        """info: show the launch and the current work-item. `info break` lists the breakpoints."""
        if words == ["break"]:
            self._list_breakpoints()
            return
        if words:
            raise NotAnOclgrindCommand(f"Invalid info command: {words[0]}")
        launch, place = self._control.require_group()[1].launch, self.stepper.place
        _say(f"Running kernel '{launch.kernel}'")
        _say(f"-> Global work size:   {_triple(launch.global_size)}")
        _say(f"-> Global work offset: {_triple(launch.offset)}")
        _say(f"-> Local work size:    {_triple(launch.local_size)}")
        _say(f"\nCurrent work-item: {_triple(place.item.global_id)}")
        if place.state is ItemState.FINISHED:
            _say("Work-item has finished.")
        else:
            self._show_function()
            self._show_line()

    def do_list(self, words: list[str]) -> None:
        """list [LINE | -]: show the next ten lines, those around LINE, or the ten before."""
        lines = self.stepper.source.lines
        if not words:
            first = self._listed_from + _LINES_PER_LIST if self._listed_from else self._line() + 1
        elif words == ["-"]:
            first = (self._listed_from or self._line()) - _LINES_PER_LIST
        else:
            first = _number(words, "Invalid line number.") - _LINES_PER_LIST // 2
        first = self._listed_from = max(1, min(first, len(lines) + 1))
        for number, text in enumerate(lines[first - 1 : first - 1 + _LINES_PER_LIST], first):
            _say(f"{number}\t{text}")

    def do_next(self, words: list[str]) -> None:
        """Run the work-item to its next line, over any calls."""
        self._step(Mode.NEXT, words)

    def do_print(self, words: list[str]) -> None:
        """print NAME...: show variables. A name may be followed by [3], .member and ->member."""
        if not words:
            _say("Variable name(s) required.")
            return
        if not all(map(PATH.fullmatch, words)):
            raise NotAnOclgrindCommand
        values = self._values()
        _say("\n".join([f"{word} = {values.describe(word)}" for word in words]))

    def do_quit(self, words: list[str]) -> None:
        """Leave the debugger. The program runs on to its end; gdb's `kill` ends it at once."""
        _require_no_arguments(words)
        self.has_quit = True

    def do_step(self, words: list[str]) -> None:
        """Run the work-item to its next line, into any call."""
        self._step(Mode.STEP, words)

    def do_workitem(self, words: list[str]) -> None:
        """workitem [X [Y [Z]]]: switch to the work-item with this global id, less the offset.
        If it has not started, the launch runs on to it."""
        launch = self._control.require_group()[1].launch
        given = [int(word) if _NUMBER.fullmatch(word) else -1 for word in [*words, "0", "0", "0"]]
        x, y, z = (given[d] + launch.offset[d] for d in range(3))
        if not launch.holds((x, y, z)):
            _say("Invalid global ID.")
            return
        group = launch.group_of((x, y, z))
        last = tuple((launch.global_size[d] - 1) // launch.local_size[d] for d in range(3))
        is_left_out = launch.description["ends_only"] and group not in ((0, 0, 0), last)
        if is_left_out or group[::-1] < self.stepper.place.item.group_id[::-1]:
            _say("Work-item has already finished, unable to load state.")
            return
        cause = self.stepper.switch((x, y, z))
        if cause is not Cause.CODE:
            self.show_stop(cause)
            return
        _say(f"Switched to work-item: {_triple(tuple(given[:3]))}")
        if self.stepper.place.state is ItemState.FINISHED:
            _say("Work-item has finished execution.")
        else:
            self._show_line()

    def _step(self, mode: Mode, words: list[str]) -> None:
        """Oclgrind's `step` and `next` take no count. These do, as gdb's do."""
        count = _number(words, "") if words else 1
        for _ in range(count):
            before = self.stepper.place
            line, depth = before.line, before.depth
            if before.state is not ItemState.READY:
                is_finished = before.state is ItemState.FINISHED
                _say("Work-item has finished." if is_finished else "Work-item is at barrier.")
                return
            self._stepped_depth = depth
            cause = self.stepper.go(mode)
            if cause is Cause.BARRIER and self.stepper.place.line == line:
                # Oclgrind ran the call as it came to the line.
                _say("Work-item is at barrier.")
                return
            self.show_stop(cause)
            if self.stepper.hit or cause not in (Cause.CODE, Cause.RETURN):
                return

    def _list_breakpoints(self) -> None:
        places = self.stepper.breakpoints.places
        for point in listed():
            if point.number not in places:
                _say(f"Breakpoint {point.number}: {point.location or point.expression}")
            elif (source := places[point.number][0]) is self.stepper.source:
                _say(f"Breakpoint {point.number}: Line {source.number(places[point.number][1])}")

    def _show_memory(self, space: str, words: list[str]) -> None:
        memory = MemoryView(self._control, self.stepper.source, self._frames())
        if not words:
            for region in memory.regions:
                if region.space == space:
                    gdb.write(rows(region.address, region.read(0, region.size)))
            _say("")
            self._capitals.switch_on()
            return
        address, size = [*words, "8"][:2]
        if len(words) > 2:
            _say("Invalid number of arguments.")
        elif not re.fullmatch(r"(0[xX])?[0-9a-fA-F]{1,16}", address) or int(address, 16) % 4:
            _say("Invalid address.")
        elif not (_NUMBER.fullmatch(size) and int(size)):
            _say("Invalid size")
        elif (data := memory.read(space, int(address, 16), int(size))) is None:
            _say("Invalid memory address.")
        else:
            _say(rows(int(address, 16), data) + "\n")
            self._capitals.switch_on()

    def _frames(self) -> list[gdb.Frame]:
        return frames.kernel_frames() if self.stepper.place.depth else []

    def _values(self) -> Evaluator:
        item_frames = self._frames()
        memory = MemoryView(self._control, self.stepper.source, item_frames)
        return Evaluator(memory, self._capitals, item_frames, self.stepper.place.line.number)

    def _line(self) -> int:
        return self.stepper.source.number(self.stepper.place.line)

    def _show_function(self) -> None:
        _say(f"In function {self._values().call(self._frames()[0])} at line {self._line()}")

    def _show_line(self) -> None:
        if self.stepper.place.line == NO_LINE:
            _say("Source line not available.\n  (instruction not available)")
        else:
            _say(f"{self._line()}\t{self.stepper.source.text(self.stepper.place.line)}")
