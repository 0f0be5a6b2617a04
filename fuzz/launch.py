"""A launch as plain data, which the model, clscope and Intel's runtime are all given."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Bytes = np.ndarray[Any, np.dtype[np.uint8]]


class Range(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    offset: tuple[int, ...]

    @property
    def items(self) -> int:
        return math.prod(self.global_size)

    @property
    def group_items(self) -> int:
        return math.prod(self.local_size)


class Buffer(NamedTuple):
    contents: Bytes
    is_unset: bool = False
    """If so, only the length of `contents` counts."""


class View(NamedTuple):
    """A pointer argument: all of a buffer, or a sub-buffer."""

    buffer: int
    offset: int
    size: int


class Local(NamedTuple):
    size: int


Argument = View | Local | np.generic


@dataclass(frozen=True)
class Launch:
    range: Range
    buffers: tuple[Buffer, ...]
    arguments: tuple[Argument, ...]


class Fault(NamedTuple):
    """A race gives one for each of its lines."""

    kind: str
    line: int


@dataclass(frozen=True)
class Observed:
    """What a runtime made of a launch."""

    buffers: list[Bytes]
    faults: frozenset[Fault] = frozenset()
