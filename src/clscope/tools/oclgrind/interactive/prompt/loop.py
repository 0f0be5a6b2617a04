"""Reads commands until the program ends. What is not Oclgrind's goes to gdb."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import gdb

from clscope.tools.debugger.extension.control import Control
from clscope.tools.oclgrind.interactive import CAPITALS

from .breakpoints import listed
from .commands import Commands
from .values import Capitals, NotAnOclgrindCommand

_SETTINGS = ("set pagination off", "set width unlimited", "set confirm off")
_OPENS_BLOCK = re.compile(r"(commands|define|document|if|while)\b.*|python")
_FAILED = 1


def _read_line(prompt: str) -> str:
    """Raises EOFError at the end of the input."""
    gdb.flush()
    if os.isatty(0):
        # Only with Python's own stream does `input` use gdb's line editing and history.
        with contextlib.redirect_stdout(sys.__stdout__):
            return input(prompt).strip()
    # Unbuffered, so that what follows `quit` is left for the program.
    with open(0, "rb", buffering=0, closefd=False) as stream:
        if line := stream.readline():
            return line.decode(errors="replace").strip()
    raise EOFError


def _ask(question: str) -> str:
    gdb.write(question)
    while not (answer := _read_line("")):
        pass
    return answer.split()[0]


def _with_block(line: str) -> str:
    """The whole command: if `line` opens a block, as `define` does, this reads up to its `end`."""
    lines, depth = [line], 1 if _OPENS_BLOCK.fullmatch(line) else 0
    while depth:
        lines.append(_read_line(">"))
        if _OPENS_BLOCK.fullmatch(lines[-1]):
            depth += 1
        elif lines[-1] == "end":
            depth -= 1
    return "\n".join(lines)


def _is_alive() -> bool:
    return bool(gdb.selected_inferior().pid)


def _exit_status() -> int:
    code, number = map(gdb.convenience_variable, ("_exitcode", "_exitsignal"))
    if number is not None:
        return 128 + int(number)
    return _FAILED if code is None else int(code)


class Loop(gdb.Command):
    """Run the program, with Oclgrind's prompt, and then leave gdb."""

    def __init__(self, control: Control, folder: str) -> None:
        super().__init__("maintenance oclgrind", gdb.COMMAND_MAINTENANCE)
        self._control = control
        self._commands = Commands(control, Capitals(Path(folder, CAPITALS)), _ask)
        self._stepper = self._commands.stepper

    def invoke(self, argument: str, from_tty: bool) -> None:
        for setting in _SETTINGS:
            gdb.execute(setting)
        try:
            self._commands.show_stop(self._stepper.start())
            self._read_commands()
            status = self._run_to_end()
        except gdb.error as error:
            gdb.write(f"clscope: error: gdb: {error}\n", gdb.STDERR)
            status = _FAILED
        gdb.execute(f"quit {status}")

    def _read_commands(self) -> None:
        while _is_alive() and not self._commands.has_quit:
            try:
                if line := _read_line("(oclgrind) "):
                    self._execute(line)
            except EOFError:
                return
            except KeyboardInterrupt:
                gdb.write("\n")
            except gdb.error as error:
                gdb.write(f"{error}\n", gdb.STDERR)

    def _execute(self, line: str) -> None:
        words = line.split()
        try:
            self._commands.run(words)
        except KeyboardInterrupt:
            self._stepper.follow_gdb()
            raise
        except NotAnOclgrindCommand as refusal:
            try:
                self._execute_in_gdb(line[len("gdb") :].strip() if words[0] == "gdb" else line)
            except gdb.error as error:
                if str(error).startswith(("Undefined command", "Ambiguous command")):
                    gdb.write(f"{str(refusal) or f'Unrecognized command {words[0]!r}'}\n")
                elif str(refusal):
                    gdb.write(f"{refusal}\n")
                else:
                    raise

    def _execute_in_gdb(self, line: str) -> None:
        before = self._stepper.runner.stops, self._control.shown()
        try:
            gdb.execute(_with_block(line))
        finally:
            if _is_alive() and (self._stepper.runner.stops, self._control.shown()) != before:
                self._stepper.follow_gdb()

    def _run_to_end(self) -> int:
        gdb.flush()
        self._control.stop_at_launches = False
        for point in listed():
            point.delete()
        runner = self._stepper.runner
        while _is_alive():
            runner.run("continue")
            if runner.signal == "SIGINT":
                return 128 + signal.SIGINT
        return _exit_status()
