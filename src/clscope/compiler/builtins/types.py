"""The types of builtins' parameters."""

import re
from dataclasses import dataclass

SIGNED = ("char", "short", "int", "long")
UNSIGNED = ("uchar", "ushort", "uint", "ulong")
INTEGERS = SIGNED + UNSIGNED
REALS = ("half", "float", "double")
NUMBERS = INTEGERS + REALS
WIDTHS = (1, 2, 3, 4, 8, 16)

BITS = {
    **dict(zip(SIGNED, (8, 16, 32, 64), strict=True)),
    **dict(zip(UNSIGNED, (8, 16, 32, 64), strict=True)),
    **dict(zip(REALS, (16, 32, 64), strict=True)),
}
FRACTION_BITS = {"half": 10, "float": 23, "double": 52}


@dataclass(frozen=True)
class NumberType:
    """A scalar or a vector."""

    element: str
    width: int = 1

    def __str__(self) -> str:
        return self.element if self.width == 1 else f"{self.element}{self.width}"

    @property
    def bits(self) -> int:
        """The size of one lane."""
        return BITS[self.element]

    def of(self, element: str) -> "NumberType":
        """The type with as many lanes of another element."""
        return NumberType(element, self.width)

    def among(self, elements: tuple[str, ...]) -> "NumberType":
        """The type with as many lanes of the same size, of one of `elements`."""
        return self.of(next(element for element in elements if BITS[element] == self.bits))

    def lanes(self, variable: str) -> list[str]:
        """An expression for each lane of a variable of this type."""
        if self.width == 1:
            return [variable]
        return [f"{variable}.s{lane:x}" for lane in range(self.width)]


@dataclass(frozen=True)
class Named:
    """Any other type, by its mangled name: "void", "ocl_image2d_ro", "memory_order"."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Atomic:
    value: "BuiltinType"

    def __str__(self) -> str:
        return f"atomic_{self.value}"


@dataclass(frozen=True)
class Pointer:
    pointee: "BuiltinType"
    space: str = "private"
    """"private", "global", "constant", "local" or "generic"."""
    const: bool = False
    volatile: bool = False

    def __str__(self) -> str:
        const = "const " if self.const else ""
        volatile = "volatile " if self.volatile else ""
        return f"{const}{volatile}__{self.space} {self.pointee} *"


BuiltinType = NumberType | Named | Atomic | Pointer


@dataclass(frozen=True)
class Overload:
    name: str
    parameters: tuple[BuiltinType, ...]

    @property
    def is_pure(self) -> bool:
        """Whether it has no pointer or image parameter, and so touches no memory."""
        return not any(isinstance(type_, Pointer) or is_image(type_) for type_ in self.parameters)


def is_image(type_: BuiltinType) -> bool:
    return isinstance(type_, Named) and type_.name.startswith("ocl_image")


def parse_type(text: str) -> NumberType | Named:
    """The type, other than a pointer or an atomic, that prints as `text`."""
    match = re.fullmatch(r"([a-z]+)(\d*)", text)
    if match and match[1] in BITS:
        return NumberType(match[1], int(match[2] or 1))
    return Named(text)


def integer_range(element: str) -> tuple[int, int]:
    """The least and the greatest value."""
    bits = BITS[element]
    return (0, 2**bits - 1) if element in UNSIGNED else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def exponent_bias(element: str) -> int:
    """The bias of a real type's exponent, which is also its greatest finite exponent."""
    return (1 << (BITS[element] - FRACTION_BITS[element] - 2)) - 1
