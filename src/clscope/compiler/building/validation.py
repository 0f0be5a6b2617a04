"""Refuses what clang accepts but the device cannot run, with messages like clang's."""

import graphlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

from clscope.compiler.building.outline import Outline, outlines
from clscope.compiler.frontend.clang import BuildError
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.metadata import Location, MetadataTable
from clscope.compiler.ir.model import (
    Aggregate,
    Expression,
    Function,
    Global,
    Module,
    Value,
)
from clscope.compiler.ir.parser import parse
from clscope.compiler.ir.tokens import IRError
from clscope.compiler.ir.values import TypeTooLarge
from clscope.symbols import BODY_PREFIX

CallGraph = dict[Function, Outline]
"""Each function that a kernel can reach. Callees come before their callers."""

SourcePosition = tuple[str, int, int]
"""File, line and column; the last two are 0 if unknown."""

MAX_ERRORS = 20
MAX_CALL_DEPTH = 256
"""Passes recurse over the chain of calls that were inlined."""

_ABSENT_FEATURES = {
    "device-side enqueue is": r'^declare .*@__(?:enqueue_kernel|get_kernel_)|"spirv\.Queue"',
    "pipes are": r'target\("spirv\.(?:Pipe|ReserveId)"',
    "blocks are": r"^define .*@\w*_block_invoke",
    "constructors and destructors of program-scope variables are": r"^@llvm\.global_[cd]tors",
    "assembly outside a function is": r"^module asm ",
}
_ASSEMBLY = {"inline assembly is": r'^  .*\bcall [^@"]* asm '}
_SIGNS_OF_ABSENT_FEATURES = (
    "spirv.P",
    "spirv.Q",
    "spirv.R",
    "_block_invoke",
    " asm ",
    "@llvm.global_",
)
"""A quick test: the patterns above are tried only on IR that has one of these."""
_FROM_CLANG = re.compile(
    r"llvm\..*|printf|__translate_sampler_initializer|__to_(global|local|private)"
)


class Validator:
    """Parses and validates a module. Creating it, or `resolve_calls`, may raise `BuildError`.

    `texts` has each source file's text, to quote, and `log` is clang's, which errors are added to.
    """

    def __init__(
        self, ir: str, texts: Mapping[str, str], log: str = "", allows_assembly: bool = False
    ) -> None:
        self._ir, self._texts, self._log = ir, texts, log
        self._refuse_absent_features(_ABSENT_FEATURES | ({} if allows_assembly else _ASSEMBLY))
        try:
            self.module = parse(ir)
        except TypeTooLarge as error:
            raise BuildError(f"{log}error: {error.message}\n") from None
        except IRError as error:
            problem = f"error: the program uses something that is not supported: {error.message}\n"
            raise BuildError(log + problem) from None

    def _refuse_absent_features(self, patterns: Mapping[str, str]) -> None:
        if not any(word in self._ir for word in _SIGNS_OF_ABSENT_FEATURES):
            return
        self.fail(
            self.diagnostic(self._position_after(use), f"{feature} not supported by this device")
            for feature, pattern in patterns.items()
            if (use := re.search(pattern, self._ir, re.MULTILINE))
        )

    def resolve_calls(self) -> CallGraph:
        """Refuse recursion, calls that nest too deeply and undefined symbols, in what kernels can
        reach."""
        try:
            defined = outlines(self._ir, self.module)
        except TypeTooLarge as error:
            raise BuildError(f"{self._log}error: {error.message}\n") from None
        graph: CallGraph = {}
        pending = [function for function in defined if function.is_kernel]
        while pending:
            function = pending.pop()
            if function not in graph:
                graph[function] = defined[function]
                pending += graph[function].callees
        self.fail(self._undefined(graph))
        callees = {function: outline.callees for function, outline in graph.items()}
        try:
            order = list(graphlib.TopologicalSorter(callees).static_order())
        except graphlib.CycleError as error:
            raise BuildError(self._log + self._recursion(error.args[1][::-1])) from None
        graph = {function: graph[function] for function in order}
        self.fail(self._deep_calls(graph))
        return graph

    def fail(self, diagnostics: Iterable[str]) -> None:
        """Raises `BuildError` if there are any diagnostics."""
        if text := "".join(itertools.islice(diagnostics, MAX_ERRORS)):
            raise BuildError(self._log + text)

    def diagnostic(self, position: SourcePosition, message: str, severity: str = "error") -> str:
        file, line, column = position
        where = "".join(f"{part}:" for part in position if part)
        text = f"{where} {severity}: {message}\n".lstrip()
        lines = self._texts.get(file, "").split("\n", line)
        if 0 < line <= len(lines):
            source = lines[line - 1].replace("\t", " ")
            text += f"{line:5} | {source}\n"
            text += f"{'':5} | {'^':>{column}}\n" if column else ""
        return text

    def _undefined(self, graph: CallGraph) -> Iterator[str]:
        missing: set[Value] = {
            *(each for each in self.module.functions.values() if self._is_missing(each)),
            *(each for each in self.module.globals.values() if each.initializer is None),
        }
        for function, outline in graph.items():
            if missing.isdisjoint(_symbols_in(outline.symbols)):
                continue
            for instruction in function.instructions():
                for symbol in _symbols_in([*instruction.operands, instruction.detail]):
                    if symbol in missing:
                        missing.remove(symbol)
                        name = source_name(self.module, symbol)
                        what = "function" if isinstance(symbol, Function) else "variable"
                        message = f"the {what} '{name}' is declared, but defined nowhere"
                        position = _position(self.module.metadata, instruction.location)
                        yield self.diagnostic(position, message)

    def _deep_calls(self, graph: CallGraph) -> Iterator[str]:
        depths: dict[Function, int] = {}
        for function, outline in graph.items():
            # A kernel's entry only forwards to its body, which is no call in the source.
            step = 0 if function.is_kernel else 1
            depths[function] = max((step + depths[each] for each in outline.callees), default=0)
            if function.is_kernel and depths[function] > MAX_CALL_DEPTH:
                message = (
                    f"calls nest {depths[function]} deep in the kernel '{function.name}': "
                    f"the limit is {MAX_CALL_DEPTH}"
                )
                yield self.diagnostic(definition_position(self.module, function), message)

    def _is_missing(self, function: Function) -> bool:
        if function.defined or _FROM_CLANG.fullmatch(function.name):
            return False
        if not function.name.startswith("_Z"):
            return True
        # clang marks the builtins that it declares. A program may also declare one itself.
        reference = function.metadata.get("!dbg")
        if not reference or "DIFlagArtificial" in self.module.metadata.texts[reference]:
            return False
        from clscope.compiler import builtins
        from clscope.compiler.passes.intrinsics import is_lowered
        from clscope.compiler.passes.library import plain_name

        return not (builtins.provides(function.name) or is_lowered(plain_name(function)))

    def _recursion(self, cycle: list[Function]) -> str:
        names = [source_name(self.module, function) for function in cycle]
        text = ""
        for index, (caller, callee) in enumerate(itertools.pairwise(cycle)):
            call = next(each for each in caller.instructions() if each.detail is callee)
            position = _position(self.module.metadata, call.location)
            if index == 0:
                message = f"recursion is not allowed in OpenCL C: {' -> '.join(names)}"
                text += self.diagnostic(position, message)
            elif index < MAX_ERRORS:
                message = f"'{names[index]}' calls '{names[index + 1]}' here"
                text += self.diagnostic(position, message, "note")
        return text

    def _position_after(self, use: re.Match[str]) -> SourcePosition:
        """Where the function or instruction on a line of the IR stands in the source."""
        line = self._ir[use.start() : self._ir.index("\n", use.end())]
        attachment = re.search(r"!dbg (!\d+)", line)
        if attachment is None:
            return "", 0, 0
        # The reader does not know the absent features, so it is given the metadata alone.
        table = parse(self._ir[self._ir.index("\n!") :]).metadata
        node = table[attachment[1]]
        if node.kind == "DILocation":
            return _position(table, table.location(attachment[1]))
        return debuginfo.file_of(node), node.number("line"), 0


def source_name(module: Module, symbol: Value) -> str:
    if isinstance(symbol, Function) and (reference := symbol.metadata.get("!dbg")):
        return module.metadata[reference].string("name")
    return symbol.name.removeprefix(BODY_PREFIX)


def definition_position(module: Module, symbol: Function | Global) -> SourcePosition:
    if "!dbg" not in symbol.metadata:
        return "", 0, 0
    node = module.metadata[symbol.metadata["!dbg"]]
    node = node.node("var") or node
    return debuginfo.file_of(node), node.number("line"), 0


def _position(table: MetadataTable, location: Location | None) -> SourcePosition:
    places = debuginfo.places(table, location)
    return places[0][1:] if places else ("", 0, 0)


def _symbols_in(values: Iterable[object]) -> Iterator[Value]:
    """The functions and variables among `values`, and in their constants and initializers."""
    pending = list(values)
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Expression):
            pending += value.operands
        elif isinstance(value, Aggregate):
            pending += value.elements
        elif isinstance(value, Function | Global) and value not in seen:
            seen.add(value)
            yield value
            if isinstance(value, Global) and value.initializer and "ptr" in value.content.flat:
                pending.append(value.initializer)
