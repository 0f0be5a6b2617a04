"""Loads the native runtime and tools' additions to it, and reads what a job has left there."""

import ctypes
from collections.abc import Iterable, Sequence
from ctypes import byref, c_uint32, c_uint64
from pathlib import Path

from clscope.native import functions
from clscope.native.events import Event
from clscope.native.prototypes import Prototype, bind
from clscope.native.runtime_build import runtime_library, tool_library

_runtime: ctypes.CDLL | None = None


def _load(path: Path, prototypes: Sequence[Prototype]) -> ctypes.CDLL:
    """Loads it globally, so that the compiled kernels that are loaded later find its symbols."""
    library = ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
    bind(library, prototypes)
    return library


def runtime(*, stripped: bool = False) -> ctypes.CDLL:
    """A process has one runtime, so only the first call's `stripped` counts."""
    global _runtime
    if _runtime is None:
        _runtime = _load(runtime_library(stripped=stripped), functions.FOR_PYTHON)
    return _runtime


def load_library(path: Path, prototypes: Sequence[Prototype]) -> ctypes.CDLL:
    """Loads C that calls the runtime."""
    runtime()
    return _load(path, prototypes)


def load_tool(
    name: str,
    sources: Sequence[Path],
    declarations: Iterable[str],
    *,
    for_kernels: Sequence[Prototype] = (),
    for_python: Sequence[Prototype] = (),
    stripped: bool = False,
) -> ctypes.CDLL:
    """Builds and loads a tool's C. `NAME_abi.h` gives it the declarations and the prototypes."""
    runtime()
    prototypes = [prototype.declaration() for prototype in (*for_kernels, *for_python)]
    path = tool_library(name, sources, [*declarations, *prototypes], stripped=stripped)
    return _load(path, for_python)


def address_of(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(library, symbol))


def read_events() -> tuple[list[Event], int]:
    """Copies of every worker's events, and how many were lost because a table was full."""
    count, lost = c_uint32(), c_uint64()
    events: list[Event] = []
    worker = all_lost = 0
    while address := runtime().cs_events(worker, byref(count), byref(lost)):
        events += map(Event.from_buffer_copy, (Event * count.value).from_address(address))
        all_lost += lost.value
        worker += 1
    return events, all_lost


def read_printed() -> tuple[bytes, int]:
    """The records of the calls of printf, and how many were lost because the buffer was full."""
    lost = c_uint64()
    address = runtime().cs_printed_bytes(byref(lost))
    return ctypes.string_at(address, runtime().cs_printed_size()) if address else b"", lost.value
