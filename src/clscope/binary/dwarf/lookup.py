"""From an address to its unit, its line and the calls that were inlined to reach it."""

import posixpath
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clscope.binary import relocations
from clscope.binary.dwarf import forms, units
from clscope.binary.dwarf.lines import LineTable
from clscope.binary.dwarf.units import CodeScope, CompilationUnit
from clscope.binary.dwarf.variables import StackFrame, StackVariable, variables_in
from clscope.binary.elf import BadBinary, Elf
from clscope.binary.ranges import RangeMap

_PARSE_ERRORS = (ValueError, LookupError, ArithmeticError, BadBinary)
_MAX_REFERENCES = 16
"""How many references to follow from one entry, since damaged ones may form a cycle."""


class Declaration(NamedTuple):
    """What the debug information says of a function. Any part may be empty."""

    name: str = ""
    linkage_name: str = ""
    file: str = ""
    line: int = 0


class SourceLocation(NamedTuple):
    function: Declaration
    file: str
    line: int
    column: int


class DebugInfo:
    """The DWARF of one file, parsed as it is needed.

    Damaged DWARF raises nothing: the answer is empty, and `problem` says what was wrong.
    """

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._sections: dict[str, bytes] = {}
        self._unreadable: dict[str, str] = {}
        """Why each damaged section cannot be read, so that each unit does not decompress it."""
        self._line_tables: dict[int, LineTable | None] = {}
        self._functions: dict[int, RangeMap[CodeScope]] = {}
        self._inlined: dict[int, RangeMap[CodeScope]] = {}
        self._declarations: dict[int, Declaration] = {}
        self._damaged: set[int] = set()
        self.problem = ""

    def _section(self, name: str) -> bytes:
        if name in self._unreadable:
            raise BadBinary(self._unreadable[name])
        if name not in self._sections:
            section = self._elf.debug_section(name)
            try:
                self._sections[name] = relocations.relocated(self._elf, section) if section else b""
            except BadBinary as error:
                self._unreadable[name] = error.message
                raise
        return self._sections[name]

    def _record_problem(self, error: Exception) -> None:
        if isinstance(error, BadBinary):
            self.problem = "; ".join(filter(None, (error.message, error.hint)))
        else:
            self.problem = f"the debug information of {self._elf.name} is damaged ({error})"

    @cached_property
    def _units(self) -> list[CompilationUnit]:
        found: list[CompilationUnit] = []
        try:
            offset = 0
            while offset < len(self._section("info")):
                found.append(CompilationUnit(self._section, offset, self._elf.byte_order))
                offset = found[-1].end
        except _PARSE_ERRORS as error:
            self._record_problem(error)
        return [unit for unit in found if not unit.holds_only_types]

    @cached_property
    def _unit_map(self) -> RangeMap[CompilationUnit]:
        # Each unit's own ranges, not .debug_aranges, which clang leaves out.
        spans: list[tuple[int, int, CompilationUnit]] = []
        for unit in self._units:
            try:
                ranges = unit.ranges(unit.root)
                if not ranges and unit.encoding.version < 4:
                    ranges = [span for scope in unit.functions() for span in scope.ranges]
                spans += ((low, high, unit) for low, high in ranges if self._elf.is_code(low))
            except _PARSE_ERRORS as error:
                self._record_problem(error)
        return RangeMap(spans)

    @property
    def is_present(self) -> bool:
        return bool(self._units)

    def producers(self) -> set[str]:
        """The compilers that made the program. GCC adds its options."""
        try:
            return {unit.string(unit.root.get(units.PRODUCER)) for unit in self._units}
        except _PARSE_ERRORS as error:
            self._record_problem(error)
            return set()

    def unit_name_at(self, address: int) -> str:
        """The file that was compiled, found without reading the unit's functions or lines."""
        unit = self._unit_map.get(address)
        try:
            name = unit.string(unit.root.get(units.NAME)) if unit else ""
            folder = unit.string(unit.root.get(units.COMP_DIR)) if unit else ""
            return name and posixpath.normpath(posixpath.join(folder, name))
        except _PARSE_ERRORS as error:
            self._record_problem(error)
            return ""

    def locations_at(self, address: int) -> list[SourceLocation]:
        """Innermost first: each later one is the place of the call that was inlined."""
        unit = self._unit_map.get(address)
        if unit is None or unit.offset in self._damaged:
            return []
        try:
            return list(self._locations(unit, address))
        except _PARSE_ERRORS as error:
            self._damaged.add(unit.offset)
            self._record_problem(error)
            return []

    def variables_at(self, address: int, frame: StackFrame) -> list[StackVariable]:
        """Those on the stack of the function that is running at an address."""
        unit = self._unit_map.get(address)
        try:
            if unit and (scopes := self._scopes(unit, address)):
                return variables_in(unit, unit.entry(scopes[0].offset), address, frame)
        except _PARSE_ERRORS as error:
            self._record_problem(error)
        return []

    def _locations(self, unit: CompilationUnit, address: int) -> Iterator[SourceLocation]:
        table = self._line_table(unit)
        row = table.row_at(address) if table else None
        file, line, column = row or (-1, 0, 0)
        scopes = self._scopes(unit, address)
        if row and table and not scopes:
            yield SourceLocation(Declaration(), table.file(file), line, column)
        for scope in reversed(scopes):
            yield SourceLocation(
                self._declaration(unit, scope), table.file(file) if table else "", line, column
            )
            file = scope.attributes.get(units.CALL_FILE, (0, -1))[1]
            line = scope.attributes.get(units.CALL_LINE, (0, 0))[1]
            column = scope.attributes.get(units.CALL_COLUMN, (0, 0))[1]

    def _line_table(self, unit: CompilationUnit) -> LineTable | None:
        if unit.offset not in self._line_tables:
            start = unit.root.get(units.STMT_LIST)
            self._line_tables[unit.offset] = (
                LineTable(unit, start[1], self._elf.is_code) if start else None
            )
        return self._line_tables[unit.offset]

    def _map(self, scopes: list[CodeScope]) -> RangeMap[CodeScope]:
        return RangeMap(
            (low, high, scope)
            for scope in scopes
            for low, high in scope.ranges
            if self._elf.is_code(low)
        )

    def _scopes(self, unit: CompilationUnit, address: int) -> list[CodeScope]:
        """The function at an address, and then the inlined calls there, outermost first."""
        if unit.offset not in self._functions:
            self._functions[unit.offset] = self._map(unit.functions())
        scopes = []
        scope = self._functions[unit.offset].get(address)
        while scope is not None:
            scopes.append(scope)
            if not scope.inlined:
                break
            if id(scope) not in self._inlined:
                self._inlined[id(scope)] = self._map(scope.inlined)
            scope = self._inlined[id(scope)].get(address)
        return scopes

    def _declaration(self, unit: CompilationUnit, scope: CodeScope) -> Declaration:
        """A function's name may be on its abstract instance or its declaration, in any unit."""
        if id(scope) in self._declarations:
            return self._declarations[id(scope)]
        name = linkage_name = file = ""
        line = 0
        entry = scope.attributes
        for _ in range(_MAX_REFERENCES):
            name = name or unit.string(entry.get(units.NAME))
            linkage_name = linkage_name or unit.string(
                entry.get(units.LINKAGE_NAME) or entry.get(units.MIPS_LINKAGE_NAME)
            )
            line = line or entry.get(units.DECL_LINE, (0, 0))[1]
            if not file and units.DECL_FILE in entry and (table := self._line_table(unit)):
                file = table.file(entry[units.DECL_FILE][1])
            form, target = entry.get(units.ABSTRACT_ORIGIN) or entry.get(
                units.SPECIFICATION, (0, 0)
            )
            if form in forms.UNIT_REFERENCES:
                target += unit.offset
            elif form == forms.REF_ADDR:
                unit = self._units[bisect_right(self._units, target, key=lambda u: u.offset) - 1]
            else:
                break
            entry = unit.entry_at(target)
        origin = self._declarations[id(scope)] = Declaration(name, linkage_name, file, line)
        return origin
