"""Attribute forms (DWARF 5, section 7.5.6) and the numbers they are made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

# The codes of DW_FORM_*. Only those that the reader treats specially have a name.
ADDR, STRING, SDATA, STRP, REF_ADDR, INDIRECT = 0x01, 0x08, 0x0D, 0x0E, 0x10, 0x16
LINE_STRP, IMPLICIT_CONST, RNGLISTX = 0x1F, 0x21, 0x23
STRING_INDEXES = frozenset({0x1A, 0x25, 0x26, 0x27, 0x28})
"""strx, and strx1 to strx4."""
ADDRESS_INDEXES = frozenset({0x1B, 0x29, 0x2A, 0x2B, 0x2C})
"""addrx, and addrx1 to addrx4."""
UNIT_REFERENCES = frozenset({0x11, 0x12, 0x13, 0x14, 0x15})
"""ref1 to ref8, and ref_udata: offsets from the start of the unit."""
CONSTANTS = frozenset({0x05, 0x06, 0x07, 0x0B, SDATA, 0x0F, IMPLICIT_CONST})
"""data1 to data8, sdata, udata and implicit_const."""

_FORMS_OF_SIZE = {
    0: (0x19, IMPLICIT_CONST),
    1: (0x0B, 0x0C, 0x11, 0x25, 0x29),
    2: (0x05, 0x12, 0x26, 0x2A),
    3: (0x27, 0x2B),
    4: (0x06, 0x13, 0x1C, 0x28, 0x2C),
    8: (0x07, 0x14, 0x20, 0x24),
    16: (0x1E,),
}
_OFFSETS = (STRP, 0x17, 0x1D, LINE_STRP, 0x1F20, 0x1F21)
"""The forms whose size is the unit's offset size."""
_UNSIGNED = frozenset({0x0F, 0x15, 0x1A, 0x1B, 0x22, RNGLISTX, 0x1F01, 0x1F02})
"""The forms that are one ULEB128."""
_BLOCK_LENGTH_SIZES = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
"""For each form of block, the bytes of the length in front of it. 0 stands for a ULEB128."""


def uleb(data: bytes, position: int) -> tuple[int, int]:
    """A ULEB128 and the position after it. Every reader in this module returns such a pair."""
    byte = data[position]
    value, shift = byte & 0x7F, 7
    while byte & 0x80:
        if shift > 128:
            raise ValueError("a number is too long")
        position += 1
        byte = data[position]
        value |= (byte & 0x7F) << shift
        shift += 7
    return value, position + 1


def sleb(data: bytes, position: int) -> tuple[int, int]:
    value, end = uleb(data, position)
    if data[end - 1] & 0x40:
        value -= 1 << 7 * (end - position)
    return value, end


@dataclass(frozen=True)
class Encoding:
    """How one unit or line table writes its numbers."""

    order: Literal["little", "big"]
    offset_size: int
    address_size: int = 0
    version: int = 0

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The size in bytes of each form whose size is fixed."""
        sizes = {form: size for size, forms in _FORMS_OF_SIZE.items() for form in forms}
        sizes.update(dict.fromkeys(_OFFSETS, self.offset_size))
        sizes[ADDR] = self.address_size
        sizes[REF_ADDR] = self.address_size if self.version == 2 else self.offset_size
        return sizes

    def number(self, data: bytes, position: int, size: int) -> tuple[int, int]:
        end = position + size
        if end > len(data):
            raise ValueError("a section ends too soon")
        return int.from_bytes(data[position:end], self.order), end

    def value(self, data: bytes, position: int, form: int) -> tuple[int, int]:
        """The raw value. For an inline string or a block, that is its position."""
        size = self.sizes.get(form)
        if size is not None:
            return self.number(data, position, size)
        if form in _UNSIGNED:
            return uleb(data, position)
        if form == STRING:
            return position, data.index(0, position) + 1
        if form == SDATA:
            return sleb(data, position)
        if form == INDIRECT:
            form, position = uleb(data, position)
            return self.value(data, position, form if form != INDIRECT else 0)
        size = _BLOCK_LENGTH_SIZES.get(form)
        if size is None:
            raise ValueError(f"unknown form {form:#x}")
        length, position = self.number(data, position, size) if size else uleb(data, position)
        return position, position + length


def initial_length(
    data: bytes, position: int, order: Literal["little", "big"]
) -> tuple[Encoding, int, int]:
    """The start of any unit: its offset size, where its contents begin, and where it ends."""
    encoding = Encoding(order, 4)
    length, position = encoding.number(data, position, 4)
    if length == 0xFFFFFFFF:
        encoding = Encoding(order, 8)
        length, position = encoding.number(data, position, 8)
    if position + length > len(data):
        raise ValueError("a unit is longer than its section")
    return encoding, position, position + length
