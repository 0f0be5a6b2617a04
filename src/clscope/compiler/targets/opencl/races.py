"""Plans the race cells, and prints the race check: see native/opencl/races.cl."""

import math

from clscope.compiler.analysis.facts import Facts
from clscope.compiler.analysis.idioms.used_bytes import runs
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.ir.operations import Watch, memory_accesses
from clscope.compiler.tables import Variable
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.areas import WIDEST_ACCESS
from clscope.compiler.targets.opencl.functions import FunctionPrinter
from clscope.compiler.targets.opencl.manifest import LARGE_KERNEL, Cells, Unsupported, site_bits
from clscope.compiler.targets.opencl.memory import Place
from clscope.compiler.targets.opencl.objects import Objects
from clscope.compiler.targets.opencl.reports import RuntimeRules, site_number
from clscope.native import functions as runtime
from clscope.native.opencl_layout import Plane

_MOST_WATCHED_SITES = 1 << 12
_MOST_INLINED_WATCHES = 24
_RELEASE_BITS = {True: 6, False: 12}
"""By whether the kernel has barriers too."""


def plan_cells(facts: Facts) -> dict[Value, Cells]:
    """Call it before the checks go in."""
    granules: dict[Value, int] = {}
    planes: dict[Value, int] = {}
    for access, position in facts.proofs.watched:
        pointer, size, action = memory_accesses(access)[position]
        seed = facts.idioms.seed_reads.get(access, 0) if position == 0 else 0
        used = runs(facts.idioms.used_bytes.get(access, 0)) if position == 0 else []
        length = (
            size.value if isinstance(size, Integer) else 1 if size else access.element_type.size
        )
        alignment = max(access.align, facts.pointers.alignment(pointer))
        ends = [end for run in used for end in (run.start, run.stop)]
        granule = math.gcd(WIDEST_ACCESS, length, alignment, seed, *ends)
        for root in facts.pointers.targets(pointer) & facts.proofs.watched_objects:
            granules[root] = math.gcd(granules.get(root, 0), granule)
            planes[root] = planes.get(root, 0) | (0 if seed == length else 1 << action)
            planes[root] |= bool(seed) << Plane.SEED_READ
    roots = list(facts.unit.objects)
    for family in ([roots[number] for number in each] for each in facts.variant.aliases):
        members = [root for root in family if root in granules]
        granule, both = math.gcd(*(granules[root] for root in members)), 0
        for root in members:
            both |= planes[root]
        granules |= dict.fromkeys(members, granule)
        planes |= dict.fromkeys(members, both)
    return {
        root: Cells(granules[root], planes[root])
        for root in roots
        if planes.get(root) and _is_shared_and_writable(facts.unit.objects[root])
    }


def _is_shared_and_writable(variable: Variable) -> bool:
    """A pointer from memory may seem to reach others too, such as a struct passed by value."""
    is_buffer = variable.kind == "parameter" and variable.space != types.PRIVATE
    return is_buffer or variable.kind == "local"


class Races:
    def __init__(
        self, printer: FunctionPrinter, objects: Objects, cells: dict[Value, Cells]
    ) -> None:
        self.body, self.memory, self.objects, self.cells = (
            printer.body,
            printer.memory,
            objects,
            cells,
        )
        self.facts, self.interface = printer.areas.facts, printer.areas.interface
        self.sites: dict[int, int] = {}
        """For the number of each watched site, its position among them."""
        instructions = printer.function.instructions()
        self.has_copies = any(each.op in ("async_copy", "wait_events") for each in instructions)
        self.has_clock = self.facts.checks_races or self.has_copies
        self._has_fences = any(each.detail is runtime.FENCE for each in instructions)
        self.has_ticks = self.has_copies or any(
            each.op in ("barrier", "collective") for each in instructions
        )
        self.release_bits = _RELEASE_BITS[self.has_ticks] if self.facts.orders_by_atomics else 0
        self._has_arrivals = any(
            each.detail in (runtime.ARRIVE, runtime.BEFORE_RESET)
            for each in instructions
            if each.op == "runtime"
        )
        self._resets: set[int] = set()
        self._watches = 0
        self._is_large = len(instructions) > LARGE_KERNEL

    def rules(self) -> RuntimeRules:
        return {
            runtime.FENCE: self._fence,
            runtime.BEFORE_ATOMIC: lambda call: self._around_atomic("cs_before_atomic", call),
            runtime.AFTER_ATOMIC: lambda call: self._around_atomic("cs_after_atomic", call),
            runtime.READ_SEED: self._read_seed,
            runtime.BEFORE_ARRIVAL: lambda _: None,
            runtime.ARRIVE: self._arrive,
            runtime.BEFORE_RESET: lambda call: self._resets.add(site_number(call.operands[0])),
        }

    def macros(self) -> dict[str, int | str]:
        variant, orders = self.facts.variant, self.facts.orders_by_atomics
        is_cold = self._is_large or self._watches > _MOST_INLINED_WATCHES
        return {
            "SITE_BITS": site_bits(len(self.sites)),
            "RELEASE_BITS": self.release_bits,
            "ORDERS": orders,
            "COPIES": self.has_copies,
            "STRICT_RACES": variant.strict_races,
            "UNIFORM_WRITES": variant.uniform_writes,
            "WATCH": "CS_COLD" if is_cold else "CS_INLINE",
        }

    def claims_work(self) -> bool:
        facts = self.facts
        has_writes = any(each.planes >> Plane.WRITE & 1 for each in self.cells.values())
        return has_writes and bool(facts.work_claims)

    def declarations(self) -> list[str]:
        if not self.has_clock:
            return []
        number, lines = self.interface.number, ["cs_clock cs_time = {cs};"]
        if self._has_arrivals:
            lines.append("ulong cs_own_arrival[2] = {0};")
        for memory, group in enumerate(("0", "cs_group_number()")):
            given = number("base", index=memory), number("widths", index=memory), group
            lines.append(f"cs_time.layouts[{memory}] = cs_layout_of({', '.join(given)});")
        if self.facts.orders_by_atomics:
            releases = self.interface.pointer("releases")
            lines.append(f"cs_time.releases = (volatile __global ulong *){releases};")
            lines.append(f"cs_time.release_mask = {number('release_mask')};")
        return lines

    # Order

    def pass_barrier(self, flags: str) -> None:
        """Call it after the barrier has been counted in `cs_barriers`."""
        if not self.has_clock:
            return
        if self._has_fences:
            is_fenced = f"cs_fenced_at({self.interface.group}, cs_barriers) == cs_barriers"
            flags = f"{flags} | ({is_fenced} ? CS_FENCE_GLOBAL : 0)"
        self.body.add(f"cs_pass_barrier(&cs_time, {flags});")
        if self.facts.orders_by_atomics:
            self.body.add(f"cs_share_history(&cs_time, {self.interface.group});")

    def pass_sub_barrier(self, flags: str) -> None:
        if self.has_clock:
            self.body.add(f"cs_pass_sub_barrier(&cs_time, {flags});")

    def _fence(self, call: Instruction) -> None:
        flags, order = map(self.body.one, call.operands)
        if self.has_ticks:
            with self.body.inside(f"if ({flags} & CS_FENCE_GLOBAL && {order} & CS_ORDER_RELEASE)"):
                place = f"cs_fenced_at({self.interface.group}, cs_barriers + 1)"
                self.body.add(f"{place} = cs_barriers + 1;")
        if self.facts.orders_by_atomics:
            self.body.add(f"cs_fence(&cs_time, {flags}, {order});")

    def _around_atomic(self, function: str, call: Instruction) -> None:
        address, order = self.memory.address(call.operands[0]), self.body.one(call.operands[1])
        self.body.add(f"{function}(&cs_time, {self.interface.group}, {address}, {order});")

    def _arrive(self, call: Instruction) -> None:
        address = self.memory.address(call.operands[0])
        arrival = f"cs_arrival({self.interface.group}, {address})"
        # The work-item keeps it too, since another of the group may overwrite it at once.
        for place in arrival, "cs_own_arrival":
            given = address, self.body.one(call.operands[2])
            self.body.assign([f"{place}[0]", f"{place}[1]"], given)

    def _idiom_of_reset(self, root: Value, offset: str, size: Value) -> str:
        """Harmless, if nobody has changed the counter since this group arrived at it."""
        if not (isinstance(size, Integer) and size.value in (4, 8)):
            return "0"
        area, type = self.memory.targets.areas.data(root), types.integer(8 * size.value)
        place = Place([area], offset, True, math.gcd(self.cells[root].granule, size.value))
        (value,) = self.memory.read(place, type, is_volatile=True)
        address = self.body.variable("ulong", f"{area.address} + {offset}")
        arrival = f"cs_arrival({self.interface.group}, {address})"
        is_last = " || ".join(
            f"({place}[0] == {address} && ({parts.c_type(type)}){place}[1] == {value})"
            for place in ("cs_own_arrival", arrival)
        )
        return self.body.variable("uint", f"{is_last} ? CS_IDIOM_COUNTER_RESET : 0")

    # Accesses

    def _read_seed(self, call: Instruction) -> None:
        self._watch(call, Plane.SEED_READ)

    def watch(self, watch: Instruction) -> None:
        action = watch.detail_as(Watch).action
        assert action is not None
        self._watch(watch, Plane(action))

    def _watch(self, watch: Instruction, plane: Plane) -> None:
        body, objects, (site, descriptor, start, size, *_) = self.body, self.objects, watch.operands
        position = self.sites.setdefault(site_number(site), len(self.sites))
        if position >= _MOST_WATCHED_SITES:
            raise Unsupported(f"it has more than {_MOST_WATCHED_SITES} accesses that may race")
        offset, roots = body.one(start), self.memory.targets.objects_of(descriptor)
        for root in filter(self.cells.__contains__, roots):
            variable = self.facts.unit.objects[root]
            tests = [f"!cs_diverged && !cs_follows_fault({body.one(site)})"]
            if len(roots) > 1:
                tests.append(f"{body.one(descriptor)} == {variable.id}")
            if objects.is_buffer(root):  # An access past a sub-buffer goes ahead, but has no cells.
                tests.append(f"cs_fits({offset}, {body.one(size)}, {objects.field(root, 'size')})")
            with body.inside(f"if ({' && '.join(tests)})"):
                is_reset = site_number(site) in self._resets
                idiom = self._idiom_of_reset(root, offset, size) if is_reset else "0"
                self._watch_granules(
                    watch, root, f"{int(plane)}, {position}, {variable.id}, {idiom}"
                )

    def _watch_granules(self, watch: Instruction, root: Value, fields: str) -> None:
        body, interface, cells = self.body, self.interface, self.cells[root]
        variable, (offset, size) = self.facts.unit.objects[root], map(body.one, watch.operands[2:4])
        first = interface.number("first_cell", variable.id)
        if variable.space == types.LOCAL:
            memory, start = "local", f"(volatile CS_CELLS ulong *){interface.in_group_cells(first)}"
        else:
            memory, start = (
                "global",
                f"(volatile __global ulong *)({interface.pointer('cells')} + {first})",
            )
        layout = f"cs_time.layouts[CS_{memory.upper()}]"
        who = f"{layout}.who"
        if watch.notes.builtin:  # An async copy.
            who = f"({who} - cs_item()) | cs_async_bit({layout}) | cs_event % CS_ROOM_EVENTS"
        self._watches += 1
        with body.counting(size, cells.granule) as distance:
            value = self._value_at(watch, distance, cells.granule)
            at = f"({offset} + {distance})"
            cell = f"{start} + {at} / {cells.granule} * {cells.planes.bit_count()}"
            access = f"(cs_access){{CS_{memory.upper()}, {fields}, {who}, {at}, {value}}}"
            body.add(f"cs_watch_{memory}(&cs_time, {cell}, {cells.planes}u, {access});")

    def _value_at(self, watch: Instruction, distance: str, granule: int) -> str:
        """What a plain write stores in one granule, folded into 64 bits."""
        if len(watch.operands) < 5:
            return "0"
        value, bits = watch.operands[4], 8 * min(granule, 8)
        if watch.detail_as(Watch).is_in_memory:
            place = self.memory.place(value)._replace(alignment=1).moved(distance, 1)
            type: types.Type = types.vector(types.I8, granule) if granule > 1 else types.I8
            pieces = parts.bit_pieces(self.memory.read(place, type), type, bits)
        else:
            type = types.I64 if value.type.flat == "ptr" else value.type
            pieces = parts.bit_pieces(self.memory.parts_for(value), type, bits)
        if granule > 8:
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [f"({low} ^ rotate(cs_mix({high}), 32ul))" for low, high in pairs]
        *others, last = pieces
        tests = (f"{distance} == {n * granule} ? {piece} : " for n, piece in enumerate(others))
        return f"({''.join(tests)}{last})"
