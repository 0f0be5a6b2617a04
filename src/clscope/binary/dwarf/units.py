"""A compilation unit of .debug_info (DWARF 5, sections 7.5.1 to 7.5.3 and 2.17)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from clscope.binary.dwarf import forms
from clscope.binary.dwarf.forms import sleb, uleb
from clscope.binary.elf import c_string

# The codes of DW_AT_* and DW_TAG_*.
NAME, STMT_LIST, LOW_PC, HIGH_PC, COMP_DIR, PRODUCER = 0x03, 0x10, 0x11, 0x12, 0x1B, 0x25
ABSTRACT_ORIGIN, DECL_FILE, DECL_LINE, SPECIFICATION, RANGES = 0x31, 0x3A, 0x3B, 0x47, 0x55
CALL_COLUMN, CALL_FILE, CALL_LINE, LINKAGE_NAME, MIPS_LINKAGE_NAME = 0x57, 0x58, 0x59, 0x6E, 0x2007
_STR_OFFSETS_BASE, _ADDR_BASE, _RNGLISTS_BASE = 0x72, 0x73, 0x74
_INLINED_SUBROUTINE, _SUBPROGRAM = 0x1D, 0x2E
_EXTRA_HEADER_BYTES = {4: 8, 5: 8}
"""By unit type: the headers of DW_UT_skeleton and DW_UT_split_compile also hold an 8-byte id."""
_TYPE_UNITS = (2, 6)
"""DW_UT_type and DW_UT_split_type."""
# The kinds of entry in a range list, DW_RLE_* (section 7.25). 0 ends the list.
_BASE_ADDRESSX, _STARTX_ENDX, _STARTX_LENGTH, _OFFSET_PAIR = 1, 2, 3, 4
_BASE_ADDRESS, _START_END, _START_LENGTH = 5, 6, 7

Sections = Callable[[str], bytes]
"""Gives the contents of `.debug_NAME` for NAME."""
Attributes = dict[int, tuple[int, int]]
"""For each attribute, its form and raw value."""


@dataclass(slots=True)
class _Abbreviation:
    tag: int
    has_children: bool
    attributes: list[tuple[int, int, int]]
    """Each one's name and form, and its value if the form is implicit_const."""
    is_code: bool
    """Whether its entries are functions or inlined calls that have addresses."""
    steps: list[int]
    """How to skip an entry. Each step is a number of bytes, or a negated form of varying size."""


class Entry(NamedTuple):
    tag: int
    attributes: Attributes
    has_children: bool
    end: int
    """Where its first child starts, or else its next sibling."""


@dataclass(slots=True)
class CodeScope:
    """The code of a function, or of one inlined call."""

    offset: int
    attributes: Attributes
    ranges: list[tuple[int, int]]
    inlined: list["CodeScope"] = field(default_factory=list)


class CompilationUnit:
    def __init__(self, sections: Sections, offset: int, order: Literal["little", "big"]) -> None:
        self.sections = sections
        self.offset = offset
        self._data = data = sections("info")
        encoding, position, self.end = forms.initial_length(data, offset, order)
        version, position = encoding.number(data, position, 2)
        if not 2 <= version <= 5:
            raise ValueError(f"DWARF version {version} is not supported")
        kind = 1  # DW_UT_compile
        if version == 5:
            kind, address_size = data[position], data[position + 1]
            self._next_abbreviation, position = encoding.number(
                data, position + 2, encoding.offset_size
            )
            position += _EXTRA_HEADER_BYTES.get(kind, 0)
        else:
            self._next_abbreviation, position = encoding.number(
                data, position, encoding.offset_size
            )
            address_size, position = encoding.number(data, position, 1)
        if address_size == 0:
            raise ValueError("addresses of no size")
        self.encoding = replace(encoding, address_size=address_size, version=version)
        self._first_entry = position
        self._abbreviations: dict[int, _Abbreviation] = {}
        self.holds_only_types = kind in _TYPE_UNITS

    def _abbreviation(self, wanted: int) -> _Abbreviation:
        """Parses abbreviations only as far as `wanted`, as most units need just their root's."""
        data = self.sections("abbrev")
        while wanted not in self._abbreviations:
            code, position = uleb(data, self._next_abbreviation)
            if code == 0:
                raise ValueError(f"no abbreviation {wanted}")
            tag, position = uleb(data, position)
            entry = _Abbreviation(tag, bool(data[position]), [], False, [])
            position += 1
            while True:
                name, position = uleb(data, position)
                form, position = uleb(data, position)
                if name == form == 0:
                    break
                constant = 0
                if form == forms.IMPLICIT_CONST:
                    constant, position = sleb(data, position)
                entry.attributes.append((name, form, constant))
                if name in (LOW_PC, RANGES) and tag in (_SUBPROGRAM, _INLINED_SUBROUTINE):
                    entry.is_code = True
                step = self.encoding.sizes.get(form, -form)
                if step >= 0 and entry.steps and entry.steps[-1] >= 0:
                    entry.steps[-1] += step
                else:
                    entry.steps.append(step)
            self._abbreviations[code] = entry
            self._next_abbreviation = position
        return self._abbreviations[wanted]

    def _attributes(self, abbreviation: _Abbreviation, position: int) -> tuple[Attributes, int]:
        attributes = {}
        for name, form, constant in abbreviation.attributes:
            value, position = self.encoding.value(self._data, position, form)
            attributes[name] = (form, value + constant)
        return attributes, position

    def entry(self, offset: int) -> Entry:
        """The entry that ends a list of siblings has the tag 0."""
        code, position = uleb(self._data, offset)
        if not code:
            return Entry(0, {}, False, position)
        abbreviation = self._abbreviation(code)
        attributes, end = self._attributes(abbreviation, position)
        return Entry(abbreviation.tag, attributes, abbreviation.has_children, end)

    def entry_at(self, offset: int) -> Attributes:
        return self.entry(offset).attributes

    def children(self, parent: Entry) -> Iterator[Entry]:
        position, depth = parent.end, int(parent.has_children)
        while depth:
            entry = self.entry(position)
            if entry.tag and depth == 1:
                yield entry
            position = entry.end
            depth += entry.has_children if entry.tag else -1

    @cached_property
    def root(self) -> Attributes:
        return self.entry_at(self._first_entry)

    def functions(self) -> list[CodeScope]:
        """Every function that has code, each with its tree of inlined calls."""
        data, position, known = self._data, self._first_entry, self._abbreviations
        skip = self.encoding.value
        functions: list[CodeScope] = []
        current: CodeScope | None = None
        parents: list[CodeScope | None] = []
        while position < self.end:
            start, code = position, data[position]
            position += 1
            if code & 0x80:
                code, position = uleb(data, position - 1)
            if code == 0:
                current = parents.pop() if parents else None
                continue
            abbreviation = known.get(code) or self._abbreviation(code)
            scope = current
            if abbreviation.is_code:
                attributes, position = self._attributes(abbreviation, position)
                scope = CodeScope(start, attributes, self.ranges(attributes))
                if abbreviation.tag == _SUBPROGRAM:
                    functions.append(scope)
                elif current is not None:
                    current.inlined.append(scope)
            else:
                for step in abbreviation.steps:
                    position = position + step if step >= 0 else skip(data, position, -step)[1]
            if abbreviation.has_children:
                parents.append(current)
                current = scope
        return functions

    def string(self, attribute: tuple[int, int] | None, inline: str = "info") -> str:
        """The text of a string attribute. `inline` names the section that the attribute is in.

        Empty for a string that is missing, or kept in a supplementary file.
        """
        form, value = attribute or (0, 0)
        if form in forms.STRING_INDEXES:
            size = self.encoding.offset_size
            form, value = forms.STRP, self._indexed("str_offsets", _STR_OFFSETS_BASE, value, size)
        section = {forms.STRING: inline, forms.STRP: "str", forms.LINE_STRP: "line_str"}.get(form)
        return c_string(self.sections(section), value) if section else ""

    def _indexed(self, section: str, base: int, index: int, size: int) -> int:
        position = self.root[base][1] + index * size
        return self.encoding.number(self.sections(section), position, size)[0]

    def _address_at(self, index: int) -> int:
        return self._indexed("addr", _ADDR_BASE, index, self.encoding.address_size)

    def _address(self, form: int, value: int) -> int:
        return self._address_at(value) if form in forms.ADDRESS_INDEXES else value

    def ranges(self, attributes: Attributes) -> list[tuple[int, int]]:
        if RANGES in attributes:
            form, offset = attributes[RANGES]
            base = self._address(*self.root.get(LOW_PC, (0, 0)))
            if self.encoding.version < 5:
                return list(self._range_list_before_v5(offset, base))
            if form == forms.RNGLISTX:
                size = self.encoding.offset_size
                offset = self._indexed("rnglists", _RNGLISTS_BASE, offset, size)
                offset += self.root[_RNGLISTS_BASE][1]
            return list(self._range_list(offset, base))
        if LOW_PC not in attributes or HIGH_PC not in attributes:
            return []
        low = self._address(*attributes[LOW_PC])
        form, high = attributes[HIGH_PC]
        is_address = form == forms.ADDR or form in forms.ADDRESS_INDEXES
        return [(low, self._address(form, high) if is_address else low + high)]

    def _range_list_before_v5(self, position: int, base: int) -> Iterator[tuple[int, int]]:
        data, size = self.sections("ranges"), self.encoding.address_size
        while True:
            low, position = self.encoding.number(data, position, size)
            high, position = self.encoding.number(data, position, size)
            if low == high == 0:
                return
            if low == (1 << 8 * size) - 1:
                base = high
            else:
                yield base + low, base + high

    def _range_list(self, position: int, base: int) -> Iterator[tuple[int, int]]:
        data, size = self.sections("rnglists"), self.encoding.address_size
        while kind := data[position]:
            if kind > _START_LENGTH:
                raise ValueError(f"unknown kind of range {kind}")
            if kind in (_BASE_ADDRESSX, _STARTX_ENDX, _STARTX_LENGTH, _OFFSET_PAIR):
                first, position = uleb(data, position + 1)
                first = base + first if kind == _OFFSET_PAIR else self._address_at(first)
            else:
                first, position = self.encoding.number(data, position + 1, size)
            if kind in (_BASE_ADDRESSX, _BASE_ADDRESS):
                base = first
            elif kind == _START_END:
                second, position = self.encoding.number(data, position, size)
                yield first, second
            else:
                second, position = uleb(data, position)
                if kind == _STARTX_ENDX:
                    yield first, self._address_at(second)
                else:
                    yield first, second + (base if kind == _OFFSET_PAIR else first)
