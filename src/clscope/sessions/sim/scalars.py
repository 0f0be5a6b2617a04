"""The element types of a `.sim` file, and their numbers as a C++ stream reads and prints them."""

import array
import itertools
import math
import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from clscope.sessions.file.model import Number

_DECIMAL = re.compile(r"[+-]?[0-9]+")
_HEXADECIMAL = re.compile(r"[+-]?(0[xX][0-9a-fA-F]*|[0-9a-fA-F]+)")
# A stream takes an exponent's start even if no digits follow, and then fails.
_REAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]*)?")
_LONGEST_INTEGER = 24


class CharOutOfRange(Exception):
    """A number was read, but a `char` or `uchar` cannot hold it."""


class Scalar(NamedTuple):
    name: str
    code: str
    """For `struct` and `array`."""
    size: int

    @property
    def is_real(self) -> bool:
        return self.code in "fd"

    @property
    def is_signed(self) -> bool:
        return self.code.islower()

    def wrapped(self, value: int) -> int:
        """An integer, wrapped around into this type's range."""
        span = 1 << 8 * self.size
        return (value + span // 2) % span - span // 2 if self.is_signed else value % span

    def rounded(self, value: float) -> float:
        return array.array(self.code, [value])[0]

    def read(self, text: str, start: int, in_hex: bool) -> tuple[Number, int] | None:
        """The number at `start` in `text`, and where it ends. None if a stream would fail."""
        pattern = _REAL if self.is_real else _HEXADECIMAL if in_hex else _DECIMAL
        if not (match := pattern.match(text, start)):
            return None
        try:
            value = self._real(match[0]) if self.is_real else self._integer(match[0], in_hex)
        except ValueError:
            return None
        return value, match.end()

    def _real(self, word: str) -> float:
        if math.isinf(value := self.rounded(float(word))):
            raise ValueError
        return value

    def _integer(self, word: str, in_hex: bool) -> int:
        if len(word.lstrip("+-0xX")) > _LONGEST_INTEGER:
            raise ValueError
        value = int(word, 16 if in_hex else 10)
        if self.wrapped(value) == value:
            return value
        if self.size == 1 and INT.wrapped(value) == value:
            raise CharOutOfRange
        # An unsigned type takes a negative number modulo its range.
        if self.size == 1 or self.is_signed or self.wrapped(-value) != -value:
            raise ValueError
        return self.wrapped(value)

    def count_between(self, start: Number, step: Number, end: Number) -> float:
        """How many numbers a range has, worked out in this type's own arithmetic."""
        if self.is_real:
            span: Number = self.rounded(self.rounded(end - start) + step)
        else:
            span = (self if self.size >= INT.size else INT).wrapped(int(end - start + step))
        return span / step if step else math.inf

    def pack(self, values: Iterable[Number]) -> bytes:
        return array.array(self.code, values).tobytes()

    def progression(self, start: Number, step: Number, count: int) -> bytes:
        """Each number is the one before plus the step, so rounding errors add up."""
        if count <= 64 or self.name == "double":
            fit = self.rounded if self.is_real else lambda value: self.wrapped(int(value))
            steps = itertools.repeat(step, max(count - 1, 0))
            values = itertools.accumulate(steps, lambda a, b: fit(a + b), initial=start)
            return self.pack(values)[: count * self.size]
        import numpy as np

        numbers = np.full(count, step, self.code)
        numbers[0] = start
        with np.errstate(all="ignore"):
            return np.cumsum(numbers, dtype=self.code).tobytes()

    def unpack(self, data: bytes | memoryview) -> tuple[Number, ...]:
        return struct.unpack(f"<{len(data) // self.size}{self.code}", data)

    def show(self, value: Number, in_hex: bool) -> str:
        if isinstance(value, float):
            is_negative_nan = math.isnan(value) and math.copysign(1, value) < 0
            text = "-nan" if is_negative_nan else f"{value:g}"
        elif in_hex:
            # A char is widened to an int before it is printed.
            text = f"{value % (1 << (32 if self.size == 1 else 8 * self.size)):x}"
        else:
            text = str(value)
        return "0x" + text.rjust(2 * self.size, "0") if in_hex else text


SCALARS = {
    name: Scalar(name, code, struct.calcsize(code))
    for name, code in {
        **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
        **{"long": "q", "ulong": "Q", "float": "f", "double": "d"},
    }.items()
}
INT, SIZE = SCALARS["int"], SCALARS["ulong"]


def default_for(type_name: str) -> Scalar | None:
    """The type of an argument whose header names none, by the start of its parameter's type."""
    if type_name.startswith("void*"):
        return SCALARS["uchar"]
    return next((type for name, type in SCALARS.items() if type_name.startswith(name)), None)
