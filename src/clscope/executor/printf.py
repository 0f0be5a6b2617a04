"""Formats what a kernel gives to `printf`, as the OpenCL C specification describes.

A conversion that does not match its argument is undefined there. Here it shows the argument's
value in the way that was asked for, and one that cannot be shown at all is copied out as written.
"""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clscope.charsets import decode_bytewise, encode_bytewise

MAX_FIELD = 1 << 16
"""Greater widths and precisions are cut to this. C requires 4095."""

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|[0-9]*)(?:\.(?P<precision>\*|[0-9]*))?"
    r"(?:v(?P<lanes>16|[2348]))?(?P<length>hh|hl|h|ll|[lzjtL]|)(?P<letter>[diouxXfFeEgGaAcsp%])"
)
_TYPE = re.compile(r"(?:<(?P<lanes>[0-9]{1,2}) x )?(?P<element>\w+)")
_CODES = {
    "i1": "B",
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "i64": "q",
    "ptr": "Q",
    "half": "e",
    "float": "f",
    "double": "d",
}
_INTEGER_BITS = {"hh": 8, "h": 16, "hl": 32, "": 32}
_FRACTION_DIGITS = 13  # Hexadecimal ones, in a double.

FormatArgument = tuple[str, bytes]
"""An IR type and a value's bytes, or "string" and the text of a string constant."""


@dataclass(frozen=True)
class _Conversion:
    flags: str
    width: int
    precision: int | None
    bits: int
    letter: str

    def sign(self, is_negative: bool) -> str:
        return "-" if is_negative else next((flag for flag in "+ " if flag in self.flags), "")

    def pad(self, prefix: str, text: str, *, allow_zeros: bool = False) -> str:
        if "-" in self.flags:
            return (prefix + text).ljust(self.width)
        if "0" in self.flags and allow_zeros:
            return prefix + text.rjust(self.width - len(prefix), "0")
        return (prefix + text).rjust(self.width)


def render(format: bytes, arguments: Sequence[FormatArgument]) -> bytes:
    remaining = iter(arguments)
    text = _CONVERSION.sub(lambda match: _convert(match, remaining), _text(format))
    return encode_bytewise(text)


def _text(data: bytes) -> str:
    """One character for each byte, since widths and precisions count bytes."""
    return decode_bytewise(data.partition(b"\0")[0])


def _convert(match: re.Match[str], arguments: Iterator[FormatArgument]) -> str:
    if match["letter"] == "%":
        return "%"
    conversion = _read_conversion(match, arguments)
    argument = next(arguments, None)
    if argument is None:
        return match[0]
    if conversion.letter == "s":
        if argument[0] != "string":
            return conversion.pad("", "(null)") if _lanes(argument) == (0,) else match[0]
        return conversion.pad("", _text(argument[1])[: conversion.precision])
    lanes = _lanes(argument)[: int(match["lanes"] or 1)]
    if match["lanes"] and not match["length"] and lanes:
        conversion = replace(conversion, bits=8 * struct.calcsize(_layout(argument[0])[-1]))
    return ",".join(_show(conversion, lane) for lane in lanes) if lanes else match[0]


def _read_conversion(match: re.Match[str], arguments: Iterator[FormatArgument]) -> _Conversion:
    def number(text: str) -> int:
        if text != "*":
            return min(int(text.lstrip("0")[:9] or 0), MAX_FIELD)
        lanes = _lanes(next(arguments, ("", b"")))
        return max(-MAX_FIELD, min(_whole(lanes[0]), MAX_FIELD)) if lanes else 0

    width = number(match["width"])
    precision = -1 if match["precision"] is None else number(match["precision"])
    flags = match["flags"]
    if width < 0:  # As in C, a negative `*` width means left-justified.
        flags += "-"
    return _Conversion(
        flags=flags,
        width=abs(width),
        precision=precision if precision >= 0 else None,
        bits=_INTEGER_BITS.get(match["length"], 64),
        letter=match["letter"],
    )


def _layout(type_: str) -> str:
    """The `struct` format of an IR type, or nothing if it is no number or vector of them."""
    match = _TYPE.match(type_)
    if not match or match["element"] not in _CODES:
        return ""
    return f"<{match['lanes'] or 1}{_CODES[match['element']]}"


def _lanes(argument: FormatArgument) -> tuple[int | float, ...]:
    """The argument's numbers: one for a scalar, and none if it is not numeric or is cut short."""
    layout, data = _layout(argument[0]), argument[1]
    return struct.unpack_from(layout, data) if len(data) >= struct.calcsize(layout) else ()


def _whole(value: int | float) -> int:
    return int(value) if math.isfinite(value) else 0


def _show(conversion: _Conversion, value: int | float) -> str:
    if conversion.letter == "c":
        return conversion.pad("", chr(_whole(value) & 0xFF))
    if conversion.letter == "p":
        address = _whole(value) % 2**64
        return conversion.pad("", hex(address) if address else "(nil)")
    if conversion.letter in "diouxX":
        return _show_integer(conversion, _whole(value))
    text = _show_real(conversion, float(value))
    return text.upper() if conversion.letter.isupper() else text


def _show_integer(conversion: _Conversion, value: int) -> str:
    letter, precision = conversion.letter, conversion.precision
    value %= 2**conversion.bits
    prefix = ""
    if letter in "di":
        value -= (value >> (conversion.bits - 1)) << conversion.bits  # Sign-extends.
        prefix = conversion.sign(value < 0)
    digits = format(abs(value), letter if letter in "oxX" else "d") if value else ""
    digits = digits.rjust(1 if precision is None else precision, "0")
    if "#" in conversion.flags:
        if letter == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif letter in "xX" and value:
            prefix = "0" + letter
    return conversion.pad(prefix, digits, allow_zeros=precision is None)


def _show_real(conversion: _Conversion, value: float) -> str:
    letter, precision = conversion.letter.lower(), conversion.precision
    sign = conversion.sign(math.copysign(1, value) < 0)
    alternate = "#" if "#" in conversion.flags else ""
    if not math.isfinite(value):
        return conversion.pad(sign, "nan" if math.isnan(value) else "inf")
    if letter == "a":
        digits = _hexadecimal(abs(value), precision, keep_point=bool(alternate))
        return conversion.pad(sign + "0x", digits, allow_zeros=True)
    digits = format(abs(value), f"{alternate}.{6 if precision is None else precision}{letter}")
    return conversion.pad(sign, digits, allow_zeros=True)


def _hexadecimal(value: float, precision: int | None, *, keep_point: bool) -> str:
    """What `%a` shows after its "0x"."""
    significand, _, exponent = value.hex().removeprefix("0x").partition("p")
    whole, _, fraction = significand.partition(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision >= _FRACTION_DIGITS:
        fraction = fraction.ljust(precision, "0")
    else:
        exact = int(whole + fraction.ljust(_FRACTION_DIGITS, "0"), 16)
        rounded = f"{round(exact / 16 ** (_FRACTION_DIGITS - precision)):0{precision + 1}x}"
        whole, fraction = rounded[0], rounded[1:]
    point = "." if fraction or keep_point else ""
    return f"{whole}{point}{fraction}p{exponent}"
