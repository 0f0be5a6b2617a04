"""Reads the little of a SPIR-V module that is needed before it is translated."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clscope.errors import ClscopeError
from clscope.files import SPIRV_MAGIC, is_spirv

VERSIONS = tuple((1, minor) for minor in range(5))
HEADER_BYTES = 20
MOST_BYTES = 256 << 20
_MOST_IDS = 1 << 24

_SOURCE, _MEMORY_MODEL, _CAPABILITY, _TYPE_INT, _TYPE_FLOAT = 3, 14, 17, 21, 22
_SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT = 48, 49, 50
_TYPE_FUNCTION, _FUNCTION, _PARAMETER, _FUNCTION_END, _DECORATE = 33, 54, 55, 56, 71
_SPEC_ID, _PHYSICAL_64, _OPENCL_C = 1, 2, 3


class InvalidModule(ClscopeError):
    """The bytes are no well-formed SPIR-V of a version that the device takes."""


class Operation(NamedTuple):
    """One instruction of SPIR-V."""

    opcode: int
    operands: bytes
    start: int

    def word(self, position: int) -> int:
        """0 for one that is missing."""
        return int.from_bytes(self.operands[4 * position : 4 * position + 4], "little")


def operations(data: bytes) -> Iterator[Operation]:
    start = HEADER_BYTES
    while start < len(data):
        opcode, words = struct.unpack_from("<HH", data, start)
        end = start + 4 * words
        if not words or end > len(data):
            problem = "runs past its end" if words else "has no words"
            raise InvalidModule(f"the SPIR-V is damaged: the instruction at byte {start} {problem}")
        yield Operation(opcode, data[start + 4 : end], start)
        start = end


class SpirvModule:
    """Creating it may raise `InvalidModule`."""

    def __init__(self, data: bytes) -> None:
        _require_header(data)
        self.data = data
        self._preamble: list[Operation] = []
        """All that stands before the first function."""
        functions: list[Operation] = []
        parameters: Counter[Operation] = Counter()
        closed = 0
        for each in operations(data):
            closed += each.opcode == _FUNCTION_END
            if each.opcode == _FUNCTION:
                functions.append(each)
            elif not functions:
                self._preamble.append(each)
            elif each.opcode == _PARAMETER:
                parameters[functions[-1]] += 1
        if len(functions) != closed or not self._all(_MEMORY_MODEL):
            raise InvalidModule(f"the SPIR-V is cut short, at {len(data)} bytes")
        # The translator trusts a function's type, and reads stray memory if that is wrong.
        counts = {each.word(0): len(each.operands) // 4 - 2 for each in self._all(_TYPE_FUNCTION)}
        for each in functions:
            if counts.get(each.word(3)) != parameters[each]:
                problem = f"the function at byte {each.start} does not fit its type"
                raise InvalidModule(f"the SPIR-V is damaged: {problem}")

    def _all(self, *opcodes: int) -> list[Operation]:
        return [each for each in self._preamble if each.opcode in opcodes]

    @property
    def capabilities(self) -> list[int]:
        return [each.word(0) for each in self._all(_CAPABILITY)]

    @property
    def has_64_bit_addresses(self) -> bool:
        return self._all(_MEMORY_MODEL)[0].word(0) == _PHYSICAL_64

    @property
    def is_from_opencl_1(self) -> bool:
        """Whether it says that its source was OpenCL C before 2.0."""
        return any(s.word(0) == _OPENCL_C and 0 < s.word(1) < 200_000 for s in self._all(_SOURCE))

    @cached_property
    def _constants(self) -> list[tuple[int, int, Operation]]:
        """Each specialisation constant, with its number and its size."""
        numbers = {d.word(0): d.word(2) for d in self._all(_DECORATE) if d.word(1) == _SPEC_ID}
        sizes = {each.word(0): each.word(1) // 8 for each in self._all(_TYPE_INT, _TYPE_FLOAT)}
        return [
            (numbers[each.word(1)], sizes.get(each.word(0), 1), each)
            for each in self._all(_SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT)
            if each.word(1) in numbers
        ]

    def constant_size(self, number: int) -> int | None:
        """A Boolean takes one byte."""
        return next((size for own, size, _ in self._constants if own == number), None)

    def specialised(self, earlier: bytes, number: int, value: bytes) -> bytes:
        """`earlier`, which is this module or an earlier result, with a constant set."""
        data = bytearray(earlier)
        for constant in (each for own, _, each in self._constants if own == number):
            start, room = constant.start + 12, len(constant.operands) - 8
            if constant.opcode != _SPEC_CONSTANT:
                data[constant.start] = _SPEC_TRUE if any(value) else _SPEC_FALSE
            elif room >= len(value):
                data[start : start + room] = value.ljust(room, b"\0")
        return bytes(data)


def _require_header(data: bytes) -> None:
    if not is_spirv(data):
        is_swapped = data.startswith(SPIRV_MAGIC[::-1])
        problem = "is big-endian" if is_swapped else "does not start with SPIR-V's magic number"
        raise InvalidModule(f"the module {problem}")
    if len(data) > MOST_BYTES:
        raise InvalidModule(f"the SPIR-V has {len(data)} bytes; the limit is {MOST_BYTES}")
    if len(data) < HEADER_BYTES or len(data) % 4:
        raise InvalidModule(
            f"the SPIR-V is cut short, at {len(data)} bytes", "its length is in bytes, not in words"
        )
    if (data[6], data[5]) not in VERSIONS:
        raise InvalidModule(
            f"the module is SPIR-V {data[6]}.{data[5]}, and this device takes 1.0 to 1.4"
        )
    if (bound := int.from_bytes(data[12:16], "little")) > _MOST_IDS:
        raise InvalidModule(f"the SPIR-V has ids up to {bound}; the limit is {_MOST_IDS}")
