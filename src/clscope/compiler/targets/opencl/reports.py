"""The C for the calls by which the checks report, but for races: see native/opencl/reports.cl."""

from collections.abc import Callable

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Constant, Instruction, Integer, Value
from clscope.compiler.ir.operations import printf_layout
from clscope.compiler.ir.types import I8, I32
from clscope.compiler.tables import FIRST_PRIVATE, MOST_SITES, UNDEFINED_LABELS, SiteTable
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.areas import Area
from clscope.compiler.targets.opencl.functions import FunctionPrinter
from clscope.compiler.targets.opencl.memory import Place
from clscope.compiler.targets.opencl.objects import Objects
from clscope.native import functions as runtime
from clscope.native.layout import Action
from clscope.native.prototypes import Prototype

RuntimeRules = dict[Prototype, Callable[[Instruction], None]]

_MOST_NOTED_BYTES = 4096
_LARGEST_ZEROED = 1024


def site_number(word: Value) -> int:
    """The kernel is one function, so each site word is a constant."""
    assert isinstance(word, Integer)
    return word.value % MOST_SITES


class Reports:
    def __init__(self, printer: FunctionPrinter, objects: Objects, sites: SiteTable) -> None:
        self.body, self.memory, self.objects, self.sites = (
            printer.body,
            printer.memory,
            objects,
            sites,
        )
        self.facts, self.interface = printer.areas.facts, printer.areas.interface
        self.areas = printer.areas
        self.strings: set[Area] = set()
        """What printf may be given."""
        own = sites.functions[sites.entry].sites
        labels = [site.hazard.label for site in own if site.hazard]
        first = UNDEFINED_LABELS.start
        self._nan_labels = 1 + max((label for label in labels if label < first), default=0)
        self.labels = self._nan_labels + max(max(labels, default=0) + 1 - first, 0)
        """The length of an array of births."""
        instructions = printer.function.instructions()
        self._has_births = any(each.detail is runtime.TAINT_BORN for each in instructions)
        self.shares_births = self._has_births and (
            any(map(self.facts.taints.in_object, self.facts.unit.objects))
            or any(each.op == "collective" for each in instructions)
        )
        self._notes_origins = any(
            each.detail in (runtime.UNINITIALIZED_STORE, runtime.UNINITIALIZED_COPY)
            for each in instructions
            if each.op == "runtime"
        )

    def rules(self) -> RuntimeRules:
        return {
            runtime.FAULT: self._fault,
            runtime.SUBSCRIPT_FAULT: self._subscript,
            runtime.DIVISION_FAULT: self._division,
            runtime.IMAGE_FAULT: self._image,
            runtime.REFUTED: lambda call: self.report("CS_KIND_REFUTED", call.operands[0]),
            runtime.VALUE_FAULT: self._value_fault,
            runtime.TAINT_BORN: self._taint_born,
            runtime.TAINT_USED: lambda call: self._taint_used(
                call, self.body.one(call.operands[1])
            ),
            runtime.TAINTS_COPIED: self._taints_copied,
            runtime.UNINITIALIZED_USE: lambda call: self._call("cs_use", *call.operands),
            runtime.UNINITIALIZED_STORE: self._uninitialized_store,
            runtime.UNINITIALIZED_COPY: self._uninitialized_copy,
            runtime.COPY_OPTIONAL_SHADOW: self._copy_optional_shadow,
            runtime.FREEZE_MEMORY: self._freeze,
        }

    def macros(self) -> dict[str, int]:
        return {
            "FIRST_PRIVATE": FIRST_PRIVATE,
            "NAN_LABELS": self._nan_labels,
            "LABELS": self.labels,
            "SHARES_BIRTHS": self.shares_births,
        }

    def declarations(self) -> list[str]:
        notes, launch = "0", "0"
        if self._notes_origins:
            notes, launch = self.interface.pointer("origins"), self.interface.number("launch")
        lines = ["uint cs_faults = 0;"]
        if "uninitialized" in self.facts.variant.checks:
            lines.append(f"cs_origins cs_notes = {{(volatile __global ulong *){notes}, {launch}}};")
        if self.facts.taints:
            lines.append("cs_birth cs_births[CS_LABELS];")
        if self.shares_births:  # A tainted value may then be one that the work-item has not made.
            lines.append("for (uint n = 0; n < CS_LABELS; n++) cs_births[n].head = 0;")
        return lines

    def _text(self, *arguments: Value | str) -> str:
        return ", ".join(a if isinstance(a, str) else self.body.one(a) for a in arguments)

    def _call(self, function: str, *arguments: Value | str) -> None:
        self.body.add(f"{function}({self._text(*arguments)});")

    def report(self, kind: Value | str, site: Value, *values: Value | str) -> None:
        key = f"cs_key({self._text(kind)}, {site_number(site)}, 0, 0)"
        self._call("cs_report", "cs", key, *(*values, "0", "0", "0")[:3])

    def _failed(self, kind: str, site: Value, id: Value | str, *values: Value | str) -> None:
        self._call("cs_fault", f"CS_KIND_{kind}", site, id, *(*values, "0", "0", "0")[:3])
        self._call("cs_mark_faulted", site)

    def _fault(self, call: Instruction) -> None:
        """As `cs_fault` on the CPU, but a misaligned access is skipped: a GPU would trap."""
        body, objects, (site, id, *_, action) = self.body, self.objects, call.operands
        room, offset, size = map(body.one, call.operands[2:5])
        assert isinstance(action, Integer)
        writes = bool(action.value & Action.WRITES)
        reads = action.value != Action.WRITES and not action.value & Action.ONLY_STORES

        def is_in_parent(root: Value) -> str:
            if not objects.is_buffer(root):
                return "0"
            number = self.facts.unit.objects[root].id
            start, whole = (self.interface.number(n, number) for n in ("start", "parent_size"))
            return f"cs_fits({start} + {offset}, {size}, {whole})"

        def is_forbidden(root: Value) -> str:
            tests = [f"!{objects.field(root, 'read_size')}"] if reads else []
            if writes:
                tests.append(f"!{objects.field(root, 'write_size')}")
            return f"({' || '.join(tests)})"

        def is_constant(root: Value) -> str:
            return str(int(writes and self.facts.unit.objects[root].space == types.CONSTANT))

        outside = body.variable("bool", f"!cs_fits({offset}, {size}, {room})")
        reasons = (
            f"({outside} && !{objects.for_id(id, is_in_parent, '0')})",
            objects.for_id(id, is_constant, "0"),
            f"{offset} % {self.sites.find(site_number(site)).alignment or 1}",
        )
        skipped = body.variable("bool", " || ".join(reasons))
        kind = (
            f"{outside} ? CS_KIND_BOUNDS : "
            f"{objects.for_id(id, is_forbidden, '0')} ? CS_KIND_PERMISSION : CS_KIND_ALIGNMENT"
        )
        how = f"cs_pair({action.value & ~Action.ONLY_STORES}, {skipped})"
        self._call("cs_fault", kind, site, id, offset, size, how)
        body.add(f"if ({outside} || {skipped}) cs_mark_faulted({body.one(site)});")
        body.define(call, [f"!{skipped}"])

    def _subscript(self, call: Instruction) -> None:
        self._failed("SUBSCRIPT", *call.operands)

    def _division(self, call: Instruction) -> None:
        self._failed("DIVISION", call.operands[0], "0")

    def _image(self, call: Instruction) -> None:
        site, id, *coordinates, writes = call.operands
        key = f"cs_key(CS_KIND_IMAGE, {site_number(site)}, 0, {self.body.one(id)})"
        wide = (f"(long){parts.signed(self.body.one(each), each.type)}" for each in coordinates)
        with self.body.inside(f"if (!cs_follows_fault({self.body.one(site)}))"):
            self._call("cs_record", "cs", key, "cs_item()", "cs_group_number()", "0", *wide, writes)
        self._call("cs_mark_faulted", site)

    def _value_fault(self, call: Instruction) -> None:
        site, kind, *operands = call.operands
        self.report(kind, site, *operands)

    # Taints

    def _shared_births(self) -> str:
        if not self.shares_births:
            return "0"
        start = self.interface.in_group_shadows(self.interface.number("first_birth"))
        return f"(volatile CS_SHADOWS ulong *){start}"

    def _taint_born(self, call: Instruction) -> None:
        site, label_and_lane, *operands = call.operands
        hazard = self.sites.find(site_number(site)).hazard
        assert hazard
        place = f"cs_pair({site_number(site)}, cs_birth_index({hazard.label}))"
        lane = f"{self.body.one(label_and_lane)} >> 8"
        self._call("cs_born", "cs_births", self._shared_births(), place, lane, *operands)

    def _taint_used(self, call: Instruction, taint: str) -> None:
        site = str(site_number(call.operands[0]))
        self._call("cs_taint_used", "cs", "cs_births", self._shared_births(), site, taint)

    def _byte(self, pointer: Value, distance: str) -> str:
        return self.memory.read(self.memory.place(pointer).moved(distance, 1), I8)[0]

    def _taints_copied(self, call: Instruction) -> None:
        body, (_, taints, size) = self.body, call.operands
        greatest = body.variable("uchar", "0")
        with body.counting(body.one(size)) as distance:
            body.add(f"{greatest} = max({greatest}, {self._byte(taints, distance)});")
        with body.inside(f"if ({greatest})"):
            self._taint_used(call, greatest)

    # Uninitialized values

    def _uninitialized_store(self, call: Instruction) -> None:
        self._call("cs_uninitialized_store", "cs_notes", *call.operands)

    def _uninitialized_copy(self, call: Instruction) -> None:
        body, (site, shadow, *_, required) = self.body, call.operands
        size, to, source, to_global = map(body.one, call.operands[2:6])
        with body.counting(f"({to_global} ? {size} : min({size}, {_MOST_NOTED_BYTES}ul))") as at:
            body.add(f"if ({self._byte(shadow, at)} == 0xFF) continue;")
            with body.inside(f"if (!{to_global})"):
                self._call(
                    "cs_uninitialized_store", "cs_notes", f"{to} + {at}", "1", f"{source} + {at}"
                )
                body.add(f"{at} |= 3; continue;")  # One note serves the whole word.
            if not isinstance(required, Constant):
                body.add(f"if (!{self._byte(required, at)}) continue;")
            self._call("cs_use", site, f"{source} + {at}")
            body.add("break;")

    def _copy_optional_shadow(self, call: Instruction) -> None:
        to, source, size, optional = call.operands
        with self.body.counting(self.body.one(size)) as at:
            byte = f"({self._byte(source, at)} | ~{self._byte(optional, at)})"
            self.memory.write(self.memory.place(to).moved(at, 1), I8, [byte])

    def _freeze(self, call: Instruction) -> None:
        """Keeps the vendor's compiler from taking a variable's bytes for undefined. One that may
        fit in registers is zeroed. A larger one gets a store at a place that looks unknown."""
        (alloca,) = call.operands
        assert isinstance(alloca, Instruction)
        place, size = self.memory.place(alloca), alloca.element_type.size
        if size <= _LARGEST_ZEROED:
            for start in range(0, size, 4):
                self.memory.write(place.moved(str(start), 4), I32, ["0"])
            return
        nothing = self.body.variable("ulong", f"{self.interface.number('slot')} >> 32")
        self.memory.write(place.moved(nothing, 1), I8, [nothing])

    def printf(self, call: Instruction) -> None:
        body, (*values, site) = self.body, call.operands
        arguments, size = printf_layout(values)
        given = "cs", self.interface.pointer("printed"), str(site_number(site)), str(size)
        record = body.variable("cs_bytes", f"cs_print({self._text(*given)}, cs_barriers)")
        area = Area(0, "__global", record)
        with body.inside(f"if ({record})"):
            for value, argument in zip(values, arguments, strict=True):
                place = Place([area], str(argument.start), True, 8)
                self.memory.write(place, value.type, self.memory.parts_for(value))
                if isinstance(value.type, types.PointerType):
                    self.strings.update(self.memory.targets.areas_of(value))
        body.define(call, [f"{record} ? 0 : -1"])
