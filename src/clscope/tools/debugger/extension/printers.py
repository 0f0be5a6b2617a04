"""Prints vectors of `char` and `uchar` as numbers, where gdb would print a string."""

from __future__ import annotations

import gdb


class _Bytes:
    def __init__(self, value: gdb.Value, lanes: int) -> None:
        self._value = value
        self._lanes = lanes

    def to_string(self) -> str:
        return "{" + ", ".join(str(int(self._value[at])) for at in range(self._lanes)) + "}"


def printer_for(value: gdb.Value) -> _Bytes | None:
    type = value.type.strip_typedefs()
    if (
        type.code == gdb.TYPE_CODE_ARRAY
        and type.target().sizeof == 1
        and "vector_size" in str(type)
    ):
        return _Bytes(value, type.range()[1] + 1)
    return None
