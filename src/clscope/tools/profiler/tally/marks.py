"""Records the work of each basic block, before any pass has merged or removed instructions.

Each block gets an `annotation`, whose detail is the block's `Share`s.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import Block, Function, Instruction, Module
from clscope.compiler.ir.opcodes import DEBUG_RECORDS
from clscope.compiler.passes.library import plain_name
from clscope.symbols import USER_PREFIX
from clscope.tools.profiler.tally.tables import BLOCK, FLOPS, MATH_CALLS, OPERATION, Share

_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "frem"})
_FLOPS: dict[str, Callable[[int], int]] = {
    **dict.fromkeys(("llvm.fmuladd", "llvm.fma", "fma", "mad"), lambda lanes: 2 * lanes),
    **dict.fromkeys(("divide", "recip", "degrees", "radians"), lambda lanes: lanes),
    **dict.fromkeys(("mix", "distance", "normalize"), lambda lanes: 3 * lanes),
    "length": lambda lanes: 2 * lanes,
    "dot": lambda lanes: 2 * lanes - 1,
    "cross": lambda lanes: 9,
}
"""By the lanes of the first argument, for builtins whose definitions are plain arithmetic."""
_MATH = re.compile(
    r"a?(sin|cos|tan)(h|pi)?|atan2(pi)?|sincos|r?sqrt|cbrt|hypot|exp(2|10|m1)?|log(2|10|1p)?"
    r"|pow[nr]?|rootn|erfc?|[lt]gamma(_r)?|fmod|remainder|remquo"
)
_PRECISION = re.compile(r"^(native|half|fast)_")
_JUMP = re.compile(rb"(break|continue|goto|return)\b")
_COUNTED_AS_ACCESSES = frozenset({"load", "store", "copy", "fill"})
_NOT_COUNTED = DEBUG_RECORDS | _COUNTED_AS_ACCESSES | {"alloca", "declare", "addrspacecast"}

_Place = tuple[str, int, str]


class Marker:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self._blocks = 0
        self._lines = cache(
            lambda file: sources.get(file, "").encode(errors="surrogateescape").split(b"\n")
        )

    def mark(self, module: Module, function: Function) -> None:
        for block in function.blocks:
            self._blocks += 1
            totals = Counter[tuple[_Place, str, str]]()
            for place in self._lines_of(module, function, block):
                totals[place, BLOCK, str(self._blocks)] = 1
            for instruction in block.instructions:
                for what, detail, amount in _work(instruction):
                    place = place_of(module, None if what == OPERATION else instruction.location)
                    totals[place, what, detail] += amount
            shares = tuple(Share(*key[0], *key[1:], amount) for key, amount in totals.items())
            block.instructions.insert(-1, Instruction("annotation", detail=shares))

    def _lines_of(self, module: Module, function: Function, block: Block) -> Iterator[_Place]:
        """The source lines that count as executed when the block is."""
        if block is function.blocks[0] and "!dbg" in function.metadata:
            node = module.metadata[function.metadata["!dbg"]]
            yield debuginfo.file_of(node), node.number("line"), node.string("name")
        for instruction in block.instructions:
            location = instruction.location
            if not location or not location.line or instruction.op in DEBUG_RECORDS:
                continue
            place = place_of(module, location)
            text = self._text_at(place[0], location)
            # clang puts the jumps and the return that nobody wrote on braces, or on a loop's head.
            is_jump = instruction.op == "br" and not instruction.operands
            is_written = bool(_JUMP.match(text)) if is_jump else not text.startswith(b"}")
            if is_written:
                yield place

    def _text_at(self, file: str, location: Location) -> bytes:
        lines = self._lines(file)
        line = lines[location.line - 1] if location.line <= len(lines) else b""
        return line[max(location.column - 1, 0) :]


def place_of(module: Module, location: Location | None) -> _Place:
    if not location:
        return "", 0, ""
    scope = module.metadata[location.scope]
    return debuginfo.file_of(scope), location.line, debuginfo.function_of(scope).string("name")


def _work(instruction: Instruction) -> Iterator[tuple[str, str, int]]:
    """The `what`, `detail` and `amount` of each share that the instruction adds."""
    op = instruction.op
    if op == "call":
        yield OPERATION, f"call {instruction.callee.name.removeprefix(USER_PREFIX)}()", 1
        if instruction.operands and "!dbg" not in _definition(instruction.callee):
            yield from _builtin_work(instruction)
    elif op not in _NOT_COUNTED:
        yield OPERATION, op, 1
        if op in _ARITHMETIC:
            yield FLOPS, "", instruction.type.lanes


def _definition(function: Function) -> Mapping[str, str]:
    """The function's metadata if it has a body. Only the user's own have `!dbg` in that."""
    return function.metadata if function.defined else {}


def _builtin_work(call: Instruction) -> Iterator[tuple[str, str, int]]:
    symbol, type = call.callee.name, call.operands[0].type
    if not isinstance(type.scalar, types.FloatType):
        return
    name = symbol.rpartition(".")[0] if symbol.startswith("llvm.") else plain_name(call.callee)
    name = _PRECISION.sub("", name)
    if name in _FLOPS:
        yield FLOPS, "", _FLOPS[name](type.lanes)
    elif _MATH.fullmatch(name.removeprefix("llvm.")):
        yield MATH_CALLS, "", type.lanes
