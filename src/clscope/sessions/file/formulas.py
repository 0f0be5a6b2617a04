"""Arithmetic over a configuration's defines and sizes, such as "N / TILE"."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from clscope.sessions.file.model import Number, SessionPlace, Size
from clscope.sessions.file.tables import nearest, number_in, shown

MAX_LENGTH = 400
_MAX_DEPTH = 16

Names = Mapping[str, Number | str]


def _divide(a: Number, b: Number) -> Number:
    """As in C, a quotient of integers is rounded towards zero. Python's `//` rounds down."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b if (a < 0) == (b < 0) else -(-a // b)
    return a / b


def _remainder(a: Number, b: Number) -> Number:
    return a - b * _divide(a, b) if isinstance(a, int) and isinstance(b, int) else a % b


_OPERATORS: dict[type, Callable[[Any, Any], Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: _remainder,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.RShift: operator.rshift,
}


def _parse(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.strip(), mode="eval").body if len(text) <= MAX_LENGTH else None
    except (SyntaxError, ValueError, MemoryError):
        return None


def evaluate(text: str, names: Names, place: SessionPlace, depth: int = 0) -> Number:
    """The value of a formula. Integers divide as in C."""
    hint = "a formula has numbers, defines, brackets and + - * / % << >>"
    refusal = place.error(f"found {shown(text)}, expected a number or a formula", hint)

    def value(node: ast.expr | None) -> Number:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name) if name not in names:
                raise place.error(f"`{name}` is not a define or a size", nearest(name, names))
            case ast.Name(name):
                found = names[name]
                if isinstance(found, str):
                    return evaluate(found, names, place, depth + 1)
                return found
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                result = _OPERATORS[type(sign)](value(left), value(right))
                if isinstance(result, int) and result.bit_length() > 128:
                    raise OverflowError("it is too large")
                return result
        raise refusal

    for literal in (text, text.rstrip("uUlLfF")):
        if (number := number_in(literal)) is not None:
            return number
    if depth > _MAX_DEPTH:
        raise place.error(f"{shown(text)} is defined by itself")
    try:
        return value(_parse(text))
    except (ArithmeticError, ValueError, TypeError) as error:
        raise place.error(f"cannot work out {shown(text)}: {error}") from None


def size(given: Size, names: Names, place: SessionPlace, low: int = 1) -> int:
    number = evaluate(given, names, place) if isinstance(given, str) else given
    if not low <= number < 1 << 63 or number != int(number):
        found = f"{shown(given)}, which is {number}" if isinstance(given, str) else number
        raise place.error(f"found {found}, expected a whole number from {low} up")
    return int(number)
