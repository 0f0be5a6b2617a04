"""The `cl` commands and the work-item functions. Their docstrings are gdb's help."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
from collections.abc import Callable, Iterator

import gdb

from . import frames
from .control import Control
from .device import Ids, RunningItem
from .folding import fold

_ID = r"\(?\s*\d+(?:\s*,\s*\d+){0,2}\s*\)?"
_BREAK = re.compile(rf"(?:(?P<where>.*?)\s+)?item\s+(?P<id>{_ID})(?:\s*\bif\b\s*(?P<if>.+))?")
_STATES = {
    "NEW": "not started",
    "READY": "ready",
    "AT_BARRIER": "at a barrier",
    "AT_SUB_BARRIER": "at a sub-group barrier",
    "AT_STEP": "waiting for its warp",
    "DONE": "finished",
}
_WITHOUT_FRAMES = ("NEW", "DONE")


def _parse_id(text: str) -> Ids:
    parts = [int(part) for part in re.findall(r"\d+", text)] if re.fullmatch(_ID, text) else []
    if not parts or max(parts) >= 2**64:
        raise gdb.GdbError(f"`{text}` is not a global id. Write one like 7, 7,2 or 7,2,1.")
    x, y, z = (*parts, 0, 0)[:3]
    return x, y, z


def _places(item_frames: list[gdb.Frame]) -> str:
    """Such as "add at sum.cl:13, from sum:25". A file is named when it changes."""
    parts, before = [], ""
    for frame in item_frames:
        line = frame.find_sal()
        file = os.path.basename(line.symtab.filename)
        parts.append(f"{frame.name()}{'' if file == before else f' at {file}'}:{line.line}")
        before = file
    return ", from ".join(parts)


class _Cl(gdb.Command):
    """Debug OpenCL kernels, one work-item at a time.

    `break FILE.cl:LINE` and `break KERNEL` work before the program has built its
    kernels. `run` starts the program, and `start` also stops at its first launch.
    gdb's own commands then work as in C, on the work-item that each stop names.
    Vectors have their components: `print v.xy`. Macros are expanded. An image
    shows its pixels: see also `help function pixel` and `help function pixels`.

    Work-groups run in order, and so do their work-items, each up to its next
    barrier. `step`, `next`, `finish`, `until` and `advance` stay on one work-item,
    across barriers too: the others run as far as they must, and pass breakpoints
    meanwhile. After `continue`, any work-item stops at a breakpoint.

    A finding of the checks stops in the faulty work-item, before the access, and
    once for each cause. `continue` goes on, and a faulty access is skipped.

    Work-items are named by their global id: X, X,Y or X,Y,Z.

      cl break k.cl:12 item 999999    stop for this work-item alone, and fast
      cl items                        where each work-item of the group is
      cl item 5                       show this one, and step it from now on
      cl print sum                    a value in each work-item of the group
      cl info                         the launch, its arguments, the host's stack
      break 12 if $local_id(0) == 0   also $global_id(D) and $group_id(D)
      watch -l tile[3]                stop in whichever work-item changes it"""

    def __init__(self) -> None:
        self.__doc__ = inspect.getdoc(self)
        super().__init__("cl", gdb.COMMAND_RUNNING, gdb.COMPLETE_NONE, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'Undefined cl command: "{argument}".  Try "help cl".')
        gdb.execute("help cl")


class _ClSubcommand(gdb.Command):
    name = ""
    completion = gdb.COMPLETE_NONE

    def __init__(self, control: Control) -> None:
        self.__doc__ = inspect.getdoc(self)
        super().__init__(f"cl {self.name}", gdb.COMMAND_RUNNING, self.completion)
        self.control = control

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.run(argument.strip())
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None

    def run(self, argument: str) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def restoring_selection(self) -> Iterator[None]:
        """On leaving the block, gdb shows the work-item and the frame that it showed before."""
        self.control.require_group()
        shown, level = self.control.shown(), gdb.selected_frame().level()
        assert shown
        try:
            yield
        finally:
            self.control.show(shown)
            for frame in frames.kernel_frames():
                if frame.level() == level:
                    frame.select()

    def list_group(self, describe: Callable[[RunningItem, str, list[gdb.Frame]], str]) -> None:
        """Prints a table of the group. `describe` gives the text of each work-item with frames."""
        device, group = self.control.require_group()
        rows = []
        with self.restoring_selection():
            for item in map(group.item, range(group.count)):
                state = device.state(item)
                if state in _WITHOUT_FRAMES:
                    rows.append((item, f"<{_STATES[state]}>"))
                else:
                    rows.append((item, describe(item, state, self.control.peek(item))))
        gdb.write(fold(group.launch, rows, self.control.shown()))


class _Item(_ClSubcommand):
    """Switch to another work-item, or name the current one.

    Usage: cl item [X[,Y,Z]]

    X,Y,Z is a global id. gdb then shows that work-item's frames and variables, and steps it.
    If it has not started, in this group or a later one, the launch runs on to it."""

    name = "item"

    def run(self, argument: str) -> None:
        control = self.control
        _, group = control.require_group()
        launch, item = group.launch, control.shown()
        if argument:
            id = _parse_id(argument)
            if not launch.holds(id):
                sizes = launch.description["sizes"]
                raise gdb.GdbError(f"The launch has no work-item {launch.point(id)}: {sizes}.")
            item, state = group.find(id), control.state_of(id)
            if state == "DONE":
                raise gdb.GdbError(
                    f"Work-item {launch.point(id)} has finished. To stop in it, use "
                    f"`cl break LOCATION item {argument}` and `run` again."
                )
            if state == "NEW":
                control.set_goal(id)
                gdb.execute("continue")
                return
        assert item
        control.show(item)
        frames.print_place()
        gdb.write(f"[{control.title(item)}]\n")


class _Items(_ClSubcommand):
    """List the work-items of the current group, folded by line and state.

    Usage: cl items

    Each line gives a count, the global ids, and where they are. `*` marks the current work-item."""

    name = "items"

    def run(self, argument: str) -> None:
        if argument:
            raise gdb.GdbError("Usage: cl items")
        device, group = self.control.require_group()
        running = device.running()

        def describe(item: RunningItem, state: str, item_frames: list[gdb.Frame]) -> str:
            doing = "running" if item == running else _STATES[state]
            return f"{doing} in {_places(item_frames)}" if item_frames else doing

        gdb.write(f"group {group.launch.point(group.id)} has {group.count} work-items:\n")
        self.list_group(describe)


class _Print(_ClSubcommand):
    """Show the value of an expression in each work-item of the current group.

    Usage: cl print[/FORMAT] EXPRESSION

    It is evaluated in the function of the selected frame, wherever in it each work-item is.
    Work-items with the same value share a line. FORMAT is a letter of `print`, such as x."""

    name = "print"
    completion = gdb.COMPLETE_EXPRESSION

    def run(self, argument: str) -> None:
        found = re.fullmatch(r"(?:/([a-z])\s+)?([^/].*)", argument)
        if not found:
            raise gdb.GdbError("Usage: cl print[/FORMAT] EXPRESSION")
        letter, expression = found.groups()
        self.control.require_group()
        function = gdb.selected_frame().name()

        def describe(item: RunningItem, state: str, item_frames: list[gdb.Frame]) -> str:
            frame = next((frame for frame in item_frames if frame.name() == function), None)
            if not frame:
                return f"<not in {function}>"
            frame.select()
            try:
                with _IdFunction.of(item):
                    value = gdb.parse_and_eval(expression)
                text = value.format_string(format=letter) if letter else str(value)
            except gdb.error as error:
                return f"<{error}>"
            return " ".join(line.strip() for line in text.splitlines())

        self.list_group(describe)


class _Info(_ClSubcommand):
    """Show the launch, its arguments with their sizes, and the host's stack.

    Usage: cl info"""

    name = "info"

    def run(self, argument: str) -> None:
        if argument:
            raise gdb.GdbError("Usage: cl info")
        _, group = self.control.require_group()
        launch, item = group.launch, self.control.shown()
        assert item
        facts = launch.description
        lines = [
            f"launch {launch.number} of {launch.kernel}: {facts['sizes']}",
            self.control.title(item).rpartition(", launch")[0],
            "arguments:" if facts["arguments"] else "no arguments",
        ]
        width = max((len(declared) for _, declared, _ in facts["arguments"]), default=0)
        with self.restoring_selection():
            kernel = self.control.peek(item)[-1:]
            for number, (name, declared, given) in enumerate(facts["arguments"]):
                if kernel and name in facts["values"]:
                    block = frames.function_block(kernel[0])
                    given += f", now {kernel[0].read_var(name, block)}"
                lines.append(f"  {number:2}  {declared:{width}}  {given}")
        lines.append("launched by the host at:" if facts["host"] else "the host's stack is unknown")
        lines += [f"  #{number}  {frame}" for number, frame in enumerate(facts["host"])]
        gdb.write("\n".join(lines) + "\n")


class _Break(_ClSubcommand):
    """Set a breakpoint that only one work-item stops at.

    Usage: cl break [LOCATION] item X[,Y,Z] [if CONDITION]

    X,Y,Z is a global id. The other work-items are not slowed, as they are by a
    condition on $global_id. `delete`, `disable`, `ignore` and `commands` work on it.
    Alone, `cl break` lists these breakpoints with their work-items."""

    name = "break"
    completion = gdb.COMPLETE_LOCATION

    def run(self, argument: str) -> None:
        owners = self.control.breakpoint_filter.owners
        if not argument:
            lines = [
                f"{point.number:<4}{point.location} item {owners[point.number]}\n"
                for point in gdb.breakpoints()
                if point.number in owners and point.location
            ]
            gdb.write("".join(lines) or "No breakpoint is for one work-item.\n")
            return
        found = _BREAK.fullmatch(argument)
        if not found:
            raise gdb.GdbError("Usage: cl break [LOCATION] item X[,Y,Z] [if CONDITION]")
        id, most = _parse_id(found["id"].strip()), self.control.most_owners
        if len({*owners.values(), id}) > most:
            raise gdb.GdbError(f"At most {most} work-items can have breakpoints of their own.")
        before = {point.number for point in gdb.breakpoints()}
        condition = f" if {found['if']}" if found["if"] else ""
        gdb.execute(f"break {found['where'] or ''}{condition}")
        for point in gdb.breakpoints():
            if point.number not in before:
                owners[point.number] = id
                gdb.write(f"It stops only for work-item ({found['id'].strip('() ')}).\n")


class _IdFunction(gdb.Function):
    _item_override: RunningItem | None = None

    def __init__(self, control: Control, field: str) -> None:
        self.__doc__ = (
            f"The current work-item's {field.replace('_', ' ')}, as get_{field} gives it.\n\n"
            f"Usage: ${field}(DIMENSION)"
        )
        super().__init__(field)
        self._control = control
        self._field = field

    @classmethod
    @contextlib.contextmanager
    def of(cls, item: RunningItem) -> Iterator[None]:
        """Within the block, $global_id and the others answer for `item`."""
        cls._item_override = item
        try:
            yield
        finally:
            cls._item_override = None

    def invoke(self, *arguments: gdb.Value) -> int:
        if len(arguments) != 1 or not 0 <= int(arguments[0]) <= 2:
            raise gdb.GdbError(f"Usage: ${self._field}(DIMENSION), which is 0, 1 or 2")
        self._control.require_group()
        return int(
            getattr(self._item_override or self._control.shown(), self._field)[int(arguments[0])]
        )


def add_commands(control: Control) -> None:
    _Cl()
    for command in (_Break, _Info, _Item, _Items, _Print):
        command(control)
    for field in ("global_id", "local_id", "group_id"):
        _IdFunction(control, field)
        # gdb cannot call the builtin, which many a kernel's macros do.
        gdb.execute(f"macro define get_{field}(dimension) ${field}(dimension)")
