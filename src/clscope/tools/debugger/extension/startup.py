"""Sets gdb up so that the device looks like the user's program."""

from __future__ import annotations

import contextlib
import os
import shlex
from typing import Any

import gdb

from .control import Control
from .printers import printer_for

_SETTINGS = (
    "set breakpoint pending on",
    "set startup-with-shell on",
    "set follow-fork-mode parent",
    "set detach-on-fork on",
    "set non-stop off",
    "set print symbol off",
    "set print thread-events off",
    "set print inferior-events off",
    # A compiled function has hidden parameters, so a call from gdb would crash.
    "set may-call-functions off",
    # Nothing of Python or libc is of interest, and `step` must not find lines in them.
    "set debug-file-directory",
    "set auto-load python-scripts off",
    "set auto-load gdb-scripts off",
    "handle SIGTTIN SIGTTOU SIGPIPE nostop noprint nopass",
)


def _quoted(path: str) -> str:
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"'))


def _name_program(name: str) -> None:
    if not name.isprintable() or name != name.strip():
        raise gdb.GdbError(f"Cannot run {name!r}: gdb cannot pass on such a name.")
    gdb.execute(f"set environment CLSCOPE_GDB_PROGRAM = {name}", to_string=True)


class _File(gdb.Command):
    """Name the program, or the kernel session, that `run` starts.

    Usage: file PROGRAM

    gdb debugs the program's kernels, and not the program itself."""

    def __init__(self) -> None:
        super().__init__("file", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        words = gdb.string_to_argv(argument)
        if len(words) != 1:
            raise gdb.GdbError("Usage: file PROGRAM")
        _name_program(os.path.expanduser(words[0]))


class _Start(gdb.Command):
    """Run the program, and stop at the first line of its first launch.

    Usage: start [ARGS]"""

    def __init__(self, control: Control) -> None:
        super().__init__("start", gdb.COMMAND_RUNNING, gdb.COMPLETE_FILENAME)
        self._control = control

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        self._control.stop_at_next_launch = True
        try:
            gdb.execute(f"run {argument}", from_tty)
        except gdb.error as error:
            self._control.stop_at_next_launch = False
            raise gdb.GdbError(str(error)) from None


def prepare_gdb(configuration: dict[str, Any], control: Control) -> None:
    for setting in _SETTINGS:
        gdb.execute(setting, to_string=True)
    with contextlib.suppress(gdb.error):  # gdb may be built without debuginfod.
        gdb.execute("set debuginfod enabled off")
    # Python's own symbols are left out, so that no breakpoint or name is taken for one of them.
    gdb.execute(f"exec-file {_quoted(configuration['python'])}")
    gdb.execute(f"add-symbol-file {_quoted(configuration['symbols'])}", to_string=True)
    gdb.execute(f"directory {shlex.quote(configuration['sources'])}", to_string=True)
    gdb.execute(f"set exec-wrapper {configuration['wrapper']}")
    gdb.execute(f"set args {configuration['arguments']}")
    if configuration["program"]:
        _name_program(configuration["program"])
    gdb.pretty_printers.append(printer_for)
    _File()
    _Start(control)
    if configuration["greets"]:
        gdb.write("clscope: `run` starts the program, and `help cl` tells about work-items.\n")
