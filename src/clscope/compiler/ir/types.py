"""LLVM types, with the sizes that they have on both spir64 and x86-64.

Types are interned, so `is` compares them. Each has two spellings: `text` as clang wrote it, and
`flat`, in which address spaces are gone and opaque handles are plain pointers.
"""

from collections.abc import Sequence
from functools import cache

PRIVATE, GLOBAL, CONSTANT, LOCAL, GENERIC = range(5)
SPACE_NAMES = ("private", "global", "constant", "local", "generic")

MAX_NESTING = 100
"""The most levels of structs, unions and arrays in one type. Passes recurse over types, so there
must be a limit. C99 promises 63."""


class Type:
    def __init__(self, text: str, size: int = 0, align: int = 1, flat: str = "") -> None:
        self.text = text
        self.flat = flat or text
        self.size = size
        """LLVM's alloc size: the distance between two elements of this type in an array."""
        self.align = align
        self.stored = size
        """LLVM's store size: the bytes that a load or store touches."""
        self.scalar: Type = self
        self.lanes = 1
        self.bits = 8 * size
        """The width of one lane."""
        self.nesting = 0
        """The levels of structs and arrays in it."""

    def __repr__(self) -> str:
        return self.text


class IntegerType(Type):
    def __init__(self, bits: int) -> None:
        size = _power_of_two((bits + 7) // 8)
        super().__init__(f"i{bits}", size, min(size, 16))
        self.bits = bits
        self.stored = (bits + 7) // 8


class FloatType(Type):
    pass


class PointerType(Type):
    """A pointer, or an image, which is treated as a pointer to its pixels."""

    def __init__(self, text: str, space: int) -> None:
        super().__init__(text, 8, 8, "ptr")
        self.space = space


class VectorType(Type):
    def __init__(self, element: Type, lanes: int) -> None:
        stored = (element.bits * lanes + 7) // 8
        size = _power_of_two(stored)
        super().__init__(f"<{lanes} x {element.text}>", size, size, f"<{lanes} x {element.flat}>")
        self.scalar, self.lanes, self.bits, self.stored = element, lanes, element.bits, stored


class ArrayType(Type):
    def __init__(self, element: Type, count: int) -> None:
        text, flat = f"[{count} x {element.text}]", f"[{count} x {element.flat}]"
        super().__init__(text, element.size * count, element.align, flat)
        self.element = element
        self.count = count
        self.nesting = 1 + element.nesting


class StructType(Type):
    def __init__(self, fields: Sequence[Type], packed: bool = False, name: str = "") -> None:
        self.fields = tuple(fields)
        self.packed = packed
        self.name = name
        self.offsets: list[int] = []
        end, align = 0, 1
        for field in fields:
            if not packed:
                end, align = round_up(end, field.align), max(align, field.align)
            self.offsets.append(end)
            end += field.size
        self.body = self.enclose([field.text for field in fields])
        flat = self.enclose([field.flat for field in fields])
        super().__init__(name or self.body, round_up(end, align), align, flat)
        self.nesting = 1 + max((field.nesting for field in fields), default=0)

    def enclose(self, parts: Sequence[str]) -> str:
        inner = f"{{ {', '.join(parts)} }}" if parts else "{}"
        return f"<{inner}>" if self.packed else inner


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _power_of_two(value: int) -> int:
    return 1 << max(value - 1, 0).bit_length()


@cache
def integer(bits: int) -> IntegerType:
    return IntegerType(bits)


@cache
def pointer(space: int) -> PointerType:
    return PointerType(f"ptr addrspace({space})" if space else "ptr", space)


@cache
def handle(text: str) -> Type:
    """A `target("spirv.…")` type: an image, a sampler or an event."""
    return PointerType(text, GLOBAL) if "spirv.Image" in text else Type(text, 8, 8, "ptr")


@cache
def vector(element: Type, lanes: int) -> VectorType:
    return VectorType(element, lanes)


@cache
def array(element: Type, count: int) -> ArrayType:
    return ArrayType(element, count)


@cache
def structure(fields: tuple[Type, ...], packed: bool = False) -> StructType:
    return StructType(fields, packed)


def shaped_like(model: Type, element: Type) -> Type:
    """`element`, or a vector of it with as many lanes as `model`."""
    return vector(element, model.lanes) if isinstance(model, VectorType) else element


def space_of(type: Type) -> int:
    assert isinstance(type, PointerType), f"{type} is no pointer"
    return type.space


def of_c_type(name: str) -> Type:
    """The LLVM type for a C type in the prototypes of `native.functions`, such as `u32`."""
    if name.endswith("*"):
        return PTR
    return VOID if name == "void" else integer(int(name[1:]))


VOID = Type("void")
I1, I8, I32, I64 = integer(1), integer(8), integer(32), integer(64)
HALF, FLOAT, DOUBLE = FloatType("half", 2, 2), FloatType("float", 4, 4), FloatType("double", 8, 8)
PTR = pointer(PRIVATE)
