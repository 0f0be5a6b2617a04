"""The C for barriers and the other convergent operations: see native/opencl/groups.cl."""

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.analysis.uniformity import Uniformity
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Instruction
from clscope.compiler.ir.operations import CONVERGENT, Scope
from clscope.compiler.ir.types import I64
from clscope.compiler.targets.opencl.functions import FunctionPrinter, Rules
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.targets.opencl.objects import Objects
from clscope.compiler.targets.opencl.races import Races
from clscope.compiler.targets.opencl.reports import Reports, site_number
from clscope.native.layout import Collective


def is_for_sub_group(operation: Instruction) -> bool:
    if operation.op == "collective":
        return bool(operation.detail_as(int) & Collective.SUB_GROUP)
    return operation.detail is Scope.SUB_GROUP


def needs_meeting_place(facts: Facts) -> bool:
    """Whether the work-items of a group may wait at different places. Call it before the checks
    go in."""
    function = facts.unit.entry
    operations = [each for each in function.instructions() if each.op in CONVERGENT]
    if not operations:
        return False
    flow = ControlFlow(function)
    copies = [each for each in operations if each.op == "async_copy"]
    uniformity = Uniformity(function, flow, facts.is_invariant, copies)

    def may_differ(operation: Instruction) -> bool:
        must_agree = {"barrier": 1, "async_copy": 4}.get(operation.op, 0)
        is_apart = flow.block_of[operation] in uniformity.divergent_blocks
        return is_apart or not uniformity.varying.isdisjoint(operation.operands[:must_agree])

    if any(map(may_differ, copies)):
        raise Unsupported("its work-items may not all make the same async copies")
    if any(map(may_differ, filter(is_for_sub_group, operations))):
        raise Unsupported("its sub-groups may not all call the same sub-group functions")
    # Events are compared there, and at the end it is asked whether all were waited for.
    has_events = any(each.op in ("async_copy", "wait_events") for each in operations)
    return has_events or facts.variant.audit or any(map(may_differ, operations))


class Groups:
    def __init__(
        self, printer: FunctionPrinter, objects: Objects, reports: Reports, races: Races
    ) -> None:
        self.body, self.memory, self.interface = (
            printer.body,
            printer.memory,
            printer.areas.interface,
        )
        self.objects, self.reports, self.races = objects, reports, races
        self.meets = printer.areas.facts.uniform_values is None
        """Whether the kernel is a loop around a meeting place."""
        convergent = [each for each in printer.function.instructions() if each.op in CONVERGENT]
        self.is_convergent = bool(convergent)
        self.has_collectives = any(each.op == "collective" for each in convergent)
        self.has_sub_groups = any(map(is_for_sub_group, convergent))
        self._count = sum(each.op != "async_copy" for each in convergent)
        self._resumed = 0

    def rules(self) -> Rules:
        return {
            "barrier": self._barrier,
            "collective": self._collective,
            "async_copy": self._async_copy,
            "wait_events": self._wait_events,
        }

    def declarations(self) -> list[str]:
        lines = ["uint cs_barriers = 0;", "bool cs_diverged = false;"]
        if self.races.has_copies:
            lines.append("ulong cs_event = 0;")
        if self.meets:
            # Were it not volatile, this loop might be merged with one of the kernel's own. Lanes
            # that run in step would then come to the meeting place in different turns.
            lines += ["cs_place cs_mine, cs_theirs;", "volatile uint cs_at = 0;"]
            lines.append("ulong cs_value = 0, cs_operand = 0;")
        return lines

    def begin(self) -> None:
        """In a loop around a meeting place, each work-item goes on from where it waited."""
        if self.meets:
            self.body.label("cs_again")
            with self.body.inside("switch (cs_at)"):
                for number in range(1, self._count + 1):
                    self.body.add(f"case {number}: goto cs_resume{number};")
                self.body.add("case ~0u: goto cs_done;")

    def end(self) -> None:
        """Has the labels `cs_done` and, for a work-item that must stop, `cs_stopped`."""
        body = self.body
        body.label("cs_stopped")
        if self.meets:
            body.add("cs_mine = (cs_place){0, CS_HAS_STOPPED, 0}; goto cs_meeting;")
        body.label("cs_done")
        if not self.meets:
            body.add("return;")
            return
        body.add("cs_at = ~0u; cs_mine = (cs_place){0, 0, 0};")
        body.label("cs_meeting")
        body.add(f"cs_theirs = cs_meet(cs, {self.interface.group}, cs_mine, &cs_diverged);")
        with body.inside("if (cs_theirs.site)"):
            if self.has_collectives:
                with body.inside("if (cs_theirs.flags & CS_IS_COLLECTIVE)"):
                    combined = self._combined("cs_theirs.flags", "cs_value", "cs_operand")
                    body.add(f"cs_value = {combined};")
            self._pass_meeting()
            body.add("goto cs_again;")
        if self.races.has_copies:
            is_whole = "!cs_diverged && !cs->stop"
            body.add(f"if ({is_whole}) cs_report_unwaited(&cs_time);")

    def _pass_meeting(self) -> None:
        body = self.body
        flags = "(cs_theirs.flags & (CS_IS_COLLECTIVE | CS_IS_WAIT) ? 0 : cs_theirs.flags)"
        if self.races.has_copies:
            body.add("if (cs_theirs.flags & CS_IS_WAIT) { cs_pass_wait(&cs_time); goto cs_again; }")
        if self.has_sub_groups:
            with body.inside("if (cs_theirs.flags & CS_IS_FOR_SUB_GROUP)"):
                self.races.pass_sub_barrier(flags)
                body.add("goto cs_again;")
        self._pass_barrier(flags)

    def _pass_barrier(self, flags: str) -> None:
        self.body.add("cs_barriers++;")
        self.races.pass_barrier(flags)

    def _pass(self, operation: Instruction, flags: str) -> None:
        if is_for_sub_group(operation):
            self.races.pass_sub_barrier(flags)
        else:
            self._pass_barrier(flags)

    def _meet(self, operation: Instruction, position: int, flags: str) -> None:
        """The operation's site and iteration are its operands from `position` on."""
        body, (site, iteration) = self.body, operation.operands[position : position + 2]
        if is_for_sub_group(operation):
            flags += " | CS_IS_FOR_SUB_GROUP"
        self._resumed += 1
        body.add(f"cs_mine = (cs_place){{{site_number(site)}, {flags}, {body.one(iteration)}}};")
        body.add(f"cs_at = {self._resumed}; goto cs_meeting;")
        body.label(f"cs_resume{self._resumed}")

    def _barrier(self, barrier: Instruction) -> None:
        flags = f"({self.body.one(barrier.operands[0])} & 0xFF)"
        if self.meets:
            self._meet(barrier, 1, flags)
        else:
            self.body.add("cs_gather();")
            self._pass(barrier, flags)

    def _combined(self, how: str, value: str, operand: str) -> str:
        start = self.interface.in_group_shadows(self.interface.number("first_value"))
        return f"cs_collective((volatile CS_SHADOWS ulong *){start}, {how}, {value}, {operand})"

    def _collective(self, call: Instruction) -> None:
        body, how = self.body, str(call.detail_as(int))
        given = [body.one(each) for each in call.operands[:2]]
        if self.meets:
            body.assign(["cs_value", "cs_operand"], given)
            self._meet(call, 2, f"{how} | CS_IS_COLLECTIVE")
            body.define(call, ["cs_value"])
        else:
            body.define(call, [self._combined(how, *given)])
            self._pass(call, "0")

    def _async_copy(self, copy: Instruction) -> None:
        event, site = self.body.one(copy.operands[0]), site_number(copy.operands[1])
        self.body.define(copy, [f"cs_event = cs_begin_copy(&cs_time, {event}, {site})"])

    def _wait_events(self, wait: Instruction) -> None:
        """A hash of the events goes into the flags, so that different lists count as divergence."""
        body, objects, (count, pointer, site, _, descriptor, start) = (
            self.body,
            self.objects,
            wait.operands,
        )
        digest = body.variable("uint", "0")
        room = body.variable(
            "ulong", objects.choice(descriptor, lambda r: objects.field(r, "size"))
        )
        with body.counting(f"8ul * {body.one(count)}", 8) as distance:
            offset = f"{body.one(start)} + {distance}"
            with body.inside(f"if (!cs_fits({offset}, 8, {room}))"):
                where = f"{body.one(site)}, {body.one(descriptor)}, {offset}"
                body.add(f"cs_fault(CS_KIND_BOUNDS, {where}, 8, cs_pair(0, 1)); break;")
            (event,) = self.memory.read(self.memory.place(pointer).moved(distance, 8), I64)
            event = body.variable("ulong", event)
            with body.inside(f"if ((!{event} || {event} > cs_time.events) && !cs_diverged)"):
                self.reports.report("CS_KIND_WAIT_INVALID", site)
            body.add(f"cs_time.pending &= ~(1ul << {event} % CS_ROOM_EVENTS);")
            body.add(f"{digest} = 31 * {digest} + {event};")
        self._meet(wait, 2, f"({digest} & 0x7FFFF) << 8 | CS_IS_WAIT")
