"""Symbols of overloaded functions: the part of the Itanium C++ ABI that clang uses for SPIR.

A type that is not a plain scalar is spelled once. Later uses refer back to it as `S_`, `S0_`,
`S1_` and so on, in the order in which the spellings ended. What a pointer points at counts as a
type of its own with its qualifiers, even if the only one is `__private`, which is not spelled.
"""

import re
import string
from functools import cache

from clscope.compiler.builtins.types import (
    BITS,
    Atomic,
    BuiltinType,
    Named,
    NumberType,
    Overload,
    Pointer,
)

_CODES = {
    "char": "c",
    "uchar": "h",
    "short": "s",
    "ushort": "t",
    "int": "i",
    "uint": "j",
    "long": "l",
    "ulong": "m",
    "half": "Dh",
    "float": "f",
    "double": "d",
    "void": "v",
    "bool": "b",
}
_NAMES = {code: name for name, code in _CODES.items()}
_SPACES = ("private", "global", "constant", "local", "generic")
_DIGITS = string.digits + string.ascii_uppercase
_MAX_SYMBOL_LENGTH = 400  # Far above any builtin's. It bounds the reader's recursion.


@cache
def demangle(symbol: str) -> Overload | None:
    """The name and parameter types, or None if no builtin could have such a symbol."""
    if len(symbol) > _MAX_SYMBOL_LENGTH:
        return None
    try:
        return _Reader(symbol).overload()
    except ValueError:
        return None


def mangle(overload: Overload) -> str:
    seen: list[object] = []
    parameters = "".join(_spell(type_, seen) for type_ in overload.parameters)
    return f"_Z{len(overload.name)}{overload.name}{parameters or 'v'}"


class _Reader:
    def __init__(self, symbol: str) -> None:
        self._rest = symbol
        self._seen: list[BuiltinType] = []

    def overload(self) -> Overload:
        if not self._take("_Z"):
            raise ValueError("not mangled")
        name = self._identifier()
        if self._rest == "v":
            return Overload(name, ())
        parameters = [self._type()]
        while self._rest:
            parameters.append(self._type())
        return Overload(name, tuple(parameters))

    def _take(self, pattern: str) -> re.Match[str] | None:
        match = re.match(pattern, self._rest)
        if match:
            self._rest = self._rest[match.end() :]
        return match

    def _identifier(self) -> str:
        match = self._take("[1-9][0-9]*")
        if not match or int(match[0]) > len(self._rest):
            raise ValueError("no identifier")
        length = int(match[0])
        name, self._rest = self._rest[:length], self._rest[length:]
        return name

    def _type(self) -> BuiltinType:
        if match := self._take("Dh|[chstijlmfdvb]"):
            name = _NAMES[match[0]]
            return NumberType(name) if name in BITS else Named(name)
        if match := self._take("S([0-9A-Z]*)_"):
            index = int(match[1], 36) + 1 if match[1] else 0
            if index >= len(self._seen):
                raise ValueError("no such substitution")
            return self._seen[index]
        type_ = self._compound()
        self._seen.append(type_)
        return type_

    def _compound(self) -> BuiltinType:
        if match := self._take("Dv([0-9]+)_(Dh|[chstijlmfd])"):
            return NumberType(_NAMES[match[2]], int(match[1]))
        if self._take("U7_Atomic"):
            return Atomic(self._type())
        if self._take("P"):
            pointee = self._type()
            if isinstance(pointee, _Qualified):
                return Pointer(pointee.pointee, pointee.space, pointee.const, pointee.volatile)
            self._seen.append(_Qualified(pointee))
            return Pointer(pointee)
        if match := self._take("(?=U3AS[0-4]|[VK])(?:U3AS([0-4]))?(V)?(K)?"):
            space = _SPACES[int(match[1] or 0)]
            return _Qualified(self._type(), space, const=bool(match[3]), volatile=bool(match[2]))
        return Named(self._identifier())


class _Qualified(Pointer):
    """What a pointer points at, with the qualifiers: not the pointer itself."""


def _spell(type_: BuiltinType, seen: list[object]) -> str:
    if str(type_) in _CODES:
        return _CODES[str(type_)]
    if type_ in seen:
        index = seen.index(type_)
        return f"S{_DIGITS[index - 1] if index else ''}_"
    match type_:
        case NumberType(element, width):
            text = f"Dv{width}_{_CODES[element]}"
        case Named(name):
            text = f"{len(name)}{name}"
        case Atomic(value):
            text = "U7_Atomic" + _spell(value, seen)
        case _Qualified(pointee, space, const, volatile):
            text = f"U3AS{_SPACES.index(space)}" if space != "private" else ""
            if volatile:
                text += "V"
            if const:
                text += "K"
            text += _spell(pointee, seen)
        case Pointer(pointee, space, const, volatile):
            text = "P" + _spell(_Qualified(pointee, space, const, volatile), seen)
    seen.append(type_)
    return text
