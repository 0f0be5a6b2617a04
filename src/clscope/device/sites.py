"""The places in the user's program from which it calls OpenCL."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from clscope.compiler.sources.search import Caller
from clscope.errors import ClscopeError
from clscope.files import read_text
from clscope.results.findings import Frame, Stack
from clscope.results.host_frames import INNERMOST_FRAMES, users_frame

_LOADER = re.compile(r"/libOpenCL[^/]*$|/libclscope-spy\.so$|/pyopencl/_cl\.[^/]*$")
_INTERPRETER = re.compile(r"/(lib)?python[\d.]*[a-z]?(\.so[\d.]*)?$|/_ctypes\.[^/]*$|/libffi")
_C_LIBRARY = re.compile(r"/(libc|libpthread|ld-linux[^/]*|ld)[-.][^/]*$")
_WRAPPER = re.compile(
    r"/(cl2?|opencl)\.hpp$|/boost/compute/|/include/c\+\+/|/(pyopencl|pytools)/|^<(?!std|string)"
    r"|/clscope/sessions/host/|/include/sycl/|/lib(sycl|ur_\w+|pi_opencl)\.so"
)


class CallSite:
    """One call stack. Calling it works out the lines, which is slow and seldom needed."""

    __slots__ = ("_description", "_stack")

    def __init__(self, description: bytes = b"") -> None:
        self._description = description
        self._stack: Stack | None = None

    def __call__(self) -> Stack:
        if self._stack is None:
            self._stack = _resolve(self._description)
        return self._stack

    @property
    def is_in_python(self) -> bool:
        """Whether the call comes from PyOpenCL."""
        return b"/pyopencl/_cl." in self._description

    @property
    def is_in_sycl(self) -> bool:
        """Whether the call comes from the runtime of Intel's SYCL."""
        return bool(re.search(rb"/lib(ur_adapter|pi)_opencl\.", self._description))

    @property
    def is_attribute_lookup(self) -> bool:
        """Whether the call may come from PyOpenCL trying an unknown attribute as a kernel's
        name."""
        return b"\0__getattr__\0" in self._description


NOWHERE = CallSite()


def is_system_code(path: str) -> bool:
    """Whether it is the OpenCL loader, the C library or the Python interpreter."""
    return any(pattern.search(path) for pattern in (_LOADER, _C_LIBRARY, _INTERPRETER))


def source_callers(stack: Stack, directory: Path | str) -> list[Caller]:
    """The files that a program's source is likely to be near. `directory` is the host's."""
    return [
        Caller(os.path.normpath(os.path.join(directory, frame.file)), frame.line)
        for frame in stack
        if frame.file and not frame.file.startswith("<")
    ]


def _resolve(description: bytes) -> Stack:
    """The user's frames, from the shim's description of a stack: four strings for each frame."""
    fields = os.fsdecode(description).split("\0")
    records = zip(fields[0::4], fields[1::4], fields[2::4], fields[3::4], strict=False)
    native, python = [], []
    for language, file, position, function in records:
        if not (position.isascii() and position.isdigit() and len(position) <= 20):
            continue
        if language == "python":
            python.append(Frame(function, file, int(position)))
        else:
            native.append((file, int(position)))

    in_python = bool(python) or any(_INTERPRETER.search(path) for path, _ in native)
    native = [place for place in native if not _LOADER.search(place[0])]
    callers = [place for place in native if not _is_layer(place[0])]
    # A layer's frames are shown only if there are no others, as on a thread of its own.
    frames = [*_native_frames(callers, in_python), *python] or [*_native_frames(native, in_python)]
    # Likewise those of a wrapper, such as opencl.hpp or PyOpenCL.
    frames = [frame for frame in frames if not _WRAPPER.search(frame.file)] or frames
    kept = frames[:INNERMOST_FRAMES]
    if (own := users_frame(tuple(frames))) and own not in kept:
        kept.append(own)
    return tuple(map(_with_text, kept))


@functools.lru_cache(maxsize=64)
def _is_layer(path: str) -> bool:
    """Whether it is a layer of the loader (cl_loader_layers). Each must export this function."""
    from clscope.binary.elf import BadBinary, Elf

    try:
        elf = Elf.open(Path(path))
        names = elf.section(".dynstr")
        return names is not None and b"clGetLayerInfo\0" in elf.data(names)
    except (OSError, BadBinary):
        return False


def _native_frames(addresses: Iterable[tuple[str, int]], in_python: bool) -> Iterator[Frame]:
    from clscope.binary.symbolize import frames_at

    for path, address in addresses:
        if _C_LIBRARY.search(path) or _INTERPRETER.search(path):
            return
        found = frames_at(path, address - 1)  # From the return address into the call.
        if found and found[0].line:
            # Without columns: gcc's point at a call's parenthesis, or at its last argument.
            yield from (
                Frame(frame.function, frame.file, frame.line, binary=path) for frame in found
            )
        elif not in_python:
            yield Frame(
                found[0].function if found else "", path, 0, binary=path, offset=address - 1
            )


def _with_text(frame: Frame) -> Frame:
    lines = _lines_of(frame.file) if frame.line else ()
    text = lines[frame.line - 1] if 0 < frame.line <= len(lines) else None
    return replace(frame, text=text)


@functools.lru_cache(maxsize=16)
def _lines_of(path: str) -> tuple[str, ...]:
    try:
        text = read_text(path) if os.path.isfile(path) else ""
    except ClscopeError:
        return ()
    return tuple(text.removesuffix("\n").split("\n")) if text else ()
