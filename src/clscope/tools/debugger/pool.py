"""Gives each process of the program the device that gdb controls, or else one of its own."""

import contextlib
import os
import select
import signal
import socket
from collections.abc import Sequence
from dataclasses import replace

from clscope.launcher.device import ChildDevice, DeviceProcess
from clscope.launcher.listener import Listener
from clscope.launcher.pool import DevicePool
from clscope.settings import Settings
from clscope.tools.debugger import link
from clscope.tools.debugger.plan import ProcessChoice


class _DebuggedDevice(DeviceProcess):
    """The launcher's parent, for as long as it serves one process. gdb started it and ends it."""

    def __init__(self, parent: socket.socket) -> None:
        control, theirs = socket.socketpair()
        super().__init__(control)
        with theirs:
            socket.send_fds(parent, [link.SERVE], [theirs.fileno()])
        self._pid = os.getppid()
        self._connection: socket.socket | None = None

    def serve(self, connection: socket.socket, client: int, settings: Settings) -> None:
        self._connection = connection.dup()
        super().serve(connection, client, replace(settings, debug=True))

    def is_in_use(self) -> bool:
        """False as soon as the client has hung up, though the device may still be finishing."""
        if self._connection is None:
            return False
        hang_up = select.poll()
        hang_up.register(self._connection, select.POLLRDHUP)
        return not hang_up.poll(0)

    def wait(self) -> int:
        # `control` stays open: closing it would end the device, which has more processes to serve.
        if self._connection:
            self._connection.close()
        self._connection = None
        return 0

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        self.control.close()


class DebuggerPool(DevicePool):
    """`parent` is the socket to the device that gdb controls."""

    def __init__(
        self,
        settings: Settings,
        listeners: Sequence[Listener],
        parent: socket.socket,
        wanted: ProcessChoice,
    ) -> None:
        super().__init__(replace(settings, debug=False), listeners, spare=False)
        self.processes = 0
        """How many have connected, of those that `wanted` counts."""
        self.program = 0
        """The id of the program's own process, once it has started."""
        self.debugged: list[_DebuggedDevice] = []
        """One for each process that has been debugged."""
        self._parent = parent
        self._wanted = wanted

    def take_device(self, client: int) -> DeviceProcess:
        if self._wanted.is_child and client == self.program:
            return ChildDevice()
        self.processes += 1
        is_free = not (self.debugged and self.debugged[-1].is_in_use())
        if not (is_free and self._wanted.number in (0, self.processes)):
            return ChildDevice()
        self.debugged.append(_DebuggedDevice(self._parent))
        return self.debugged[-1]
