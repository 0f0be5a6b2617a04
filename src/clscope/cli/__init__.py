"""The command line: a table of commands, each in a module that is imported when it is used."""

import io
import itertools
import os
import sys

from clscope.errors import ClscopeError
from clscope.system.machine import require_supported_platform

# The summaries stand here so that `clscope --help` imports no command. `group` loads them.
COMMANDS = {
    "check": "Run a program and report the faults of its kernels.",
    "new": "Write a session, which runs a kernel with no host program.",
    "run": "Run a session, and compare its outputs with the expected ones.",
    "analyze": "Time a session on real devices, and write a report.",
    "capture": "Save a program's launches as sessions.",
    "debug": "Debug kernels in gdb, one work-item at a time.",
    "profile": "Show where a program's kernels spend their time, and model a GPU.",
    "report": "Show saved results again, merged or against a baseline.",
    "oclgrind": "Run a program with Oclgrind's flags and reports.",
    "oclgrind-kernel": "Run a .sim file with Oclgrind's flags and reports.",
    "doctor": "Say what works on this machine, and how to fix what does not.",
    "cache": "Show or clear the cache of compiled kernels.",
    "completion": "Print the script that completes commands in a shell.",
    "compile": "Compile a kernel, and list its code beside its source.",
    "crash": "Trace a crash on a real runtime to its line, and find its cause.",
    "compare": "Run each launch on two devices, and explain where the results differ.",
    "devices": "List the installed OpenCL runtimes and their devices.",
    "where": "Find the source line and the instructions at an address in a binary.",
    "gmon": "Show the profile of a program that was built with -pg.",
}

FAILURE_STATUS = 2


def _prepare_streams() -> None:
    # A standard stream that was closed would otherwise become the next socket that is opened.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _will_need_our_device(arguments: list[str]) -> bool:
    """A guess, made before the options are parsed. A wrong one only costs time."""
    own = itertools.takewhile(lambda word: word != "--", arguments)
    if arguments[:1] == ["profile"]:
        return not any(word.partition("=")[0] == "--device" for word in own)
    return arguments[:1] in (["check"], ["oclgrind"])


def main() -> None:
    try:
        require_supported_platform()
        _prepare_streams()
        if _will_need_our_device(sys.argv[1:]):
            from clscope.launcher.device import start_ahead

            start_ahead()
        from clscope.cli.group import group

        group(prog_name="clscope")
    except ClscopeError as error:
        from clscope.views.text import printable

        print(f"clscope: error: {printable(error.message)}", file=sys.stderr)
        if error.hint:
            print(f"    help: {printable(error.hint)}", file=sys.stderr)
        sys.exit(FAILURE_STATUS)
