"""Offers our device to programs: each process that connects gets a device process of its own."""

import contextlib
import os
import selectors
import socket
import struct
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from clscope.errors import ClscopeError
from clscope.launcher.device import ChildDevice, DeviceProcess, spare_device
from clscope.launcher.listener import Disconnected, Listener
from clscope.records import RecordError
from clscope.results import messages
from clscope.settings import Settings
from clscope.system.processes import how_it_ended
from clscope.vendors import loader

TICK_SECONDS = 0.1

_LONGEST_SOCKET_PATH = 107
_PYOPENCL_CHOICES = ("PYOPENCL_CTX", "PYOPENCL_TEST")


@contextlib.contextmanager
def _private_folder() -> Iterator[str]:
    """Holds the socket and the loader's file, so it must have a short path."""
    from clscope.native.shim_build import shim_library

    library = shim_library()
    reason: str | None = None
    for base in (os.environ.get("TMPDIR"), "/tmp", os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm"):
        folder = os.path.join(os.path.abspath(base or ""), f"clscope-{os.urandom(6).hex()}")
        if not base or len(os.fsencode(f"{folder}/socket")) > _LONGEST_SOCKET_PATH:
            continue
        with contextlib.ExitStack() as cleanup:
            try:
                os.mkdir(folder, 0o700)
                cleanup.callback(_remove, folder)
                loader.register(library, folder)
            except OSError as error:
                reason = reason or f"{base}: {error.strerror}"
                continue
            yield folder
            return
    hint = "set TMPDIR to a folder that you can write to"
    raise ClscopeError(f"cannot make a temporary folder ({reason})", hint)


def _remove(folder: str) -> None:
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            os.unlink(os.path.join(folder, name))
        os.rmdir(folder)


def _death(client: int, returncode: int) -> messages.Failure:
    how = how_it_ended(returncode)
    hint = "this is a fault in clscope, unless it ran out of memory or was killed on purpose"
    return messages.Failure(f"the device that served process {client} {how}", hint)


def _from_process(message: messages.Message, number: int) -> messages.Message:
    """Adds to a finding's launch what its device cannot know: which process of the run made it."""
    if not (isinstance(message, messages.Found) and message.finding.launch):
        return message
    launch = replace(message.finding.launch, process=number)
    return replace(message, finding=replace(message.finding, launch=launch))


class DevicePool:
    """A context manager. Its owner starts programs in `environment()`, and calls `poll`.

    With `spare`, a device is started ahead of need, so that it loads while the program does.
    A subclass can get its devices in another way, by `take_device`.
    """

    def __init__(
        self,
        settings: Settings,
        listeners: Sequence[Listener],
        *,
        spare: bool = True,
    ) -> None:
        self.settings = settings
        self.listeners = listeners
        self.devices: list[DeviceProcess] = []
        """Those that are serving a process."""
        self.stranded: dict[int, float] = {}
        """The processes whose device has died, and when, by `time.monotonic`."""
        self._wants_spare = spare
        self._spare: ChildDevice | None = None
        self._connections = 0
        self._unsynchronised: set[DeviceProcess] = set()
        self._selector = selectors.PollSelector()

    def __enter__(self) -> "DevicePool":
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(self._selector)
            cleanup.callback(self._kill_devices)
            if self._wants_spare:
                self._spare = spare_device()
            self._folder = cleanup.enter_context(_private_folder())
            self._socket = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            try:
                self._socket.bind(f"{self._folder}/socket")
            except OSError as error:
                message = f"cannot make a socket in {self._folder}: {error.strerror}"
                raise ClscopeError(message, "set TMPDIR to a folder on a local disk") from None
            self._socket.listen(socket.SOMAXCONN)
            self.watch(self._socket.fileno(), self._accept)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def environment(self, base: Mapping[str, str] = os.environ) -> dict[str, str]:
        """`base`, changed so that every OpenCL loader finds our device and no other."""
        changed = loader.environment(self._folder, base)
        changed |= {name: "0:0" for name in _PYOPENCL_CHOICES if name in base}
        # Binaries that PyOpenCL kept would have old file names and miss our build options.
        changed["PYOPENCL_NO_CACHE"] = "1"
        # Intel's SYCL runtime hides the devices of other vendors, and prefers Level Zero's.
        changed["SYCL_DEVICE_ALLOWLIST"] = "BackendName:opencl"
        for name in "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER":
            changed.pop(name, None)
        changed["CLSCOPE_SOCKET"] = f"{self._folder}/socket"
        return changed

    def watch(self, descriptor: int, ready: Callable[[], object]) -> None:
        """Has `poll` call `ready` whenever the descriptor can be read."""
        self._selector.register(descriptor, selectors.EVENT_READ, ready)

    def unwatch(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def poll(self, timeout: float = TICK_SECONDS) -> bool:
        """Handles what has happened, waiting that long for something to. Says if anything had."""
        events = self._selector.select(timeout)
        for key, _ in events:
            key.data()
        for listener in self.listeners:
            listener.tick()
        return bool(events)

    def announce(self, pid: int, message: messages.Message) -> None:
        for listener in self.listeners:
            listener.receive(pid, message)

    def interrupt(self) -> None:
        """Has each running launch stop and report where it was."""
        for device in self.devices:
            device.send(messages.INTERRUPT)

    def synchronise(self) -> None:
        """Returns when the listeners have heard of all the work that has been enqueued so far."""
        self.poll(0)
        self._unsynchronised = set(self.devices)
        for device in self.devices:
            device.send(messages.SYNCHRONISE)
        while self._unsynchronised:
            self.poll()

    def _accept(self) -> None:
        connection, _ = self._socket.accept()
        with connection:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            client = struct.unpack("3i", credentials)[0]
            self._connections += 1
            try:
                device = self.take_device(client)
            except ClscopeError as error:
                self.announce(client, messages.Failure(error.message, error.hint))
                return
            device.process_number = self._connections
            self.devices.append(device)
            self.watch(device.control.fileno(), partial(self._read, device))
            device.serve(connection, client, self.settings)
        # Most programs are one process. After a second, more are likely.
        if self._wants_spare and self._connections > 1:
            with contextlib.suppress(ClscopeError):
                self._spare = spare_device()

    def take_device(self, client: int) -> DeviceProcess:
        """The device for a process that has just connected."""
        spare, self._spare = self._spare, None
        if spare and spare.is_alive():
            return spare
        if spare:
            spare.kill()
        return ChildDevice()

    def _read(self, device: DeviceProcess) -> None:
        lines = device.read()
        if lines is None:
            self._retire(device)
        for line in lines or ():
            try:
                message = messages.decode(line)
            except RecordError as error:
                message = messages.Failure(f"the device sent a damaged message: {error.message}")
            if isinstance(message, messages.Synchronised):
                self._unsynchronised.discard(device)
                continue
            self.announce(device.client, _from_process(message, device.process_number))
            if self.settings.pause_at_findings and isinstance(message, messages.Found):
                device.send(messages.RESUME)

    def _retire(self, device: DeviceProcess) -> None:
        self.unwatch(device.control.fileno())
        self.devices.remove(device)
        self._unsynchronised.discard(device)
        if status := device.wait():
            self.stranded[device.client] = time.monotonic()
            self.announce(device.client, _death(device.client, status))
        self.announce(device.client, Disconnected())

    def _kill_devices(self) -> None:
        for device in filter(None, (*self.devices, self._spare)):
            device.kill()
        self.devices, self._spare = [], None
