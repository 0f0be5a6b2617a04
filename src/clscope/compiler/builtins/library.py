"""Finds the template for a symbol, and writes the source that defines a set of symbols."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from clscope.compiler.builtins import (
    common,
    conversions,
    exponentials,
    geometric,
    half_storage,
    images,
    integer,
    logarithms,
    math,
    pixels,
    polynomials,
    powers,
    relational,
    relaxed,
    sampling,
    shuffles,
    trigonometric,
)
from clscope.compiler.builtins.mangling import demangle, mangle
from clscope.compiler.builtins.templates import Definition, Template
from clscope.compiler.builtins.types import NumberType, Overload, parse_type
from clscope.errors import ClscopeError

_CHAPTERS = (
    math,
    exponentials,
    logarithms,
    powers,
    trigonometric,
    polynomials,
    relaxed,
    integer,
    common,
    geometric,
    relational,
    conversions,
    shuffles,
    half_storage,
    images,
    sampling,
    pixels,
)
_PRELUDE = """\
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SCALAR_CAST(x, type) ((type)(x))
"""
_CALL = re.compile(r"@(\w+)(?:<([^>]*)>)?")


def provides(symbol: str) -> bool:
    """Whether `source_for` can define a mangled symbol."""
    overload = demangle(symbol)
    return overload is not None and _define(overload) is not None


def is_lanewise(name: str) -> bool:
    """Whether each lane of a builtin's result depends only on that lane of its vector arguments."""
    templates = _templates().get(name, [])
    return bool(templates) and all(template.lanewise for template in templates)


def source_for(symbols: Iterable[str]) -> str:
    """OpenCL C that defines these mangled symbols, and otherwise only static functions.

    A pure builtin is self-contained but for libm. One with a pointer or image parameter is about
    to be instrumented, so it leaves the arithmetic to pure ones, which it only declares.
    """
    exported: dict[Overload, str] = {}
    for symbol in sorted(set(symbols)):
        overload = demangle(symbol)
        if overload is None or _define(overload) is None:
            raise ClscopeError(f"`{symbol}` is not a builtin function of this device")
        exported[overload] = symbol
    return _SourceWriter(exported).source()


@cache
def _templates() -> dict[str, list[Template]]:
    by_name = defaultdict(list)
    for chapter in _CHAPTERS:
        for template in chapter.TEMPLATES:
            by_name[template.name].append(template)
    return dict(by_name)


@cache
def _define(overload: Overload) -> Definition | None:
    definitions = (template.define(overload) for template in _templates().get(overload.name, []))
    return next((definition for definition in definitions if definition), None)


def _callee(call: re.Match[str], gentype: NumberType) -> Overload:
    """The overload that `@name<types>` calls. The last type fills any further parameters."""
    name, listed = call.groups()
    types = [parse_type(text) for text in listed.split(", ")] if listed else [gentype]
    arity = min(len(template.parameters) for template in _templates()[name])
    return Overload(name, (*types, *types[-1:] * (arity - len(types))))


class _SourceWriter:
    """Writes each function after those that it calls.

    No function takes its OpenCL name in the source, since that would hide all of clang's own
    declarations of the name. Assembler labels give the symbols.
    """

    def __init__(self, exported: dict[Overload, str]) -> None:
        self._exported = exported
        self._parts = [_PRELUDE]
        self._written: set[str] = set()

    def source(self) -> str:
        self._parts.append(images.declarations(self._exported))
        for overload in self._exported:
            self._function(overload, with_body=True)
        return "\n".join(self._parts)

    def _function(self, overload: Overload, *, with_body: bool) -> str:
        """Writes a function if that has not been done, and gives the name by which to call it."""
        symbol = self._exported.get(overload, mangle(overload))
        is_static = with_body and overload not in self._exported
        name = f"__clscope_helper{symbol}" if is_static else f"__clscope_symbol{symbol}"
        if name in self._written:
            return name
        self._written.add(name)
        definition = _define(overload)
        assert definition, f"no template defines {overload}"
        head = f"{definition.result} {name}({definition.parameters})"
        if not is_static:
            attribute = " __attribute__((const))" if overload.is_pure else ""
            self._parts.append(f'{head} __asm__("{symbol}"){attribute};')
        if with_body:
            body = self._resolve_calls(overload, definition)
            specifiers = "static " if is_static else ""
            if definition.attribute:
                specifiers += f"__attribute__(({definition.attribute})) "
            self._parts.append(f"{specifiers}{head} {{\n{body}\n}}")
        return name

    def _resolve_calls(self, caller: Overload, definition: Definition) -> str:
        def resolve(call: re.Match[str]) -> str:
            callee = _callee(call, definition.gentype)
            with_body = callee.is_pure == caller.is_pure or callee in self._exported
            return self._function(callee, with_body=with_body)

        return _CALL.sub(resolve, definition.body)
