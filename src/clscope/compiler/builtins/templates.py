"""The notation in which builtins are written: OpenCL C for a whole family of overloads at once.

A template is instantiated for one *gentype*, a scalar or vector type. In its text:

    $T, $S             the gentype, and its element
    $I, $U, $R         the signed, unsigned and real types with the same size and lanes
    $N, $L, $UL        int, long and ulong with as many lanes
    $H, $F, $D         half, float and double with as many lanes
    $B                 the type of a comparison of two $T
    $WIDTH, $BITS      the number of lanes, and the bits in each
    $MIN, $MAX         the limits of an integer type
    $FRACTION, $BIAS   the stored fraction bits and the exponent bias of a real type
    $SPACE             the address space of the pointer parameter
    $cast(x, type)     converts each lane, as a C cast does
    $as(x, type)       keeps the bits
    @name<types>(...)  calls another template; the last type repeats, and the default is $T

Names that start with an underscore are helpers of our own. Remember that C promotes scalar chars
and shorts but not vectors, and that a scalar beside a vector must not outrank its element.
"""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from clscope.compiler.builtins.types import (
    FRACTION_BITS,
    INTEGERS,
    REALS,
    SIGNED,
    UNSIGNED,
    WIDTHS,
    BuiltinType,
    NumberType,
    Overload,
    Pointer,
    exponent_bias,
    integer_range,
)

UNARY = "$T ($T x)"
BINARY = "$T ($T x, $T y)"
TERNARY = "$T ($T x, $T y, $T z)"
WITH_INT = "$T ($T x, $N n)"

HALF = ("half",)
FLOAT = ("float",)
DOUBLE = ("double",)
FULL = FLOAT + DOUBLE
SCALAR = (1,)


@dataclass(frozen=True)
class Definition:
    """One overload in OpenCL C, but for its calls to other templates."""

    result: str
    parameters: str
    body: str
    gentype: NumberType
    attribute: str
    """What the optimiser is told about inlining it, if anything."""


@dataclass(frozen=True)
class Template:
    """A family of overloads: one for each gentype made of one of `elements` and of `widths`."""

    name: str
    signature: str
    """As in "$T ($T x, $N *exponent)". A pointer stands for every address space it may be in."""
    elements: tuple[str, ...]
    body: str | Callable[[NumberType], str]
    """Statements, or one expression with no semicolon; or a function of the gentype to give it."""
    widths: tuple[int, ...] = WIDTHS
    by_lane: bool = False
    """The body is for scalars only. Vectors call it for each lane."""
    lanewise: bool = True
    """Each lane of the result depends only on the same lane of the vector arguments."""
    inline: bool = True
    """False leaves the choice to the optimiser."""
    is_slow_path: bool = False
    """It is pure, `by_lane`, and for rare arguments: see `with_slow_path`."""

    @property
    def result(self) -> str:
        return self.signature.partition(" (")[0]

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """The type and the name of each."""
        declarations = self.signature.partition(" (")[2].removesuffix(")").split(", ")
        split = (text.replace("*", "* ").rpartition(" ") for text in declarations)
        return [(type_, name) for type_, _, name in split]

    def define(self, overload: Overload) -> Definition | None:
        """The definition of an overload, if it is of this family."""
        gentype = next((t for t in self._gentypes(overload) if self._matches(overload, t)), None)
        if gentype is None:
            return None
        pairs = zip(overload.parameters, self.parameters, strict=True)
        parameters = ", ".join(f"{type_} {name}" for type_, (_, name) in pairs)
        spaces = [f"__{type_.space}" for type_ in overload.parameters if isinstance(type_, Pointer)]
        body = expand(self._statements(gentype), gentype, SPACE="".join(spaces))
        attribute = "always_inline" if self.inline else ""
        if self.is_slow_path and gentype.width == 1:
            attribute = "cold"
        return Definition(expand(self.result, gentype), parameters, body, gentype, attribute)

    def _gentypes(self, overload: Overload) -> Iterator[NumberType]:
        """A gentype is the type of a parameter, unless the family has only one."""
        for type_ in overload.parameters:
            if isinstance(type_, NumberType) and (
                type_.element in self.elements and type_.width in self.widths
            ):
                yield type_
        yield NumberType(self.elements[0], self.widths[0])

    def _matches(self, overload: Overload, gentype: NumberType) -> bool:
        expected = [expand(type_, gentype) for type_, _ in self.parameters]
        return expected == [_in_any_space(type_) for type_ in overload.parameters]

    def _statements(self, gentype: NumberType) -> str:
        if self.by_lane and gentype.width > 1:
            types = ", ".join(expand(t, NumberType(gentype.element)) for t, _ in self.parameters)
            lanes = zip(*(gentype.lanes(name) for _, name in self.parameters), strict=True)
            calls = ", ".join(f"@{self.name}<{types}>({', '.join(lane)})" for lane in lanes)
            return f"return ({self.result})({calls});"
        text = self.body if isinstance(self.body, str) else self.body(gentype)
        return text if ";" in text else f"return {text};"


def _in_any_space(type_: BuiltinType) -> str:
    """The type as a template's signature spells it, where a pointer has no address space."""
    if not isinstance(type_, Pointer):
        return str(type_)
    is_const = type_.const or type_.space == "constant"
    return f"const {type_.pointee} *" if is_const else f"{type_.pointee} *"


def expand(text: str, gentype: NumberType, **more: str) -> str:
    return string.Template(text).substitute(_placeholders(gentype), **more)


@cache
def _placeholders(gentype: NumberType) -> dict[str, object]:
    is_scalar = gentype.width == 1
    elements = {"N": "int", "L": "long", "UL": "ulong", "H": "half", "F": "float", "D": "double"}
    values: dict[str, object] = {key: gentype.of(element) for key, element in elements.items()}
    values |= {
        "T": gentype,
        "S": gentype.element,
        "I": gentype.among(SIGNED),
        "U": gentype.among(UNSIGNED),
        "B": "int" if is_scalar else gentype.among(SIGNED),
        "WIDTH": gentype.width,
        "BITS": gentype.bits,
        "cast": "SCALAR_CAST" if is_scalar else "__builtin_convertvector",
        "as": "__builtin_astype",
    }
    if gentype.bits > 8:
        values["R"] = gentype.among(REALS)
    if gentype.element in INTEGERS:
        least, greatest = integer_range(gentype.element)
        values |= {"MIN": constant(least, gentype), "MAX": constant(greatest, gentype)}
    else:
        values["FRACTION"] = FRACTION_BITS[gentype.element]
        values["BIAS"] = exponent_bias(gentype.element)
    return values


def constant(value: int, type_: NumberType) -> str:
    """An integer in every lane of an integer type."""
    return f"(({type_})({type_.element}){value % 2**64:#x}UL)"


def through_float(name: str, signature: str = UNARY) -> Template:
    """The half overloads of a function, worked out in float."""
    template = Template(name, signature, HALF, "")
    types = ", ".join(type_.replace("$T", "$F") for type_, _ in template.parameters)
    arguments = ", ".join(
        f"$cast({name}, $F)" if type_ == "$T" else name for type_, name in template.parameters
    )
    return replace(template, body=f"$cast(@{name}<{types}>({arguments}), {template.result})")


def with_slow_path(call: str, is_hard: str, value: str) -> str:
    """Statements that return `value`, or the result of `call` in the lanes where `is_hard` holds.

    The callee may have loops, tables and calls, and a loop around its caller is still vectorised:
    see `targets.cpu.masked_variants`.
    """
    return f"""
        $T result = {value};
        $B is_hard = {is_hard};
        if (__builtin_expect(@_any_true<$B>(is_hard), 0)) result = is_hard ? {call} : result;
        return result;
        """


def with_scalars(template: Template, *scalars: str) -> list[Template]:
    """The template, and its overloads in which the named parameters are scalars for every lane."""
    narrow = {"$T": "$S", "$N": "int"}
    parameters = template.parameters
    declared = ", ".join(f"{narrow[t] if name in scalars else t} {name}" for t, name in parameters)
    types = ", ".join(type_ for type_, _ in parameters)
    arguments = ", ".join(f"({type_})({name})" for type_, name in parameters)
    broadcast = Template(
        template.name,
        f"{template.result} ({declared})",
        template.elements,
        f"@{template.name}<{types}>({arguments})",
        widths=WIDTHS[1:],
    )
    return [template, broadcast]
