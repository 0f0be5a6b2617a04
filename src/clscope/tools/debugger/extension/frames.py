"""Tells the kernel's frames from others, and shows those of a work-item that is parked.

gdb knows one stack for each thread. To show another, its registers are put in the processor.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

import gdb

from .device import read_words

RegisterValues = dict[str, int]

_PARKED = ("r15", "r14", "r13", "r12", "rbx", "rbp", "rip")
"""The registers on a parked stack, from its stack pointer up: see the runtime's arch/x86_64.c."""
_PRESERVED = (*_PARKED, "rsp")
_GENERAL = (*_PRESERVED, "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "eflags")
RED_ZONE = 128
_MAX_FRAMES_BEFORE_KERNEL = 64
KERNEL_LIBRARY = "/kernel.so"


def is_kernel(frame: gdb.Frame) -> bool:
    table = frame.find_sal().symtab
    return bool(table and (table.objfile.filename or "").endswith(KERNEL_LIBRARY))


def kernel_frames() -> list[gdb.Frame]:
    """The selected thread's frames that are in a kernel's code, innermost first."""
    found: list[gdb.Frame] = []
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame and (found or frame.level() < _MAX_FRAMES_BEFORE_KERNEL):
        if is_kernel(frame):
            found.append(frame)
        elif found:
            break
        frame = frame.older()
    return found


def limit_backtrace(frames: list[gdb.Frame]) -> None:
    """The kernel becomes the outermost frame, as `main` is in C. No frames means no limit."""
    limit = frames[-1].level() + 1 if frames else None
    if gdb.parameter("backtrace limit") != limit:
        gdb.execute(f"set backtrace limit {limit or 'unlimited'}")


def _read(frame: gdb.Frame, names: Iterable[str]) -> RegisterValues:
    return {name: int(frame.read_register(name)) % 2**64 for name in names}


def write_registers(registers: RegisterValues) -> None:
    before = _read(gdb.newest_frame(), registers)
    for name, value in registers.items():
        if value != before[name]:
            gdb.newest_frame().select()
            gdb.parse_and_eval(f"${name} = {value:#x}")


class View:
    """Holds the running work-item's registers while those of parked ones take their place."""

    def __init__(self) -> None:
        self._running = _read(gdb.newest_frame(), _GENERAL)
        self._overwritten: tuple[int, bytes] | None = None

    def peek(self, parked: int) -> list[gdb.Frame]:
        """The kernel's frames on this stack. Nothing may run until `show` or `close`."""
        self._restore_stack()
        limit_backtrace([])
        saved = {_PARKED[at]: word for at, word in enumerate(read_words(parked, len(_PARKED)))}
        write_registers({**saved, "rsp": parked + 8 * len(_PARKED)})
        return kernel_frames()

    def peek_running(self) -> list[gdb.Frame]:
        self.close()
        limit_backtrace([])
        return kernel_frames()

    def show(self, parked: int) -> None:
        """Makes it look as if the call that parked this stack had returned.

        If gdb resumes in this state, the work-item overwrites the frames of that call on its way to
        `cs_debug_point`. So they are saved here, for `_restore_stack`.
        """
        registers = _read(self.peek(parked)[0], _PRESERVED)
        below = gdb.selected_inferior().read_memory(parked, registers["rsp"] - parked)
        self._overwritten = parked, bytes(below)
        write_registers(registers)

    def close(self) -> None:
        self._restore_stack()
        write_registers(self._running)

    def _restore_stack(self) -> None:
        if self._overwritten:
            gdb.selected_inferior().write_memory(*self._overwritten)
        self._overwritten = None


class KernelFramesOnly:
    """A frame filter. It hides a builtin or the runtime at a stop, and the frames in a library's
    headers that lead to the user's code."""

    name = "clscope"
    priority = 100
    enabled = True

    def __init__(self, library_headers: str) -> None:
        self._library_headers = re.compile(library_headers)

    def is_in_library(self, frame: gdb.Frame) -> bool:
        table = frame.find_sal().symtab
        return bool(table and self._library_headers.search(table.fullname()))

    def filter(self, iterator: Iterator[Any]) -> Iterator[Any]:
        """The innermost of the kernel's frames always stays, since it is the selected one."""
        shown = [frame for frame in iterator if is_kernel(frame.inferior_frame())]
        callers = [frame for frame in shown[1:] if not self.is_in_library(frame.inferior_frame())]
        return iter(shown[:1] + callers)


def after_prologue(address: int) -> int:
    """Where `break` puts a breakpoint on the kernel whose prologue holds this address."""
    place = gdb.find_pc_line(address)
    while place.last and (place.pc < address or not place.line):
        place = gdb.find_pc_line(place.last + 1)
    return max(place.pc, address)


def print_place() -> None:
    """Prints the selected frame as gdb does at a stop, without the frame's number."""
    text = gdb.execute("frame", to_string=True) or ""
    gdb.write(re.sub(r"^#\d+ +(0x\w+ in )?", "", text))


def function_block(frame: gdb.Frame) -> gdb.Block:
    """The scope of the parameters, in which no inner variable hides them."""
    block = frame.block()
    while not block.function and block.superblock:
        block = block.superblock
    return block
