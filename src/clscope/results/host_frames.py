"""Which frames of a host's call stack are the user's own, and which an installed library's."""

import re
from collections.abc import Callable

from clscope.results.findings import Frame, Stack

INNERMOST_FRAMES = 8
"""A host's stack keeps this many, and the user's own frame if that lies beyond them."""

# native/shim/python.c has the part of this rule that applies to Python's files.
_LIBRARY = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python\d|^<frozen "
    r"|^(/usr(/local)?)?/(lib(32|64|exec)?|include|share)/|^(/usr)?/s?bin/|^/nix/store/"
)


def is_library_path(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def in_library(frame: Frame) -> bool:
    """A library with debug information names its source wherever that was, so its binary tells."""
    return is_library_path(frame.file) or is_library_path(frame.binary)


def users_frame(stack: Stack) -> Frame | None:
    """The first frame outside libraries; one with a line, if there is one."""
    own = (frame for frame in stack if not in_library(frame))
    return min(own, key=lambda frame: frame.line <= 0, default=None)


def caller_of_library(stack: Stack) -> Frame | None:
    """The user's frame, if the call itself was made by a library."""
    return users_frame(stack) if stack and in_library(stack[0]) else None


def host_place(stack: Stack, place: Callable[[Frame], str]) -> str:
    """Where the host made a call, in words. `place` names one frame."""
    if own := caller_of_library(stack):
        return f"{place(stack[0])}, reached from {place(own)}"
    return place(next((frame for frame in stack if frame.line), stack[0]))
