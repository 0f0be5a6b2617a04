"""Runs a program under ptrace, and keeps a snapshot of each process that dies of a fault.

A handler inside the program would not do: runtimes install their own, PoCL survives SIGFPE on
purpose, and a thread that has run out of stack cannot run one.
"""

import contextlib
import ctypes
import os
import signal
import struct
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NoReturn

from clscope.binary.unwind import DWARF_NAMES, RIP
from clscope.errors import ClscopeError
from clscope.system.processes import shell_status
from clscope.tools.crash import snapshot
from clscope.tools.crash.snapshot import Fault, Snapshot

FAULTS = frozenset(
    {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP}
)

# From <sys/ptrace.h> and <sys/wait.h>.
_CONT, _GETREGS, _GETSIGINFO, _SEIZE, _LISTEN = 7, 12, 0x4202, 0x4206, 0x4208
_FOLLOW_FORK_VFORK_CLONE = 0x2 | 0x4 | 0x8
_EVENT_STOP = 128
_WALL = 0x40000000
_STOPPING = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_USER_REGISTERS = (
    "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs flags rsp"
)
_NO_SYSTEM_CALL = 2**64 - 1
_CANNOT_RUN = 127
_TICK_SECONDS = 0.1

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


@dataclass(frozen=True)
class Trace:
    status: int
    """As a shell gives it: 128+N after signal N."""
    signal: int
    """The signal that ended the program, or 0."""
    fatal: tuple[Snapshot, ...]
    """In the order in which the processes died."""
    handled: tuple[Snapshot, ...]
    """The last fault of each process that handled it, but then exited with an error."""
    was_interrupted: bool


def trace(command: Sequence[str], environment: Mapping[str, str], signals: list[int]) -> Trace:
    """Runs the command to its end. The signals that `caught_signals` lists are passed on to it."""
    # The child waits on one pipe until it is traced, and writes to the other if exec fails.
    start_reader, start_writer = os.pipe()
    error_reader, error_writer = os.pipe()
    if (child := os.fork()) == 0:
        os.close(start_writer)
        _exec_when_traced(command, environment, start_reader, error_writer)
    os.close(start_reader)
    os.close(error_writer)
    result: Future[Trace] = Future()

    def follow() -> None:
        try:
            result.set_result(_Tracer(child).follow(start_writer))
        except BaseException as error:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
            result.set_exception(error)

    # When this thread ends, whatever the program has left running is let go.
    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    was_interrupted = False
    while thread.is_alive():
        thread.join(_TICK_SECONDS)
        while signals:
            number = signals.pop(0)
            was_interrupted |= number not in (signal.SIGUSR1, signal.SIGUSR2)
            thread.join(_TICK_SECONDS)  # A Ctrl-C has reached the program too.
            if thread.is_alive():
                os.kill(child, number)
    with open(error_reader, "rb") as stream:
        traced = result.result()
        if reason := stream.read().decode():
            hint = "if it is a script, its first line must name an installed interpreter, after #!"
            raise ClscopeError(f"cannot run {command[0]}: {reason}", hint)
    return replace(traced, was_interrupted=was_interrupted)


def _exec_when_traced(
    command: Sequence[str], environment: Mapping[str, str], start_reader: int, error_writer: int
) -> NoReturn:
    try:
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if os.read(start_reader, 1):
            os.execvpe(command[0], list(command), environment)
    except OSError as error:
        os.write(error_writer, str(error.strerror).encode())
    finally:
        os._exit(_CANNOT_RUN)


class _Tracer:
    def __init__(self, child: int) -> None:
        self._child = child
        self._latest: dict[int, Snapshot] = {}
        """The last fault of each process."""
        self._processes: dict[int, int] = {}
        """The process of each thread that has faulted."""

    def follow(self, start_writer: int) -> Trace:
        with open(start_writer, "wb", buffering=0) as start:
            if _libc.ptrace(_SEIZE, self._child, None, _FOLLOW_FORK_VFORK_CLONE):
                raise ClscopeError(
                    f"cannot trace the program: {os.strerror(ctypes.get_errno())}",
                    "`crash` needs ptrace, as a debugger does: run it outside gdb and strace, and "
                    "give a container --cap-add SYS_PTRACE. `clscope check` needs no such thing",
                )
            start.write(b"1")
        fatal, handled = [], []
        while True:
            thread, status = os.waitpid(-1, _WALL)
            if os.WIFSTOPPED(status):
                self._resume(thread, os.WSTOPSIG(status), status >> 16)
                continue
            self._processes.pop(thread, None)
            code = os.waitstatus_to_exitcode(status)
            if taken := self._latest.pop(thread, None):
                if -code in FAULTS:
                    fatal.append(taken)
                elif code:
                    handled.append(taken)
            if thread == self._child:
                return Trace(shell_status(code), max(-code, 0), tuple(fatal), tuple(handled), False)

    def _resume(self, thread: int, number: int, event: int) -> None:
        if event == _EVENT_STOP and number in _STOPPING:
            _libc.ptrace(_LISTEN, thread, None, None)
            return
        if not event and number in FAULTS:
            with contextlib.suppress(OSError):  # Another thread may have ended the process.
                self._note(_fault_of(thread))
        _libc.ptrace(_CONT, thread, None, 0 if event else number)

    def _note(self, fault: Fault) -> None:
        if fault.thread not in self._processes:
            self._processes[fault.thread] = _process_of(fault.thread)
        process = self._processes[fault.thread]
        earlier = self._latest.get(process)
        if earlier and _is_passed_on(earlier.fault, fault):
            return
        if earlier and _is_repeat(earlier.fault, fault):
            return
        self._latest[process] = snapshot.take(process, fault)


def _is_passed_on(first: Fault, second: Fault) -> bool:
    """Whether a handler, having printed its report of `first`, raised it again or aborted."""
    aborts = second.signal == signal.SIGABRT and first.signal in (signal.SIGSEGV, signal.SIGBUS)
    return second.was_sent and (
        second.signal == first.signal or (aborts and first.thread == second.thread)
    )


def _is_repeat(first: Fault, second: Fault) -> bool:
    return (first.signal, first.registers[RIP]) == (second.signal, second.registers[RIP])


def _fault_of(thread: int) -> Fault:
    info, saved = ctypes.create_string_buffer(128), ctypes.create_string_buffer(512)
    if _libc.ptrace(_GETSIGINFO, thread, None, info) or _libc.ptrace(_GETREGS, thread, None, saved):
        raise OSError(ctypes.get_errno(), "ptrace failed")
    number, _, code, address = struct.unpack_from("iiiQ", info.raw)
    names = _USER_REGISTERS.split()
    values = dict(zip(names, struct.unpack_from(f"{len(names)}Q", saved.raw), strict=True))
    # LLVM's handler sends the signal again with its first `si_code`, from a system call.
    was_sent = code <= 0 or values["orig_rax"] != _NO_SYSTEM_CALL
    registers = dict(enumerate(values[name] for name in DWARF_NAMES))
    return Fault(thread, number, code, address, was_sent, registers)


def _process_of(thread: int) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
