"""One argument of a `.sim` file: its header, and then its values."""

import os
from dataclasses import dataclass, field

from clscope.compiler.signature import Parameter
from clscope.sessions.file.model import Number
from clscope.sessions.sim import scalars
from clscope.sessions.sim.scalars import SCALARS, SIZE, CharOutOfRange, Scalar
from clscope.sessions.sim.scanner import Scanner

_MOST_LOCAL_BYTES = 1 << 30


@dataclass
class SimArgument:
    parameter: Parameter
    line: int
    type: Scalar
    size: int
    switches: frozenset[str]
    """Of "dump", "hex", "noinit", "null", "ro" and "wo"."""
    fill: Number | None = None
    range: tuple[Number, Number] | None = None
    """The start and the step."""
    values: list[Number] = field(default_factory=list)

    def data(self) -> bytes:
        """Its bytes. Those of a value are cut, or padded with zeros, to its parameter's size."""
        is_value = self.parameter.space == "private"
        size = self.parameter.size if is_value else self.size
        count = -(-min(size, self.size) // self.type.size)
        if self.fill is not None:
            data = self.type.pack([self.fill]) * count
        elif self.range:
            data = self.type.progression(*self.range, count)
        else:
            data = self.type.pack(self.values)
        return data[:size].ljust(size, b"\0")


class _Header:
    def __init__(self, scanner: Scanner, parameter: Parameter) -> None:
        self.scanner = scanner
        self.parameter = parameter
        self.type: Scalar | None = None
        self.size: int | None = None
        self.fill = self.range = ""
        self.switches: set[str] = set()
        for word in scanner.header():
            self._read(word)

    def require(self, holds: object, reason: str) -> None:
        if not holds:
            raise self.scanner.error(reason)

    def _read(self, given: str) -> None:
        word = given.lower()
        if word in SCALARS:
            self.require(not self.type, "Argument type defined multiple times")
            self.type = SCALARS[word]
        elif word.startswith("dump"):
            self.switches.add("dump")
        elif word.startswith("fill"):
            self.require(word[4:5] == "=" and word[5:], "Expected =VALUE after 'fill")
            self.fill = word[5:]
        elif word.startswith("range"):
            self.require(word[5:6] == "=" and word[6:], "Expected =START:INC:END after 'range")
            self.range = word[6:]
        elif word.startswith("size"):
            self.require(word[4:5] == "=", "Expected = after 'size'")
            size = _parse_all(SIZE, word[5:], in_hex=False)
            self.require(size is not None, "Invalid value for 'size'")
            self.size = int(size or 0)
        else:
            self._read_switch(word, given)

    def _read_switch(self, word: str, given: str) -> None:
        space = self.parameter.space
        if word in ("noinit", "null"):
            is_buffer = space in ("global", "constant")
            self.require(is_buffer, f"'{word}' only valid for buffer arguments")
        elif word in ("ro", "wo"):
            others = self.switches & {"ro", "wo"} - {word}
            self.require(not others, "'ro' and 'wo' are mutually exclusive")
            self.require(space == "global", f"'{word}' only valid for global memory buffers")
        else:
            self.require(word == "hex", f"Unrecognised header token '{given[:100]}'")
        self.switches.add(word)

    def argument(self) -> SimArgument:
        parameter, switches = self.parameter, self.switches
        if "null" in switches:
            others = self.size is not None or self.fill or self.range
            self.require(
                not (others or switches & {"noinit", "dump"}),
                "'null' not valid with other argument descriptors",
            )
        else:
            self.require(self.size is not None, "size required")
        size, type = self.size or 0, self.type or scalars.default_for(parameter.type_name)
        if type is None:
            raise self.scanner.error("Invalid default kernel argument type")
        self.require(parameter.kind != "image", "Images cannot be described")
        self.require(size % type.size == 0, "Initialiser type must exactly divide argument size")
        initialisers = [self.fill != "", self.range != "", "noinit" in switches]
        self.require(initialisers.count(True) <= 1, "Multiple initializers present")
        self.require(
            "dump" not in switches or parameter.kind == "buffer",
            "'dump' only valid for memory objects",
        )
        if parameter.kind == "local":
            self.require(size <= _MOST_LOCAL_BYTES, "Failed to allocate local memory")
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.require(size <= memory // 2, "Failed to allocate global memory")
        return SimArgument(parameter, self.scanner.line_number, type, size, frozenset(switches))


def _parse_all(type: Scalar, text: str, in_hex: bool) -> Number | None:
    """The number that `text` holds, or None if anything follows it."""
    found = type.read(text, 0, in_hex)
    return found[0] if found and found[1] == len(text) else None


def _read_range(header: _Header, argument: SimArgument) -> tuple[Number, Number]:
    type, in_hex = argument.type, "hex" in argument.switches
    parts = [_parse_all(type, part, in_hex) for part in header.range.split(":")]
    numbers = [part for part in parts if part is not None]
    header.require(len(numbers) == len(parts) == 3, "Invalid range format")
    header.require(
        type.count_between(*numbers) == argument.size // type.size,
        "Range doesn't produce correct buffer size",
    )
    return numbers[0], numbers[1]


def read_argument(scanner: Scanner, parameter: Parameter) -> SimArgument:
    header = _Header(scanner, parameter)
    argument = header.argument()
    type, in_hex = argument.type, "hex" in argument.switches
    if parameter.kind == "local" or argument.switches & {"null", "noinit"}:
        return argument
    try:
        if header.fill:
            argument.fill = _parse_all(type, header.fill, in_hex)
            header.require(argument.fill is not None, "Invalid fill value")
        elif header.range:
            argument.range = _read_range(header, argument)
        else:
            count = argument.size // type.size
            argument.values = [scanner.number(type, in_hex) for _ in range(count)]
    except CharOutOfRange:
        raise scanner.error("Invalid char value") from None
    return argument
