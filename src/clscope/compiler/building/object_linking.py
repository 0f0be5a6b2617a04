"""Joins the IR of separately compiled programs, after checking that their symbols agree."""

import re
from collections.abc import Iterator, Mapping, Sequence

from clscope.charsets import decode_bytewise
from clscope.compiler.building.validation import Validator, definition_position, source_name
from clscope.compiler.frontend.clang import TRIPLE, BuildError
from clscope.compiler.ir.model import Function, Global
from clscope.compiler.ir.types import Type
from clscope.toolchain import tools

_NOT_EXPORTED = frozenset({"internal", "private", "available_externally"})
_MERGED = frozenset({"weak", "weak_odr", "linkonce", "linkonce_odr", "common", "appending"})


def link(modules: Sequence[str], texts: Mapping[str, str]) -> str:
    """The IR of all the modules. Symbols may still be undefined."""
    if len(modules) == 1:
        return modules[0]
    # The linker would drop the body of an `inline` function, and nothing else provides one.
    modules = [re.sub(r"(?m)^define available_externally", "define internal", ir) for ir in modules]
    validators = [Validator(ir, texts) for ir in modules]
    validators[0].fail(_conflicts(validators))
    common = ["-cc1", "-triple", TRIPLE, "-disable-llvm-passes", "-w", "-x", "ir"]
    with tools.scratch_folder() as folder:
        others = []
        for number, ir in enumerate(modules[1:]):
            bitcode = folder / f"{number}.bc"
            tools.checked_clang([*common, "-emit-llvm-bc", "-o", bitcode], stdin=ir.encode())
            others += ["-mlink-bitcode-file", str(bitcode)]
        result = tools.clang([*common, *others, "-emit-llvm", "-o", "-"], stdin=modules[0].encode())
    if result.returncode != 0:
        raise BuildError(result.stderr.decode(errors="replace") or "error: the linker failed\n")
    return decode_bytewise(result.stdout)


def _conflicts(validators: Sequence[Validator]) -> Iterator[str]:
    exported = [(validator, symbol) for validator in validators for symbol in _exported(validator)]
    definitions: dict[str, tuple[Validator, Function | Global]] = {}
    for validator, symbol in exported:
        if _is_defined(symbol):
            definitions.setdefault(symbol.name, (validator, symbol))
    reported = set()
    for validator, symbol in exported:
        home, definition = definitions.get(symbol.name, (validator, symbol))
        name = source_name(home.module, definition)
        if definition is symbol or name in reported:
            continue
        if _is_defined(symbol) and not _MERGED & {*_linkage(symbol), *_linkage(definition)}:
            message = f"'{name}' is defined more than once"
        elif _shape(symbol) != _shape(definition):
            message = f"'{name}' is declared with another type than it is defined with"
        else:
            continue
        reported.add(name)
        yield validator.diagnostic(definition_position(validator.module, symbol), message) + (
            home.diagnostic(definition_position(home.module, definition), "defined here", "note")
        )


def _exported(validator: Validator) -> list[Function | Global]:
    symbols: list[Function | Global] = [*validator.module.functions.values()]
    symbols += validator.module.globals.values()
    return [symbol for symbol in symbols if _NOT_EXPORTED.isdisjoint(_linkage(symbol))]


def _linkage(symbol: Function | Global) -> tuple[str, ...]:
    return symbol.prefix if isinstance(symbol, Function) else symbol.linkage


def _is_defined(symbol: Function | Global) -> bool:
    return symbol.defined if isinstance(symbol, Function) else symbol.initializer is not None


def _shape(symbol: Function | Global) -> tuple[object, ...]:
    """What a use and a definition must agree on. An array may be declared without its length."""
    if isinstance(symbol, Global):
        return ("variable", symbol.space)
    passed: list[Type] = [
        symbol.result,
        *(each.by_value or each.type for each in symbol.parameters),
    ]
    return tuple(type.flat for type in passed)
