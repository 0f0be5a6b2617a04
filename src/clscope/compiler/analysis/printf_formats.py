"""Compares the format of a call of `printf` with its arguments, by the rules of OpenCL C."""

import re
from collections.abc import Iterator, Sequence

from clscope.charsets import decode_bytewise
from clscope.compiler.analysis.pointers import Pointers, constant_offset
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Argument, Global, Instruction, Value
from clscope.compiler.ir.strings import unescape
from clscope.compiler.tables import PrintfMismatch
from clscope.compiler.unit import NULL, WILD, Unit

_CONVERSION = re.compile(
    r"%[-+ #0]*(?P<sizes>(?:\*|[0-9]*)(?:\.(?:\*|[0-9]*))?)"
    r"(?:v(?P<lanes>[0-9]*))?(?P<length>hh|hl|h|ll|[lzjtL]|)(?P<letter>.?)",
    re.DOTALL,
)
_INTEGER_LETTERS, _REAL_LETTERS = frozenset("diouxX"), frozenset("fFeEgGaA")
_LETTERS = _INTEGER_LETTERS | _REAL_LETTERS | frozenset("csp")
_LENGTHS = {8: "hh", 16: "h", 32: "hl", 64: "l"}
"""The length modifier for a vector's elements, by their bits."""
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_WIDTHS = ("2", "3", "4", "8", "16")


def mismatches(
    unit: Unit, pointers: Pointers, call: Instruction
) -> Iterator[tuple[Value, PrintfMismatch]]:
    """Each object that the format may be, if something is wrong with it, and the first mistake."""
    format, *arguments = call.operands
    base, start = constant_offset(format)
    roots = pointers.targets(format)
    if WILD in roots:  # It was loaded from memory, and could be any string.
        return
    for root in (each for each in unit.objects if each in roots):
        if isinstance(root, Argument):
            message = "the format of printf is no string literal"
            yield root, PrintfMismatch("format", message, "write the format in the call itself")
        elif isinstance(root, Global) and (value := root.initializer) and value.name[:2] == 'c"':
            if isinstance(base, Instruction) and base.op == "getelementptr":
                continue
            text = decode_bytewise(unescape(value.name)[start:].partition(b"\0")[0])
            if found := _first_mismatch(text, arguments, pointers):
                yield root, found


def _first_mismatch(
    format: str, arguments: Sequence[Value], pointers: Pointers
) -> PrintfMismatch | None:
    remaining = iter(enumerate(arguments, 2))
    for match in _CONVERSION.finditer(format):
        if match[0] == "%%":
            continue
        text = f"`{match[0].encode('unicode_escape').decode()}`"
        if advice := _why_invalid(match):
            return PrintfMismatch("invalid", f"{text} is no conversion of OpenCL's printf", advice)
        for is_size in (*[True] * match["sizes"].count("*"), False):
            position, argument = next(remaining, (0, None))
            if argument is None:
                message = f"printf has no argument for {text}"
                return PrintfMismatch("missing", message, "pass one for each conversion")
            given = f"argument {position} of printf is {_described(argument.type)}"
            if is_size and argument.type is not types.I32:
                message = f"{given}, but the `*` in {text} takes an int"
                return PrintfMismatch("type", message, "cast it to int")
            if not is_size and not _fits(match, argument.type):
                message = f"{given}, which does not match {text}"
                return PrintfMismatch("type", message, _advice(match["letter"], argument.type))
            if not is_size and match["letter"] == "s" and not _may_be_literal(argument, pointers):
                message = f"argument {position} of printf is no string literal, which {text} needs"
                return PrintfMismatch("string", message, "print its characters with `%c`")
    return None


def _why_invalid(match: re.Match[str]) -> str:
    lanes, length, letter = match["lanes"], match["length"], match["letter"]
    if letter not in _LETTERS:
        return "write `%%` for a percent sign"
    if length not in ("", *_LENGTHS.values()):
        return f"OpenCL has no length `{length}`: use `l` for a long or a size_t"
    if letter in "csp":
        return f"`%{letter}` takes no length and no vector" if length or lanes is not None else ""
    if lanes is None:
        return "the length `hl` is only for vectors, as in `%v4hlf`" if length == "hl" else ""
    if lanes not in _WIDTHS:
        return "a vector has 2, 3, 4, 8 or 16 lanes"
    return "" if length else "a vector needs its elements' length, `hh`, `h`, `hl` or `l`: `%v4hlf`"


def _fits(match: re.Match[str], type: types.Type) -> bool:
    letter, length = match["letter"], match["length"]
    if letter in "sp":
        return isinstance(type, types.PointerType)
    wanted = types.FloatType if letter in _REAL_LETTERS else types.IntegerType
    if not isinstance(type.scalar, wanted) or type.lanes != int(match["lanes"] or 1):
        return False
    if match["lanes"]:
        return _LENGTHS.get(type.bits) == length
    return letter in _REAL_LETTERS or (type.bits == 64) == (length == "l")


def _may_be_literal(pointer: Value, pointers: Pointers) -> bool:
    is_constant = types.space_of(pointer.type) == types.CONSTANT
    return is_constant and any(
        not isinstance(root, Argument) and root is not NULL for root in pointers.targets(pointer)
    )


def _described(type: types.Type) -> str:
    if isinstance(type, types.PointerType):
        return "a pointer"
    if isinstance(type, types.FloatType):
        return "a real number"  # It has been promoted, so its type is no longer known.
    if isinstance(type, types.IntegerType):
        return "a 64-bit integer" if type.bits == 64 else "an integer of 32 bits or fewer"
    if not isinstance(type, types.VectorType):
        return "no number"
    element = _INTEGERS[type.bits] if isinstance(type.scalar, types.IntegerType) else type.scalar
    return f"a vector of {type.lanes} {element}s"


def _advice(letter: str, type: types.Type) -> str:
    if isinstance(type, types.PointerType):
        return "use `%p`, or pass what it points to"
    if isinstance(type.scalar, types.FloatType):
        letter = letter if letter in _REAL_LETTERS else "f"
    elif isinstance(type.scalar, types.IntegerType):
        letter = letter if letter in _INTEGER_LETTERS else "d"
    else:
        return "pass a number, a vector or a pointer"
    if isinstance(type, types.VectorType):
        return f"use `%v{type.lanes}{_LENGTHS[type.bits]}{letter}`"
    return f"use `%l{letter}`" if type is types.I64 else f"use `%{letter}`"
