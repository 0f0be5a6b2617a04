"""Instruments one function: walks its blocks, and hands each instruction to its opcode's handler.

A value may get metadata: further values that are passed along with it, through phis and calls too.
A pointer gets its object's descriptor (see `objects`). A value that may be uninitialized gets a
shadow and an origin (see `shadows`), and one that may be tainted a taint (see `taints`). Every
function but the kernel also gets the parameters `Emitter.first_site` and `Emitter.outer_iteration`.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from clscope.compiler.analysis.causes import Causes
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.checks import audit
from clscope.compiler.checks.accesses import Accesses
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.operations import Operations
from clscope.compiler.checks.shadow_rules import shadow_type
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.checks.taint_rules import taint_type
from clscope.compiler.checks.taints import Taints
from clscope.compiler.checks.values import ValueChecks
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import count_iterations
from clscope.compiler.ir.model import Argument, Block, Function, Instruction, Value, number, zero
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.operations import DIVISIONS
from clscope.compiler.ir.types import I64, PTR, VOID, Type
from clscope.compiler.tables import Site, SiteTable
from clscope.native import functions as runtime

Role = Literal["object", "shadow", "origin", "taint"]
"""The kinds of metadata."""

_LARGEST_ZEROED = 256
"""In bytes. A private variable up to this size is zeroed where it is declared. A larger one is
passed to a function that LLVM must assume to write it."""
_HASH_MULTIPLIER = 0x9E3779B1
"""A prime near 2**32 divided by the golden ratio, as in Knuth's multiplicative hash."""


class AddedParameter(NamedTuple):
    """A parameter that passes metadata into a function."""

    role: Role
    position: int
    """The position of the original parameter that it belongs to."""


class _Metadata(NamedTuple):
    """One kind of metadata: its type, the table that records it, and how to get a value's."""

    type: Type
    known: dict[Value, Value]
    of: Callable[[Value], Value]


class FunctionInstrumenter:
    """A subclass may name other classes for the three parts that hold the checks' rules."""

    shadows_class = Shadows
    accesses_class = Accesses
    operations_class = Operations

    def __init__(
        self,
        facts: Facts,
        function: Function,
        sites: SiteTable,
        causes: Causes,
        added: dict[Function, list[AddedParameter]],
    ) -> None:
        """`added` has an entry for each callee, and gets one for this function."""
        self.facts = facts
        self.function = function
        self.added = added
        self.flow = ControlFlow(function)
        self.emitter = emitter = Emitter(facts, function, sites, causes)
        self.objects = objects = Objects(emitter)
        self.shadows = shadows = self.shadows_class(emitter, objects)
        accesses = self.accesses_class(emitter, objects, shadows)
        operations = self.operations_class(emitter, objects, shadows)
        self.taints = Taints(emitter, objects)
        self.values = ValueChecks(emitter, objects, self.taints)
        self.handlers: dict[Op, Callable[[Instruction], Value | None]] = {
            "load": accesses.load,
            "store": accesses.store,
            "atomic": accesses.atomic,
            "copy": accesses.copy,
            "fill": accesses.fill,
            **dict.fromkeys(DIVISIONS, operations.divide),
            "barrier": operations.barrier,
            "mem_fence": operations.mem_fence,
            "collective": operations.collective,
            "async_copy": operations.async_copy,
            "wait_events": operations.wait_events,
            "printf": operations.printf,
            "space_of": operations.space_of,
            "image_field": operations.image_field,
            "image_fault": operations.image_fault,
            "image_use": self.values.image_use,
            "trap": operations.trap,
            "site": operations.site,
            "br": self.branch,
            "switch": self.branch,
            "alloca": self.alloca,
            "declare": self.declare,
            "uninitialized": self.uninitialized,
            "subscript": self.subscript,
            "derive": self.derive,
            "spill": self.spill,
            "reload": self.reload,
            "call": self.call,
            "ret": self.ret,
        }
        """Each emits what stands for the instruction, and returns the result if there is one."""
        inspection = facts.race_filter and facts.race_filter.inspection
        is_inspector = inspection and facts.variant.race_mode == "inspect"
        self.own_handlers: dict[Instruction, Callable[[Instruction], Value | None]] = dict.fromkeys(
            inspection.only_marked if inspection and is_inspector else (), accesses.mark_only
        )
        """For the instructions that are not treated as their opcode says."""
        self.replacements: dict[Value, Value] = {}
        self.tails: dict[Block, Block] = {}
        """Checks split blocks. For each original block, this has the piece with its terminator."""
        self.added_phis: list[tuple[Instruction, Instruction, Callable[[Value], Value]]] = []
        """Each phi of metadata, the phi that it belongs to, and how to get its operands."""
        self.counters: dict[Block, Value] = {}
        """The iteration counter of each loop that needs one, by its header."""
        self.convergent_loops = {
            header
            for header, body in self.flow.loops.items()
            if facts.uniform_values is None
            and any(i in facts.convergent for block in body for i in block.instructions)
        }
        """The headers of the loops around a convergent operation that is checked. Work-items must
        reach that operation in the same iteration of each."""

    def run(self) -> None:
        emitter, function = self.emitter, self.function
        if not emitter.is_entry:
            self.add_parameters()
        self.objects.link_escaped()
        originals = {block: block.instructions for block in self.flow.order}
        for block, instructions in originals.items():
            block.instructions = []
            self.walk(block, instructions)
        self.finish_phis()
        emitter.blocks[0].instructions[:0] = emitter.item_start.out
        emitter.prologue.jump(emitter.blocks[0])
        prologue = Block("prologue")
        prologue.instructions = emitter.prologue.out
        function.blocks = [prologue, *emitter.blocks]
        function.replace(self.replacements)
        self.values.finish()
        self.facts.follow_replacements(self.replacements)
        self.objects.pad_escaped()

    def metadata_of(self, value: Value) -> dict[Role, _Metadata]:
        """The kinds of metadata that the value needs."""
        objects, shadows = self.objects, self.shadows
        found: dict[Role, _Metadata] = {}
        if objects.needs_descriptor(value):
            found["object"] = _Metadata(PTR, objects.descriptors, objects.descriptor)
        if self.facts.uninitialized.in_value(value):
            found["shadow"] = _Metadata(shadow_type(value.type), shadows.bits, shadows.of)
            found["origin"] = _Metadata(I64, shadows.origins, shadows.origin)
        if self.taints.analysis.in_value(value):
            found["taint"] = _Metadata(taint_type(value.type), self.taints.known, self.taints.of)
        return found

    def add_parameters(self) -> None:
        function, emitter = self.function, self.emitter
        added = self.added[function] = []
        for position, parameter in enumerate(list(function.parameters)):
            for role, metadata in self.metadata_of(parameter).items():
                added.append(AddedParameter(role, position))
                added_value = Argument(metadata.type, f"{parameter.name}.{role}")
                function.parameters.append(added_value)
                metadata.known[parameter] = added_value
        if self.taints.analysis.in_value(function):
            function.parameters.append(self.taints.result_place)
        for hidden in emitter.first_site, emitter.outer_iteration:
            assert isinstance(hidden, Argument)
            function.parameters.append(hidden)
        if self.facts.uninitialized.in_value(function):
            function.result = types.structure((function.result, shadow_type(function.result), I64))

    def walk(self, block: Block, instructions: list[Instruction]) -> None:
        emitter, facts = self.emitter, self.facts
        emitter.enter(block)
        emitter.location = None
        for phi in instructions:
            if phi.op == "phi":
                self.start_phi(phi)
        audits_trips = facts.variant.audit and block in facts.proven.trips
        if block in self.convergent_loops or audits_trips:
            self.counters[block] = count_iterations(emitter, self.flow, block)
        if audits_trips:
            locations = (i.location for i in (instructions[-1], *instructions) if i.location)
            emitter.location = next(locations, None)
            audit.trips(emitter, self.counters[block], facts.proven.trips[block])
        for instruction in instructions:
            if instruction.op == "phi":
                continue
            emitter.location, emitter.alignment = instruction.location, instruction.align
            if instruction in facts.convergent:
                emitter.iteration = self.iteration_at(block)
            self.shadows.current = instruction
            handler = self.own_handlers.get(instruction) or self.handlers.get(instruction.op)
            self.values.before(instruction)
            result = (handler or self.compute)(instruction)
            self.values.after(instruction)
            if result is not None and instruction.type is not VOID:
                if result is not instruction:
                    self.replacements[instruction] = result
                self.objects.track_descriptor(instruction, result)
        self.tails[block] = emitter.block

    def iteration_at(self, block: Block) -> Value:
        """The innermost loop's iteration in the low half, and a hash of the outer ones' above."""
        emitter = self.emitter
        word = emitter.outer_iteration
        for header, counter in self.counters.items():
            if header in self.convergent_loops and block in self.flow.loops[header]:
                mixed = emitter.binary("mul", word, _HASH_MULTIPLIER)
                mixed = emitter.binary("add", mixed, emitter.binary("lshr", word, 32))
                word = emitter.binary("add", emitter.binary("shl", mixed, 32), counter)
        return word

    def start_phi(self, phi: Instruction) -> None:
        """Emits a phi, and an empty one for each kind of its metadata.

        An operand may be defined later in the walk, so `finish_phis` fills those in.
        """
        self.emitter.out.append(phi)
        for role, metadata in self.metadata_of(phi).items():
            if role != "origin" or not self.shadows.sole_origin(phi):
                metadata.known[phi] = added_value = self.emitter.phi(metadata.type)
                self.added_phis.append((added_value, phi, metadata.of))

    def finish_phis(self) -> None:
        for added_value, phi, source in self.added_phis:
            added_value.operands, added_value.targets = (
                [source(value) for value in phi.operands],
                phi.targets,
            )
        for block in self.flow.order:
            for phi in block.phis():
                phi.targets = [self.tails[source] for source in phi.targets]

    def compute(self, instruction: Instruction) -> Value:
        """The handler of any instruction that needs no check of its own."""
        if instruction in self.facts.proofs.safe:
            instruction.flags = ("nsw",)
        self.emitter.out.append(instruction)
        if self.facts.variant.audit and instruction in self.facts.proven.safe:
            audit.no_wrap(self.emitter, instruction)
        self.shadows.follow(instruction)
        return instruction

    def branch(self, branch: Instruction) -> None:
        if branch.operands:
            self.shadows.require(branch.operands[0], "branch")
        self.emitter.out.append(branch)

    def alloca(self, alloca: Instruction) -> None:
        self.emitter.prologue.out.append(alloca)

    def declare(self, declare: Instruction) -> None:
        """Starts a private variable's lifetime, and sets its shadow.

        LLVM may assume anything of memory that was never written, so the variable is made to look
        written.
        """
        emitter, alloca = self.emitter, declare.operands[0]
        assert isinstance(alloca, Instruction)
        size = alloca.element_type.size
        if self.facts.unit.debug:
            emitter.location = None
        may_be_read_unset = self.facts.has_guards and alloca not in self.facts.proofs.initialized
        if may_be_read_unset and size <= _LARGEST_ZEROED:
            emitter.fill_bytes(alloca, 0, number(I64, size))
        elif may_be_read_unset:
            emitter.runtime(runtime.FREEZE_MEMORY, alloca)
        self.shadows.declare(alloca)

    def uninitialized(self, value: Instruction) -> Value:
        if self.facts.uninitialized.in_value(value):
            self.shadows.bits[value] = number(shadow_type(value.type), -1)
        return zero(value.type)

    def subscript(self, subscript: Instruction) -> Value:
        """Passes the pointer on. The index is checked with the access that uses the pointer."""
        self.shadows.follow(subscript)
        return subscript.operands[0]

    def derive(self, derive: Instruction) -> Value:
        self.shadows.follow(derive)
        return self.emitter.cast("inttoptr", derive.operands[0], derive.type)

    def spill(self, spill: Instruction) -> None:
        self.emitter.store(spill.operands[0], spill.operands[1], spill.align)

    def reload(self, reload: Instruction) -> Value:
        self.shadows.follow(reload)
        return self.emitter.load(reload.type, reload.operands[1], reload.align)

    def call(self, call: Instruction) -> Value:
        emitter, shadows, callee = self.emitter, self.shadows, call.callee
        if callee not in self.added:
            return self.compute(call)
        sources: dict[Role, Callable[[Value], Value]] = {
            "object": self.objects.descriptor,
            "shadow": shadows.of,
            "origin": shadows.origin,
            "taint": self.taints.of,
        }
        added = [sources[role](call.operands[position]) for role, position in self.added[callee]]
        if self.taints.analysis.in_value(callee):
            added.append(emitter.scratch(taint_type(call.type)))
        first_site = emitter.site(Site("call", callee=callee.name))
        iteration = emitter.iteration if call in self.facts.convergent else zero(I64)
        made = emitter.call(callee, *call.operands, *added, first_site, iteration)
        if not self.facts.uninitialized.in_value(callee):
            return made
        result, shadows.bits[call], shadows.origins[call] = _unpack(emitter, made)
        return result

    def ret(self, ret: Instruction) -> None:
        emitter = self.emitter
        for value in ret.operands:
            self.objects.let_escape(value)
        self.objects.unlink_escaped()
        if self.facts.uninitialized.in_value(self.function):
            value = ret.operands[0]
            parts = value, self.shadows.of(value), self.shadows.origin(value)
            ret.operands = [_pack(emitter, self.function.result, parts)]
        emitter.out.append(ret)


def _pack(builder: Builder, type: Type, fields: tuple[Value, ...]) -> Value:
    packed: Value = zero(type)
    for position, field in enumerate(fields):
        packed = builder.emit("insertvalue", type, (packed, field), (position,))
    return packed


def _unpack(builder: Builder, packed: Value) -> list[Value]:
    assert isinstance(packed.type, types.StructType)
    fields = enumerate(packed.type.fields)
    return [builder.emit("extractvalue", type, [packed], (n,)) for n, type in fields]
