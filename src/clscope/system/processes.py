"""Starts clscope's helper processes, and says how a process ended.

A `returncode` is as `subprocess` gives it: the exit status, or minus the number of a fatal signal.
"""

import signal
import sys

SIGNALLED = 128
"""A shell gives this plus the signal's number as the status of a process that a signal ended."""


def python_command(*arguments: object) -> list[str]:
    """The command line that runs this Python with these arguments."""
    # -P: a module in the user's folder must not stand in for one of ours.
    return [sys.executable, "-P", *map(str, arguments)]


def module_command(module: str, *arguments: object) -> list[str]:
    return python_command("-m", module, *arguments)


def shell_status(returncode: int) -> int:
    return returncode if returncode >= 0 else SIGNALLED - returncode


def signal_name(number: int) -> str:
    """Such as "SIGSEGV". Real-time signals have only a number."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def how_it_ended(returncode: int) -> str:
    """The predicate of a sentence about the process: "was ended by SIGSEGV"."""
    if returncode < 0:
        return f"was ended by {signal_name(-returncode)}"
    return f"exited with status {returncode}"


def last_words(output: bytes) -> str:
    """The last line that a dying process wrote, after a colon; or nothing if it wrote none."""
    lines = output.decode(errors="replace").strip().splitlines()
    return f": {lines[-1].strip()}" if lines else ""
