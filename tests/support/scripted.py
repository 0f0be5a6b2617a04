"""A C host that does what its arguments say, and a way to watch a check while it runs."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from support.commands import CLSCOPE
from support.hosts import build_c_host

KERNELS = Path(__file__).with_name("scripted.cl")
HOST_SOURCE = Path(__file__).with_name("scripted_host.c")


def build_scripted_host(folder):
    """The start of its command line."""
    return [str(build_c_host(HOST_SOURCE, folder)), str(KERNELS)]


def line_of(text, file=KERNELS):
    """The number of the one line that holds the text."""
    (number,) = (n for n, line in enumerate(file.read_text().splitlines(), 1) if text in line)
    return number


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return result


def _read(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


class Running:
    """`clscope check` in a session of its own, with `folder` for all its files."""

    def __init__(self, folder, program, flags):
        self._marker = f"RUN_UNDER_TEST={folder}"
        self._saved = folder / "findings.json"
        self._stderr = folder / "stderr"
        with self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [*CLSCOPE, "check", *flags, "--json", self._saved, "--", *program],
                env=os.environ | {"RUN_UNDER_TEST": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                start_new_session=True,
                # A shell ignores SIGINT in background jobs, and that would be inherited.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def saved(self):
        return json.loads(_read(self._saved) or "{}")

    @property
    def stderr(self):
        return self._stderr.read_text()

    def read_line(self):
        return self.process.stdout.readline().strip()

    def processes(self):
        """The id and command line of each live process that this run has started."""
        return {
            int(entry.name): _read(entry / "cmdline")
            for entry in Path("/proc").glob("[0-9]*")
            if self._marker.encode() in _read(entry / "environ").split(b"\0")
        }

    def device(self):
        (pid,) = (pid for pid, line in self.processes().items() if b"clscope.device" in line)
        return pid

    def finish(self):
        """The exit status. Nothing may be left running."""
        status = self.process.wait(120)
        wait_until(lambda: not self.processes(), 10)
        return status


@contextlib.contextmanager
def running(folder, *program, flags=()):
    run = Running(folder, program, flags)
    with run.process:
        try:
            yield run
        finally:
            for pid in run.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
