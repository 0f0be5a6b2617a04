"""`python -m clscope.device CONTROL_FD`: waits for one program process, serves it, and exits."""

import ctypes
import gc
import os
import resource
import socket
import sys

from clscope.device.link.reporter import Uplink
from clscope.device.plugin import Plugin, plugin_of
from clscope.device.server import CallServer
from clscope.device.state import Device
from clscope.settings import Settings

_M_ARENA_MAX = -8
"""The option of `mallopt`, from glibc's malloc.h."""


class _NotNeeded(Exception):
    """The launcher started this device ahead of need, and has gone."""


def _prepare() -> None:
    # glibc would reserve 64 MB of addresses for each thread, which `ulimit -v` counts.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # Importing numpy would start a thread for each core, and they would spin beside the kernels.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    # A long command queue makes many objects and no garbage, so collections would be wasted.
    gc.freeze()
    gc.set_threshold(50_000)


def _await_program(control: socket.socket) -> tuple[Settings, socket.socket]:
    """Reads the launcher's first message: a line of settings, with the program's socket."""
    try:
        line, descriptors, _, _ = socket.recv_fds(control, 1, 1)
        # The launcher's first request may follow the line at once, and must stay unread.
        while descriptors and not line.endswith(b"\n"):
            waiting = control.recv(65536, socket.MSG_PEEK)
            if not waiting:
                raise _NotNeeded
            line += control.recv(waiting.find(b"\n") + 1 or len(waiting))
    except OSError:
        raise _NotNeeded from None
    if not descriptors:
        raise _NotNeeded
    os.set_inheritable(descriptors[0], False)
    return Settings.from_json(line), socket.socket(fileno=descriptors[0])


def main(control_descriptor: int, plugin: Plugin | None = None) -> int:
    """A tool that runs the device in a process of its own may give its `plugin` here."""
    os.set_inheritable(control_descriptor, False)
    control = socket.socket(fileno=control_descriptor)
    _prepare()
    reporter = Uplink(control, Settings())
    try:
        settings, program = _await_program(control)
        plugin = plugin or plugin_of(settings)
        reporter = Uplink(control, settings, explains_mistakes=not plugin.explains_failed_calls())
        CallServer(Device(settings, plugin, reporter), control, program).run()
    except _NotNeeded:
        pass
    except Exception as error:
        reporter.failure(error, "the device")
        return 1
    return 0


if __name__ == "__main__":
    # Other threads may be inside a kernel or a wait, so an orderly shutdown could hang.
    os._exit(main(int(sys.argv[1])))
