"""Starts gdb, with our extension loaded and the user's program ready to run."""

import ctypes
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clscope.charsets import is_encodable
from clscope.compiler.frontend.libraries import LIBRARY_HEADERS
from clscope.errors import ClscopeError
from clscope.launcher.checking import Check
from clscope.native import layout
from clscope.sessions.target import program_for
from clscope.system.processes import module_command, shell_status
from clscope.toolchain import c, cache
from clscope.tools.debugger.library import DebugState, Notice
from clscope.tools.debugger.plan import ANY_PROCESS, SOURCES, DebugPlan, ProcessChoice

_LOADER = Path(__file__).with_name("loader.py")
_OLDEST_GDB = 12
_OLDEST_PYTHON = (3, 9)
_PROBE = "python import sys; print('found', gdb.VERSION.split('.')[0], *sys.version_info[:2])"
_PROBE_SECONDS = 60
_INSTALL = "install gdb, with `apt install gdb` or `dnf install gdb`, or name one with --gdb"

# No path is written into a gdb command: they all come through this variable.
_CONFIGURATION = "CLSCOPE_GDB_CONFIGURATION"
_LOAD = (
    "python import json, os, runpy; "
    f"(lambda c: runpy.run_path(c['loader'])['load'](c))"
    f"(json.loads(os.environ['{_CONFIGURATION}']))"
)


@dataclass(frozen=True)
class FrontEnd:
    """The modules that make up a debugger. A tool that imitates another brings its own."""

    extension: str = "clscope.tools.debugger.extension"
    """gdb imports it, and calls its `install`."""
    inferior: tuple[str, ...] = ("clscope.tools.debugger.inferior",)
    """What gdb runs, with its first arguments. The private folder and the program follow."""
    takes_sessions: bool = True
    """False leaves it to the inferior to make sense of the program's name."""


def find_gdb(name: str = "gdb") -> str:
    """The path of a gdb that can load our extension."""
    path = shutil.which(name)
    if not path:
        raise ClscopeError(f"cannot find `{name}`, which `clscope debug` runs", _INSTALL)
    try:
        probe = subprocess.run(
            [path, "-nx", "-batch", "-ex", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ClscopeError(f"cannot run {path}: {error}", _INSTALL) from None
    answers = [line.split()[1:] for line in probe.stdout.splitlines() if line.startswith("found ")]
    if not answers:
        said = probe.stderr.strip().partition("\n")[0]
        raise ClscopeError(
            f"{path} has no working Python, which clscope's extension needs"
            + (f": {said}" if said else ""),
            "install the full package `gdb`, not `gdb-minimal`, or name another with --gdb",
        )
    *_, version, major, minor = answers[0]
    is_old = version.isdigit() and int(version) < _OLDEST_GDB
    if is_old or (int(major), int(minor)) < _OLDEST_PYTHON:
        raise ClscopeError(
            f"{path} is gdb {version} with Python {major}.{minor}; clscope needs gdb "
            f"{_OLDEST_GDB} or later, with Python {'.'.join(map(str, _OLDEST_PYTHON))} or later",
            "conda-forge has a newer one; name it with --gdb",
        )
    return path


def debug_program(
    words: Sequence[str],
    check: Check,
    *,
    gdb_arguments: Sequence[str] = (),
    gdb: str = "gdb",
    stop_at_launches: bool = False,
    each_call_stack: bool = False,
    process: ProcessChoice = ANY_PROCESS,
    front: FrontEnd | None = None,
) -> int:
    """Runs gdb on this terminal, and returns its exit status.

    `words` are a program or a session, with its arguments. If there are none, gdb's `file` and
    `set args` give them, as they do when an editor drives gdb.
    """
    path, front = find_gdb(gdb), front or FrontEnd()
    check.collector()  # A bad suppression file is refused now, and not at each `run`.
    if words and front.takes_sessions:
        with program_for(words, check.settings) as program:
            program.require_runnable()
    machine = _is_machine_interface(gdb_arguments)
    plan = DebugPlan(
        replace(check.settings, debug=True),
        tuple(map(os.path.abspath, check.suppression_files)),
        process,
        colour=sys.stdout.isatty() and not machine,
        each_call_stack=each_call_stack,
    )
    with tempfile.TemporaryDirectory(prefix="clscope-debug-") as name:
        folder = Path(name)
        plan.save(folder)
        (folder / SOURCES).mkdir()
        variables: dict[str, str] = {}
        symbols = _placeholder_symbols()
        if not is_encodable(str(symbols)) and symbols.is_relative_to(cache.root()):
            # gdb's Python fails on a library whose path has undecodable bytes, so it gets a link.
            link = folder / "cache"
            link.symlink_to(cache.root())
            variables["CLSCOPE_CACHE"] = str(link)
            symbols = link / symbols.relative_to(cache.root())
        configuration = {
            "loader": str(_LOADER),
            "python": sys.executable,
            "extension": front.extension,
            "folder": str(folder),
            "wrapper": _wrapper(front, folder, variables),
            "program": words[0] if words else "",
            "arguments": " ".join(_quoted(word, variables) for word in words[1:]),
            "sources": str(folder / SOURCES),
            "symbols": str(symbols),
            "machine": machine,
            "greets": not machine and "--batch" not in gdb_arguments,
            "stop_at_launches": stop_at_launches,
            "layout": _layout(),
            "library_headers": LIBRARY_HEADERS.pattern,
        }
        environment = os.environ | variables | {_CONFIGURATION: json.dumps(configuration)}
        return _wait_for([path, "-q", "-iex", _LOAD, *gdb_arguments], environment)


def _is_machine_interface(arguments: Sequence[str]) -> bool:
    return any(word.startswith("--interpreter=mi") for word in arguments)


def _quoted(word: str, variables: dict[str, str]) -> str:
    """Quotes a word for the shell that gdb starts.

    A word that a gdb command cannot hold is added to `variables`, and named by its variable.
    """
    if word.isascii() and word.isprintable():
        return shlex.quote(word)
    name = f"CLSCOPE_GDB_WORD_{len(variables)}"
    variables[name] = word
    return f'"${name}"'


def _wrapper(front: FrontEnd, folder: Path, variables: dict[str, str]) -> str:
    """Writes the script for gdb's `exec-wrapper`, and gives its command.

    gdb passes it Python's path and the program's arguments, so `run ARGS < FILE` works.
    """
    command = shlex.join(module_command(*front.inferior, folder))
    script = folder / "start"
    script.write_bytes(os.fsencode(f'shift\nexec {command} "$CLSCOPE_GDB_PROGRAM" "$@"\n'))
    return f"/bin/sh {_quoted(str(script), variables)}"


def _placeholder_symbols() -> Path:
    """A library with some debug info. Without any, gdb answers `break` with useless advice."""
    source = {"clscope.c": "typedef int clscope_placeholder;\n"}
    return c.shared_library("clscope-symbols", [], source, ["-fno-eliminate-unused-debug-types"])


def _layout() -> dict[str, Any]:
    """The offsets and constants of the runtime's structs, which the extension cannot import."""
    structs = (DebugState, layout.Context, layout.Position, layout.Object)
    return {
        **{s.__name__: {f[0]: getattr(s, f[0]).offset for f in s._fields_} for s in structs},
        **{e.__name__: {m.value: m.name for m in e} for e in (Notice, layout.State)},
        "position_size": ctypes.sizeof(layout.Position),
        "object_size": ctypes.sizeof(layout.Object),
        "most_wanted": DebugState.wanted.size // (3 * 8),
    }


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    """Runs gdb, which handles Ctrl-C itself. SIGTERM is passed on, so that we can clean up."""
    process = subprocess.Popen(command, env=environment, close_fds=False)
    earlier = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGQUIT)}
    for number in (signal.SIGTERM, signal.SIGHUP):
        earlier[number] = signal.signal(number, lambda received, _: process.send_signal(received))
    try:
        status = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return shell_status(status)
