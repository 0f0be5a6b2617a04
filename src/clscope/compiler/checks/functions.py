"""Instruments one function: walks its blocks, and hands each instruction to what knows it."""

from collections.abc import Callable
from typing import NamedTuple

from clscope.compiler.analysis import waiting
from clscope.compiler.checks import audit
from clscope.compiler.checks.accesses import Accesses
from clscope.compiler.checks.emitter import SWITCHES, Emitter
from clscope.compiler.checks.facts import Facts
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.services import Services
from clscope.compiler.checks.shadow_rules import shadow_type
from clscope.compiler.checks.shadows import Shadows
from clscope.compiler.ir import types
from clscope.compiler.ir.control_flow import Flow
from clscope.compiler.ir.model import (
    Argument,
    Block,
    Function,
    Global,
    Instruction,
    Value,
    number,
    zero,
)
from clscope.compiler.ir.types import I1, I32, I64, PTR, VOID
from clscope.compiler.operations import DIVISIONS
from clscope.compiler.tables import SiteTable
from clscope.compiler.variant import LOGGED
from clscope.tools.oclgrind.log.checks import LoggedAccesses, LoggedServices, LoggedShadows

_SERVICES = (
    *("id", "mem_fence", "collective", "async_copy", "wait_events", "printf", "space_of"),
    *("image_field", "image_fault", "trap"),
)
_LARGEST_ZEROED = 256
_SPINS_FOR_A_TURN = 64


class Extra(NamedTuple):
    """A parameter that is added: the "object", "shadow" or "origin" of one that was there."""

    role: str
    position: int


class FunctionInstrumenter:
    def __init__(
        self,
        facts: Facts,
        function: Function,
        sites: SiteTable,
        extras: dict[Function, list[Extra]],
    ) -> None:
        self.facts = facts
        self.function = function
        self.extras = extras
        self.flow = Flow(function)
        self.emitter = emitter = Emitter(facts, function, sites)
        self.objects = Objects(emitter)
        logged = LOGGED in facts.variant.checks
        self.shadows = (LoggedShadows if logged else Shadows)(emitter, self.objects)
        self.services = (LoggedServices if logged else Services)(
            emitter, self.objects, self.shadows
        )
        accesses = (LoggedAccesses if logged else Accesses)(emitter, self.objects, self.shadows)
        self.handlers: dict[str, Callable[[Instruction], Value | None]] = {
            **{op: getattr(accesses, op) for op in ("load", "store", "atomic", "copy", "fill")},
            **{op: getattr(self.services, op) for op in _SERVICES},
            **dict.fromkeys(DIVISIONS, self.services.divide),
            **dict.fromkeys(("br", "switch"), self.branch),
            **{op: getattr(self, op) for op in ("alloca", "declare", "unset", "row", "derive")},
            **{op: getattr(self, op) for op in ("spill", "reload", "barrier", "call", "ret")},
        }
        self.replacements: dict[Value, Value] = {}
        self.tails: dict[Block, Block] = {}
        self.phis: list[tuple[Instruction, Instruction, Callable[[Value], Value]]] = []
        self.iterations: dict[Block, Instruction] = {}
        """For some loops, by their headers: how often each has repeated since it was entered."""
        self.polled: set[Block] = set()

    def run(self) -> None:
        """Leaves the group's part, `emitter.group`, for the caller to put in front."""
        emitter, function = self.emitter, self.function
        self.find_polls()
        if not emitter.is_entry:
            self.add_parameters()
        self.objects.register_escaped()
        originals = {block: block.instructions for block in self.flow.order}
        for block, instructions in originals.items():
            block.instructions = []
            self.walk(block, instructions)
        self.finish_phis()
        function.blocks = emitter.blocks
        function.blocks[0].instructions[:0] = emitter.start.out
        used = {value for instruction in function.instructions() for value in instruction.operands}
        used.update(self.replacements.values())
        for root in self.facts.unit.objects:
            if isinstance(root, Global) and root in used and not self.objects.has_symbol(root):
                self.replacements[root] = self.objects.field_of(root, "base")
        function.replace(self.replacements)
        self.objects.pad_escaped()

    def add_parameters(self) -> None:
        function, emitter, unset = self.function, self.emitter, self.facts.unset
        extras = self.extras[function] = []
        for position, parameter in enumerate(list(function.parameters)):
            wanted = {
                "object": (self.objects.needs_companion(parameter), PTR, self.objects.companions),
                "shadow": (unset.of(parameter), shadow_type(parameter.type), self.shadows.bits),
                "origin": (unset.of(parameter), I64, self.shadows.origins),
            }
            for role, (needed, type, table) in wanted.items():
                if needed:
                    extras.append(Extra(role, position))
                    function.parameters.append(added := Argument(type, f"{parameter.name}.{role}"))
                    table[parameter] = added
        hidden = (emitter.worker, emitter.item, emitter.first_site, emitter.first_turn)
        function.parameters += [
            parameter for parameter in hidden if isinstance(parameter, Argument)
        ]
        if unset.of(function):
            function.result = types.structure((function.result, shadow_type(function.result), I64))

    def find_polls(self) -> None:
        """A loop with a cut in it is watched at the cut, outside the loop over work-items."""
        flow = self.flow
        for header in waiting.long_loops(flow, self.facts.proofs.trips):
            cuts = [
                b
                for b in flow.order
                if b in flow.loops.get(header, ()) and "cut" in b.last.metadata
            ]
            passed = [
                b for b in cuts if all(flow.dominates(b, end) for end in flow.latches[header])
            ]
            if passed:
                passed[0].last.metadata["cut"].polls = True
            else:
                self.polled.add(header)
        self.counted = [
            header
            for header, body in flow.loops.items()
            if not self.services.local_ids
            and any(i in self.facts.meetings for b in body for i in b.instructions)
        ]

    def walk(self, block: Block, instructions: list[Instruction]) -> None:
        emitter = self.emitter
        emitter.enter(block)
        emitter.location = None
        for phi in instructions:
            if phi.op == "phi":
                self.start_phi(phi)
        audits_trips = self.facts.variant.audit and block in self.facts.proven.trips
        if block in self.counted or block in self.facts.spinning or audits_trips:
            self.iterations[block] = emitter.phi(I64)
        if block in self.polled or audits_trips:
            emitter.location = instructions[-1].location or next(
                (i.location for i in instructions if i.location), None
            )
        if audits_trips:
            audit.trips(emitter, self.iterations[block], self.facts.proven.trips[block])
        if block in self.polled:
            self.look_up_from_loop(block)
        for instruction in instructions:
            if instruction.op == "phi":
                continue
            emitter.location = instruction.location
            if instruction in self.facts.meetings:
                emitter.turn = self.turn_at(block)
            self.shadows.current = instruction
            result = self.handlers.get(instruction.op, self.compute)(instruction)
            if result is not None and instruction.type is not VOID:
                if result is not instruction:
                    self.replacements[instruction] = result
                self.objects.follow(instruction, result)
            if instruction in self.facts.gives_way_after:
                claimed = emitter.resize(self.changed_memory(instruction, result), I32)
                emitter.runtime("give_way", SWITCHES, claimed, site=emitter.site("loop"))
        self.tails[block] = emitter.block

    def changed_memory(self, access: Instruction, old: Value | None) -> Value:
        """Whether an atomic that returned `old` has changed its variable, as one that claims a
        piece of work does."""
        if access not in self.facts.claims or old is None:
            return zero(I1)
        emitter, operation = self.emitter, access.detail
        bits = types.integer(old.type.bits)
        old, given = (emitter.reinterpret(value, bits) for value in (old, access.operands[2]))
        if operation == "cmpxchg":
            return emitter.compare("eq", old, given)
        if operation == "xchg":
            return emitter.compare("ne", old, given)
        if operation in ("add", "sub", "and", "or", "xor"):
            return emitter.compare("ne", old, emitter.binary(operation, old, given))
        return number(I1, 1)

    def look_up_from_loop(self, header: Block) -> None:
        emitter = self.emitter
        site = emitter.site("loop")
        emitter.poll(site, emitter.item)
        if header in self.facts.spinning:
            spins = emitter.binary("urem", self.iterations[header], _SPINS_FOR_A_TURN)
            with emitter.when(emitter.compare("eq", spins, _SPINS_FOR_A_TURN - 1)):
                emitter.runtime(
                    "yield", SWITCHES, number(I32, self.facts.spinning[header]), site=site
                )

    def turn_at(self, block: Block) -> Value:
        """The innermost loop's iteration in the low half, and a hash of the outer ones' above."""
        emitter = self.emitter
        turn: Value = emitter.first_turn
        for header, counter in self.iterations.items():
            if header in self.counted and block in self.flow.loops[header]:
                mixed = emitter.binary(
                    "add", emitter.binary("mul", turn, 0x9E3779B1), emitter.binary("lshr", turn, 32)
                )
                turn = emitter.binary("add", emitter.binary("shl", mixed, 32), counter)
        return turn

    def start_phi(self, phi: Instruction) -> None:
        emitter, shadows = self.emitter, self.shadows
        emitter.out.append(phi)
        doubtful = self.facts.unset.of(phi)
        wanted = [
            (
                self.objects.needs_companion(phi),
                PTR,
                self.objects.companions,
                self.objects.descriptor,
            ),
            (doubtful, shadow_type(phi.type), shadows.bits, shadows.of),
            (doubtful and not shadows.sole_origin(phi), I64, shadows.origins, shadows.origin),
        ]
        for needed, type, table, source in wanted:
            if needed:
                table[phi] = beside = emitter.phi(type)
                self.phis.append((beside, phi, source))

    def finish_phis(self) -> None:
        for beside, phi, source in self.phis:
            beside.operands, beside.targets = [source(value) for value in phi.operands], phi.targets
        for header, counter in self.iterations.items():
            following = Instruction("add", I64, (counter, number(I64, 1)))
            header.instructions.insert(len(list(header.phis())), following)
            counter.targets = self.flow.predecessors[header]
            counter.operands = [
                following if b in self.flow.latches[header] else zero(I64) for b in counter.targets
            ]
        for block in self.flow.order:
            for phi in block.phis():
                phi.targets = [self.tails[source] for source in phi.targets]

    def compute(self, instruction: Instruction) -> Value:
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
        if (cut := branch.metadata.get("cut")) and cut.polls:
            cut.site = self.emitter.site("loop")
        self.emitter.out.append(branch)

    def alloca(self, alloca: Instruction) -> None:
        self.emitter.group.out.append(alloca)

    def declare(self, declare: Instruction) -> None:
        """LLVM may assume anything of memory that was never written, so hide that it was not."""
        emitter, alloca = self.emitter, declare.operands[0]
        assert isinstance(alloca, Instruction)
        size = number(I64, alloca.detail.size)
        if self.facts.unit.debug:
            emitter.location = None
        if self.facts.guards and alloca.detail.size <= _LARGEST_ZEROED:
            emitter.set_bytes(alloca, 0, size)
        elif self.facts.guards:
            emitter.external(
                "cs_touch",
                VOID,
                alloca,
                attributes=("nounwind", "willreturn", "memory(argmem: readwrite)"),
            )
        self.shadows.declare(alloca, size)

    def unset(self, unset: Instruction) -> Value:
        if self.facts.unset.of(unset):
            self.shadows.bits[unset] = number(shadow_type(unset.type), -1)
        return zero(unset.type)

    def row(self, row: Instruction) -> Value:
        self.shadows.follow(row)
        return row.operands[0]

    def derive(self, derive: Instruction) -> Value:
        self.shadows.follow(derive)
        return self.emitter.cast("inttoptr", derive.operands[0], derive.type)

    def spill(self, spill: Instruction) -> None:
        self.emitter.store(spill.operands[0], spill.operands[1], spill.align)

    def reload(self, reload: Instruction) -> Value:
        self.shadows.follow(reload)
        return self.emitter.load(reload.type, reload.operands[1], reload.align)

    def barrier(self, barrier: Instruction) -> None:
        if not self.services.local_ids:
            self.services.barrier(barrier)

    def call(self, call: Instruction) -> Value:
        emitter, shadows, callee = self.emitter, self.shadows, call.detail
        if callee not in self.extras:
            return self.compute(call)
        sources = {
            "object": self.objects.descriptor,
            "shadow": shadows.of,
            "origin": shadows.origin,
        }
        extras = [sources[role](call.operands[position]) for role, position in self.extras[callee]]
        first_site = emitter.site_word(emitter.add_site("call", callee.name))
        turn = emitter.turn if call in self.facts.meetings else zero(I64)
        made = emitter.call(
            callee, *call.operands, *extras, emitter.worker, emitter.item, first_site, turn
        )
        if not self.facts.unset.of(callee):
            return made
        result, shadows.bits[call], shadows.origins[call] = (
            emitter.emit("extractvalue", type, [made], (n,))
            for n, type in enumerate(callee.result.fields)
        )
        return result

    def ret(self, ret: Instruction) -> None:
        emitter = self.emitter
        for value in ret.operands:
            self.objects.lose_sight_of(value)
        self.objects.unregister_escaped()
        if self.facts.unset.of(self.function):
            value, whole = ret.operands[0], zero(self.function.result)
            packed: Value = whole
            for n, part in enumerate((value, self.shadows.of(value), self.shadows.origin(value))):
                packed = emitter.emit("insertvalue", whole.type, (packed, part), (n,))
            ret.operands = [packed]
        emitter.out.append(ret)
