"""Finds and shows the values that `print` names."""

from __future__ import annotations

import re
import struct
from pathlib import Path

import gdb

from clscope.tools.debugger.extension import frames

from .memory import MemoryView, variables_of

_SELECTOR = re.compile(r"\[(-?\d{1,18})\]|(\.|->)(\w+)")
PATH = re.compile(rf"([A-Za-z_]\w*)((?:{_SELECTOR.pattern})*)")
"""All that Oclgrind's `print` understands: a name, with constant indices and members."""
_REALS = {2: "<e", 4: "<f", 8: "<d"}
_RECORDS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)


class NotAnOclgrindCommand(Exception):
    """The command should go to gdb. Any message is Oclgrind's, to show if gdb refuses it too."""


class _NoValue(Exception):
    """Its text is shown in place of the value."""


def _is_vector(type: gdb.Type) -> bool:
    return type.code == gdb.TYPE_CODE_ARRAY and "vector_size" in str(type).rpartition("]")[2]


def _bytes_of(value: gdb.Value) -> bytes:
    assert value.address is not None
    return bytes(gdb.selected_inferior().read_memory(value.address, value.type.sizeof))


class Capitals:
    """Once Oclgrind has printed raw bytes, all its later hex digits and exponents are capitals.

    That state is kept as a marker file, so that the device's process sees it too.
    """

    def __init__(self, marker: Path) -> None:
        self._marker = marker

    def switch_on(self) -> None:
        self._marker.touch()

    def apply(self, digits: str) -> str:
        return digits.upper() if self._marker.exists() else digits


class Evaluator:
    """Evaluates in `item_frames`. `line` is the line shown for the innermost of them, or 0."""

    def __init__(
        self, memory: MemoryView, capitals: Capitals, item_frames: list[gdb.Frame], line: int
    ) -> None:
        self._memory = memory
        self._capitals = capitals
        self._item_frames = item_frames
        self._line = line

    def describe(self, path: str) -> str:
        parts = PATH.fullmatch(path)
        assert parts
        try:
            value = self._variable(parts[1])
            for index, operator, member in _SELECTOR.findall(parts[2]):
                if index:
                    value = self._element(value, int(index))
                else:
                    value = self._member(
                        self._element(value, 0) if operator == "->" else value, member
                    )
            return self.show(value)
        except _NoValue as reason:
            return str(reason)
        except gdb.MemoryError:
            return "invalid memory address"

    def call(self, frame: gdb.Frame) -> str:
        parameters = (symbol for symbol in frames.function_block(frame) if symbol.is_argument)
        listed = ", ".join(f"{each.name}={self.show(each.value(frame))}" for each in parameters)
        return f"{frame.name()}({listed})"

    def show(self, value: gdb.Value) -> str:
        type = value.type.strip_typedefs()
        if value.is_optimized_out:
            return "not found"
        if type.code == gdb.TYPE_CODE_PTR:
            return "0x" + self._capitals.apply(f"{self._memory.shown(int(value)):x}")
        if type.code == gdb.TYPE_CODE_ARRAY:
            elements = ",".join(self.show(value[at]) for at in range(type.range()[1] + 1))
            return f"({elements})" if _is_vector(type) else f"{{{elements}}}"
        if type.code in _RECORDS:
            self._capitals.switch_on()
            return "(raw) 0x" + _bytes_of(value).hex().upper()
        if type.code == gdb.TYPE_CODE_FLT:
            data = _bytes_of(value)
            (real,) = struct.unpack(_REALS[type.sizeof], data)
            sign = "-" if real != real and data[-1] & 0x80 else ""
            return self._capitals.apply(f"{sign}{real:g}")
        # Every integer is shown as signed.
        half = 1 << 8 * type.sizeof - 1
        return str((int(value) + half) % (2 * half) - half)

    def _variable(self, name: str) -> gdb.Value:
        """Oclgrind knows every variable that the work-item has declared, in scope or not."""
        selected = gdb.selected_frame().level()
        for frame in self._item_frames:
            if frame.level() < selected:  # gdb's `up` has passed it.
                continue
            is_shown = frame == self._item_frames[0] and self._line
            line = self._line if is_shown else frame.find_sal().line
            symbol = gdb.lookup_symbol(name, frame.block())[0]
            if symbol and symbol.needs_frame:
                outermost = frames.function_block(frame)
                is_ahead = symbol.line > line and any(s.name == name for s in outermost)
                if not is_ahead:
                    return symbol.value(frame)
            earlier = [s for s in variables_of(frame) if s.name == name and s.line <= line]
            if earlier:
                return earlier[-1].value(frame)
            is_static = symbol and symbol.is_variable and not symbol.needs_frame
            if symbol and is_static and symbol.symtab.objfile == frame.find_sal().symtab.objfile:
                return symbol.value()
        raise _NoValue("not found")

    def _element(self, value: gdb.Value, index: int) -> gdb.Value:
        type = value.type.strip_typedefs()
        if type.code == gdb.TYPE_CODE_ARRAY:
            if not 0 <= index <= type.range()[1]:
                raise _NoValue("invalid memory address")
            return value[index]
        if type.code != gdb.TYPE_CODE_PTR:
            raise _NoValue("not a pointer type")
        size = type.target().sizeof
        is_void = type.target().strip_typedefs().code == gdb.TYPE_CODE_VOID
        if is_void or not self._memory.holds(int(value) + index * size, size):
            raise _NoValue("invalid memory address")
        return value[index]

    def _member(self, value: gdb.Value, name: str) -> gdb.Value:
        type = value.type.strip_typedefs()
        if _is_vector(type):
            raise NotAnOclgrindCommand  # Oclgrind crashes on components, which gdb can show.
        if type.code not in _RECORDS:
            raise _NoValue("not a composite type")
        try:
            return value[name]
        except gdb.error:
            raise _NoValue(f"no member named '{name}' found") from None
