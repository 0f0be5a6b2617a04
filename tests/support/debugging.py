"""Drives real gdb through `clscope debug`: by script, machine interface or terminal."""

import os
import re
import select
import subprocess
import time
from pathlib import Path

from support.commands import CLSCOPE, clscope
from support.tools import needs

KERNELS = Path(__file__).parent.parent / "tools" / "debugger" / "kernels.cl"
PATIENCE_SECONDS = 120

_MARK = "<<next command>>"


def line(name):
    """The number of the line of kernels.cl that ends with @name."""
    lines = KERNELS.read_text().split("\n")
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"@{name}"))


def at(name):
    return f"kernels.cl:{line(name)}"


def debug(program, *commands, flags=(), **options):
    """What each command printed, the program's output and the errors included."""
    needs("gdb")
    script = [word for command in commands for word in ("-ex", f"echo {_MARK}", "-ex", command)]
    run = subprocess.run(
        [*CLSCOPE, "debug", "--nx", "--batch", *map(str, (*flags, *script, "--", *program))],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_SECONDS,
        **options,
    )
    assert "Python Exception" not in run.stdout and "Traceback" not in run.stdout, run.stdout
    _, *outputs = run.stdout.split(_MARK)
    assert len(outputs) == len(commands), run.stdout
    return outputs


def refused(*arguments, **options):
    run = clscope("debug", *arguments, **options)
    assert run.returncode == 2 and "Traceback" not in run.stderr, run.stderr
    return run.stderr


def stop(output):
    """The line and the global id at which a command stopped."""
    found = re.search(
        r"^(\d+)\t.*\n(?:\D.*\n)?\[work-item \(([\d, ]+)\), local", output, re.MULTILINE
    )
    assert found, output
    return int(found[1]), *map(int, found[2].split(","))


def value(output):
    return output.strip().partition(" = ")[2] or output


class Dialogue:
    """With a process, through a pair of descriptors."""

    def __init__(self, reader, writer):
        self._reader, self._writer, self._unread = reader, writer, ""

    def send(self, text):
        os.write(self._writer, text.encode())

    def expect(self, pattern):
        """All that came up to the end of the first match."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern, self._unread, re.MULTILINE)):
            ready = select.select([self._reader], [], [], max(0, deadline - time.monotonic()))[0]
            data = os.read(self._reader, 1 << 16) if ready else b""
            assert data, f"no {pattern!r} in {self._unread!r}"
            self._unread += data.decode(errors="replace").replace("\r", "")
        text, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return text
