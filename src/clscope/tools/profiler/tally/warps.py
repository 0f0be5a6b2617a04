"""Inserts probes that record each work-item's path, and its global and local addresses.

A probe passes an iteration word: a hash of the iteration of each loop around it, and of the calls
that led to it. Work-items of a warp that reach one site with one word would be there together on a
GPU.
"""

from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow, reachable
from clscope.compiler.ir.editing import count_iterations
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Integer, Value, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.unit import Unit
from clscope.tools.profiler.library import NOTE_ACCESS, NOTE_BLOCK
from clscope.tools.profiler.tally.accesses import SourceAccess, accesses_of
from clscope.tools.profiler.tally.marks import place_of
from clscope.tools.profiler.tally.tables import WarpSite

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
"""2**64 divided by the golden ratio, as in Fibonacci hashing."""
_WIDEST_ACCESS = 128
"""In bytes: the size of `long16`, the largest vector."""
_FREE = frozenset(
    {"annotation", "phi", "subscript", "declare", "alloca", "uninitialized"}
    | {"freeze", "sext", "zext", "addrspacecast"}
)
"""Operations that cost a GPU nothing."""


def add_warp_probes(unit: Unit, pointers: Pointers) -> list[WarpSite]:
    sites: list[WarpSite] = []
    for function in unit.functions:
        _WarpProbes(unit, pointers, function, sites).add()
    return sites


class _WarpProbes:
    def __init__(
        self, unit: Unit, pointers: Pointers, function: Function, sites: list[WarpSite]
    ) -> None:
        self._unit = unit
        self._pointers = pointers
        self._function = function
        self._sites = sites
        self._flow = flow = ControlFlow(function)
        self._numbers = {block: len(sites) + rank for block, rank in flow.rank.items()}
        self._innermost = {block: header for header, body in flow.loops.items() for block in body}
        self._iterations: dict[Block | None, Value] = {None: number(I64, 0)}
        """The iteration word inside each loop, by its header; under None, outside all loops."""

    def add(self) -> None:
        if self._function is not self._unit.entry:
            self._iterations[None] = first = Argument(I64, "outer.iteration")
            self._function.parameters.append(first)
        self._sites += [self._block_site(block) for block in self._flow.order]
        for block in self._flow.order:
            self._add_to(block)

    def _add_to(self, block: Block) -> None:
        head = [i for i in block.instructions if i.op in ("phi", "alloca")]
        body = [i for i in block.instructions[:-1] if i.op not in ("phi", "alloca", "annotation")]
        builder = Builder(self._unit.module, head)
        if block in self._flow.loops:
            self._enter_loop(builder, block)
        iteration = self._iterations[self._innermost.get(block)]
        for instruction in body:
            if instruction.op == "call" and instruction.callee.defined:
                # A number for this call site: its block, and its position there.
                call = self._numbers[block] << 20 | len(builder.out)
                instruction.operands.append(_mixed(builder, builder.binary("xor", iteration, call)))
            for access in accesses_of(instruction, self._pointers):
                self._note_access(builder, instruction, access, iteration)
            builder.out.append(instruction)
        site = number(I32, self._numbers[block])
        builder.runtime(NOTE_BLOCK, site, iteration, _direction(builder, block.last))
        block.instructions = [*builder.out, block.last]

    def _enter_loop(self, builder: Builder, header: Block) -> None:
        loops = self._flow.loops
        around = [each for each, body in loops.items() if header in body and each is not header]
        iteration = count_iterations(builder, self._flow, header)
        outer = _mixed(builder, self._iterations[around[-1] if around else None])
        self._iterations[header] = builder.binary("add", outer, iteration)

    def _note_access(
        self, builder: Builder, instruction: Instruction, access: SourceAccess, iteration: Value
    ) -> None:
        size = access.size
        is_texture = "_image" in instruction.notes.builtin
        if is_texture or access.space not in (types.GLOBAL, types.LOCAL):
            return
        if not isinstance(size, Integer) or not 0 < size.value <= _WIDEST_ACCESS:
            return
        root = self._pointers.only(access.pointer)
        variable = self._unit.variable(root) if root else None
        name = variable.name if variable and variable.named else ""
        space, site = types.SPACE_NAMES[access.space], number(I32, len(self._sites))
        self._sites.append(
            WarpSite(access.action, *self._place(instruction), space, name, size.value)
        )
        width: Value = number(I32, size.value)
        if not access.is_certain:
            width = builder.select(access.happens(builder), width, 0)
        is_local = number(I32, access.space == types.LOCAL)
        builder.runtime(NOTE_ACCESS, site, iteration, access.pointer, width, is_local)

    def _place(self, instruction: Instruction) -> tuple[str, int, int, str]:
        location = instruction.location
        file, line, function = place_of(self._unit.module, location)
        return file, line, location.column if location else 0, function

    def _block_site(self, block: Block) -> WarpSite:
        flow, branch = self._flow, block.last
        size = sum(i.op not in _FREE for i in block.instructions)
        if len(set(block.successors)) < 2 or branch.notes.builtin:
            return WarpSite("block", "", 0, 0, "", size=size)
        header, join = self._innermost.get(block), flow.post_dominator_of(block)
        inside = flow.loops[header] if header else flow.rank.keys()
        loop = None
        if header and not inside >= set(block.successors):
            governed = set(inside)
            loop = self._numbers[header], self._numbers[flow.dominator[header]]
        else:

            def onward(source: Block) -> list[Block]:
                return [b for b in source.successors if b in inside and b not in (header, join)]

            governed = reachable(onward(block), onward)
        governs = tuple(sorted(self._numbers[each] for each in governed))
        return WarpSite("branch", *self._place(_condition(branch)), "", "", size, governs, loop)


def _mixed(builder: Builder, iteration: Value) -> Value:
    return builder.binary("mul", builder.binary("add", iteration, 1), _HASH_MULTIPLIER)


def _condition(branch: Instruction) -> Instruction:
    """The instruction whose location best shows where a branch is.

    That is its comparison if possible, since clang puts all branches of one `if` on its first line.
    """
    test = branch.operands[0]
    is_comparison = isinstance(test, Instruction) and test.op in ("icmp", "fcmp")
    if is_comparison and isinstance(test, Instruction) and test.location and branch.location:
        # An equal comparison elsewhere may stand in for this one.
        is_near = 0 <= test.location.line - branch.location.line <= 2
        if is_near and test.location.inlined_at is branch.location.inlined_at:
            return test
    return branch


def _direction(builder: Builder, branch: Instruction) -> Value:
    """A number that is the same for the work-items that go on to the same block."""
    if not branch.operands or branch.op not in ("br", "switch"):
        return number(I64, 0)
    chosen, *cases = branch.operands
    if branch.op == "br":
        return builder.resize(chosen, I64)
    direction: Value = number(I64, 0)
    for case, target in zip(cases, branch.targets[1:], strict=True):
        this = number(I64, branch.targets.index(target))
        direction = builder.select(builder.compare("eq", chosen, case), this, direction)
    return direction
