"""The device's threads, and its life from the program's first call to its end.

The main thread takes in the program's sockets, and another listens to the launcher. Each calling
thread of the program gets a thread here. The worker handles the ring and runs commands, unless it
has handed both to the fast path.
"""

import contextlib
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Callable

from clscope.device.dispatch import Dispatcher
from clscope.device.fast_path.control import FastPath
from clscope.device.leaks import leaks
from clscope.device.link.channel import Channel, Garbled, ThreadGone
from clscope.device.sites import NOWHERE
from clscope.device.state import Device
from clscope.errors import ClscopeError
from clscope.executor.arenas import heap
from clscope.native import protocol
from clscope.results import messages

_GREETING = struct.Struct(protocol.format_of("Greeting"))
_PEER = struct.Struct("3i")
"""`struct ucred`: the ids of the process, user and group."""

_TICK_MILLISECONDS = 100
_POLLS_BEFORE_SLEEP = 50
_FAST_PATH_POLL_MILLISECONDS = 5
_SECONDS_AFTER_EXIT = 10
_SECONDS_AFTER_DEATH = 2
"""How long unfinished commands may run after the program has exited, or has been killed."""


class CallServer:
    def __init__(self, device: Device, control: socket.socket, program: socket.socket) -> None:
        self._device = device
        self._control = control
        self._program = program
        self._dispatcher = Dispatcher(device)
        self._fast_path = FastPath(device, self._dispatcher)
        # Before the return, so that the thread's next call finds it open.
        self._dispatcher.before_return = lambda: self._fast_path.open(own_handlers=1)
        self._interrupted = self._has_worker = False

    def run(self) -> None:
        """Returns when the program has gone and all is reported."""
        device = self._device
        peer = self._program.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size)
        device.reporter.send(messages.Connected(_PEER.unpack(peer)[0]))
        self._start("launcher", self._serve_launcher)
        poll = select.poll()
        poll.register(self._program, select.POLLIN)
        try:
            files = [heap().descriptor, device.ring.descriptor, device.ring.doorbell]
            socket.send_fds(self._program, [b"\0"], files)
            while True:
                if poll.poll(_TICK_MILLISECONDS):
                    self._accept_thread()
                device.reporter.flush()
        except Garbled as error:
            self._report_garbled(error)
        except (ThreadGone, ConnectionError):
            pass
        self._wind_down()

    def _serve_launcher(self) -> None:
        with contextlib.suppress(OSError):
            while request := self._control.recv(1):
                if request == messages.INTERRUPT:
                    self._interrupted = True
                    with self._fast_path.stopped():
                        self._device.runner.interrupt()
                elif request == messages.SYNCHRONISE:
                    self._start("synchronise", self._synchronise)
                elif request == messages.RESUME:
                    self._device.reporter.resume()
        os._exit(0)  # There is nobody left to report to.

    def _accept_thread(self) -> None:
        """Takes the socket of one more thread of the program, and starts a thread to serve it."""
        greeting, descriptors, _, _ = socket.recv_fds(self._program, _GREETING.size, 1)
        if not greeting:
            raise ThreadGone
        if len(greeting) != _GREETING.size or not descriptors:
            raise Garbled("a greeting without a socket")
        role, platform, device_id, forked = _GREETING.unpack(greeting)
        device = self._device
        try:
            os.set_inheritable(descriptors[0], False)
            channel = Channel(socket.socket(fileno=descriptors[0]), device.deferred)
        except OSError:
            raise Garbled("a greeting with a file that is no socket") from None
        if not device.platform_id.references:
            device.objects.forked = bool(forked)
            device.objects.add(device.platform_id, platform, NOWHERE)
            device.objects.add(device.device_id, device_id, NOWHERE)
        if role == protocol.ROLE_COPIER:
            self._has_worker = True
            self._start("worker", lambda: self._work(channel))
        elif role == protocol.ROLE_CALLBACKS:
            self._start("callbacks", lambda: device.callbacks.serve(channel))
        else:
            channel.is_in_callback = role == protocol.ROLE_CALLER_IN_CALLBACK
            if device.host:
                device.host.waits.callers += 1
            self._start("calls", lambda: self._serve(channel))

    def _start(self, name: str, body: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                body()
            except Exception as error:  # The program would wait for this thread for ever.
                self._device.reporter.failure(error, f"the device's {name} thread")
                os._exit(1)

        threading.Thread(target=guarded, name=name, daemon=True).start()

    def _serve(self, channel: Channel) -> None:
        """Handles the calls of one thread of the program."""
        device = self._device
        try:
            while True:
                call = channel.next_call()
                self._fast_path.await_backlog()
                with device.lock:
                    device.scheduler.hold_back()
                    self._fast_path.handlers += 1
                    try:
                        self._drain()
                        self._dispatcher.handle(call, 0, channel)
                    finally:
                        self._fast_path.handlers -= 1
                        if device.scheduler.ready or (device.host and device.host.has_work):
                            device.ring.wake_if_asleep()
        except Garbled as error:
            self._report_garbled(error)
        except ThreadGone:
            pass
        channel.close()

    def _work(self, copier: Channel) -> None:
        """The worker thread's loop: it handles the ring's calls, and runs ready commands.

        While the program is busy it polls every millisecond, so that no call has to wake it.
        """
        device, fast_path = self._device, self._fast_path
        idle_polls = 0
        while True:
            with device.lock:
                if self._work_until_idle(copier) or fast_path.is_open:
                    idle_polls = 0
                idle_polls += 1
                if idle_polls == _POLLS_BEFORE_SLEEP:
                    device.ring.ask_for_doorbell()
                period = _FAST_PATH_POLL_MILLISECONDS if fast_path.is_open else 1
            if device.ring.sleep(period if idle_polls <= _POLLS_BEFORE_SLEEP else None):
                idle_polls = 0

    def _work_until_idle(self, copier: Channel) -> bool:
        """Returns whether there was anything to do. It leaves the fast path open if it can."""
        scheduler, fast_path = self._device.scheduler, self._fast_path
        if fast_path.is_open and fast_path.needs_python:
            self._close_fast_path()
        has_worked = False
        while scheduler.ready or (not fast_path.open() and self._drain(fast_path.calls_for_python)):
            has_worked = True
            if scheduler.ready:
                scheduler.run(scheduler.ready.popleft(), copier)
        return self._catch_up_with_host_check() or has_worked

    def _catch_up_with_host_check(self) -> bool:
        """Does what the check had to put off while a kernel ran. Returns whether there was any."""
        check, scheduler = self._device.host, self._device.scheduler
        if not (check and check.has_work):
            return False
        if not scheduler.running:
            with scheduler.unlocked():
                try:
                    check.touches.judge()
                except Exception as error:
                    self._device.reporter.failure(error, "the check of the host's side")
            check.free_postponed()
        return True

    def _close_fast_path(self) -> None:
        try:
            self._fast_path.close()
        except Garbled as error:
            self._report_garbled(error)

    def _drain(self, most: int | None = None) -> bool:
        self._close_fast_path()
        try:
            return self._dispatcher.drain(most)
        except Garbled as error:
            self._report_garbled(error)
            return False

    def _is_idle(self) -> bool:
        scheduler = self._device.scheduler
        with self._device.lock:
            self._drain()
            has_work = scheduler.ready or (self._device.host and self._device.host.has_work)
            if has_work:
                self._device.ring.wake()
            return not (has_work or scheduler.running or self._device.runner.has_queued_launches)

    def _synchronise(self) -> None:
        while not self._is_idle():
            time.sleep(0.002)
        if check := self._device.host:
            with self._device.lock:
                check.contents.report_all_unset()
        self._device.reporter.send(messages.Synchronised())

    def _wind_down(self) -> None:
        """Commands that the program left behind get a while to finish, so that they are checked."""
        device = self._device
        exited = device.ring.program_exited
        self._fast_path.is_enabled = False
        deadline = time.monotonic() + (_SECONDS_AFTER_EXIT if exited else _SECONDS_AFTER_DEATH)
        while self._has_worker and not self._is_idle():
            if self._interrupted or time.monotonic() > deadline:
                device.scheduler.cancelled = True
                if exited and not self._interrupted:
                    device.runner.abandon()
                else:
                    device.runner.interrupt()
            device.reporter.flush()
            time.sleep(0.005)
        with device.lock:
            if device.host:
                device.host.contents.report_all_unset()
            if exited and device.settings.leaks:
                for finding in leaks(device):
                    device.reporter.send(messages.Found(finding))
            for observer in device.observers:
                observer.close()
        device.reporter.flush()

    def _report_garbled(self, error: Garbled) -> None:
        problem = ClscopeError(
            f"the program sent the device {error}",
            "it may have overwritten memory or written to a file descriptor that is not its own",
        )
        self._device.reporter.failure(problem, "a call")
