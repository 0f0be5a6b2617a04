"""Prints an instrumented kernel as a whole program in OpenCL C."""

import re
from collections.abc import Collection
from functools import partial

from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.compilation import Compilation
from clscope.compiler.ir.model import Function, Instruction, Value
from clscope.compiler.ir.operations import Id
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.areas import Areas
from clscope.compiler.targets.opencl.assembly import print_assembly
from clscope.compiler.targets.opencl.atomics import Atomics
from clscope.compiler.targets.opencl.functions import FunctionPrinter, print_helper
from clscope.compiler.targets.opencl.groups import Groups
from clscope.compiler.targets.opencl.interface import Interface
from clscope.compiler.targets.opencl.manifest import LARGE_KERNEL, Cells, PrintedKernel
from clscope.compiler.targets.opencl.objects import Objects
from clscope.compiler.targets.opencl.races import Races
from clscope.compiler.targets.opencl.reports import Reports, RuntimeRules
from clscope.native import functions as runtime
from clscope.native import opencl_layout
from clscope.native.prototypes import Prototype


class KernelPrinter:
    def __init__(
        self,
        compilation: Compilation,
        helpers: list[Function],
        cells: dict[Value, Cells],
        converted: Collection[Value],
    ) -> None:
        """See `Targets` for `converted`."""
        self.compilation, self.facts, self.unit = compilation, compilation.facts, compilation.unit
        self.interface = Interface()
        self.areas = Areas(self.facts, self.interface)
        self.helpers = {function: f"helper{n}" for n, function in enumerate(helpers)}
        self.printer = printer = FunctionPrinter(
            self.unit.entry, self.areas, self.helpers, converted
        )
        self.body = printer.body
        self.objects = objects = Objects(printer)
        self.reports = Reports(printer, objects, compilation.explanations.sites)
        self.races = Races(printer, objects, cells)
        self.groups = Groups(printer, objects, self.reports, self.races)
        self._instructions = self.unit.entry.instructions()
        objects.remembers = any(i.detail is runtime.REMEMBER_OBJECT for i in self._instructions)
        self._runtime_rules: RuntimeRules = {
            **self.reports.rules(),
            **self.races.rules(),
            runtime.FIND_OBJECT: objects.find,
            runtime.REMEMBER_OBJECT: objects.remember,
            runtime.STOP: self._poll,
        }
        printer.rules |= {
            **objects.rules(),
            **self.groups.rules(),
            **Atomics(printer, compilation.program.options.c_language >= "CL2.0").rules(),
            "runtime": lambda call: self._runtime_rules[call.detail_as(Prototype)](call),
            "watch": self.races.watch,
            "printf": self.reports.printf,
            "assembly": partial(print_assembly, printer.memory),
            "id": self._id,
            "item": lambda query: self.body.define(query, ["cs_item()"]),
            "trap": self._trap,
            "ret": lambda _: self.body.add("goto cs_done;"),
            "unreachable": lambda _: self.body.add("goto cs_stopped;"),
        }

    def run(self) -> PrintedKernel:
        unit, facts, interface = self.unit, self.facts, self.interface
        name = "checked_" + re.sub(r"[^A-Za-z0-9]", "_", unit.signature.name)
        kernel = self._kernel(name)
        helpers = [print_helper(each, self.areas, self.helpers) for each in self.helpers]
        # The IR has no trace of this pragma, and a vendor's compiler may fuse what it finds.
        pragmas = ["#pragma OPENCL FP_CONTRACT OFF"] if self._forbids_contraction() else []
        source = "\n".join([self._runtime(), *pragmas, *self.areas.constants, *helpers, kernel])
        barriers = sum(each.op == "barrier" for each in self._instructions)
        strings = self.reports.strings & self.areas.contents.keys()
        return PrintedKernel(
            **vars(self.compilation.base_manifest(barriers)),
            source=source,
            name=name,
            is_large=len(self._instructions) > LARGE_KERNEL,
            pointers=list(interface.pointers),
            numbers=list(interface.numbers),
            cells=[(unit.objects[root].id, each) for root, each in self.races.cells.items()],
            watched_sites=list(self.races.sites),
            release_bits=self.races.release_bits,
            has_ticks=self.races.has_ticks,
            has_copies=self.races.has_copies,
            claims_work=self.races.claims_work(),
            tainted=unit.ids(filter(facts.taints.in_object, unit.objects)),
            shared_births=self.reports.labels if self.reports.shares_births else 0,
            has_collectives=self.groups.has_collectives,
            exposed=unit.ids(facts.pointers.exposed & unit.objects.keys()),
            has_assembly=any(each.op == "assembly" for each in self._instructions),
            may_unset=unit.ids(facts.uninitialized.buffers_given_uninitialized),
            strings=sorted((a.fixed_address, self.areas.contents[a].hex()) for a in strings),
        )

    def _forbids_contraction(self) -> bool:
        texts = self.compilation.program.sources.values()
        return any(re.search(r"OPENCL\s+FP_CONTRACT\s+OFF", text) for text in texts)

    def _runtime(self) -> str:
        macros = {
            **self.reports.macros(),
            **self.races.macros(),
            "SUB_GROUPS": self.groups.has_sub_groups,
            "SUB_GROUP_SIZE": self.facts.variant.sub_group_size,
        }
        files = {
            "base": True,
            "reports": True,
            "uninitialized": "uninitialized" in self.facts.variant.checks,
            "values": bool(self.facts.taints),
            "ordering": self.races.has_clock,
            "races": self.facts.checks_races,
            "groups": self.groups.meets or self.groups.has_collectives,
        }
        lines = (
            f"#define CS_{k} {v if isinstance(v, str) else int(v)}\n" for k, v in macros.items()
        )
        texts = (opencl_layout.source(name) for name, is_needed in files.items() if is_needed)
        return "\n".join([opencl_layout.declarations(), "".join(lines), *texts])

    def _kernel(self, name: str) -> str:
        body, interface = self.body, self.interface
        self._load_arguments()
        if not (self.facts.shape or self.groups.is_convergent):
            # General code may be given more groups than would ever end.
            body.add("if (cs->stop) { cs_report(cs, CS_KIND_STOPPED, 0, 0, 0); return; }")
        self.groups.begin()
        self.printer.print_blocks()
        self.groups.end()
        slot = f"({interface.pointer('slots')} + {interface.number('slot')})"
        setup = [
            *self.areas.locals,
            f"cs_slot cs = (cs_slot){slot};",
            "uint cs_iterations = 0;",
            *self.objects.declarations(),
            *self.reports.declarations(),
            *self.races.declarations(),
            *self.groups.declarations(),
            *interface.group_setup(),
        ]
        declarations = [*self.printer.private_declarations(), *body.declarations()]
        lines = [*declarations, *(f"    {line}" for line in setup), *body.statements]
        return "\n".join([interface.heading(name), "{", *lines, "}\n"])

    def _load_arguments(self) -> None:
        used = {value for each in self._instructions for value in each.operands}
        for parameter in filter(used.__contains__, self.unit.entry.parameters):
            id, type = self.unit.objects[parameter].id, parameter.type
            if not is_pointer(parameter):
                words = [self.interface.number("value", id, n) for n in range(-(-type.size // 8))]
                self.body.known[parameter] = variables = self.body.variables(parameter)
                self.body.assign(variables, parts.from_pieces(words, 64, type))
            elif self.facts.variant.offset_pointers and self.objects.is_buffer(parameter):
                self.body.known[parameter] = [self.interface.number("pointer_offset", id)]

    def _id(self, query: Instruction) -> None:
        (field, dimension), fixed = query.detail_as(Id), self.facts.variant.local_size
        if fixed and field in ("local_size", "enqueued_local_size"):
            value = str(fixed[dimension])
        elif field == "enqueued_local_size":
            value = self.interface.number("local_size", index=dimension)
        elif not fixed and field in ("global_id", "global_offset"):
            far = self.interface.number("far_offset", index=dimension)
            value = f"get_{field}({dimension}) + {far}"
        else:
            value = "get_work_dim()" if field == "work_dim" else f"get_{field}({dimension})"
            value = f"(uint){value}" if fixed else value  # They are all below 2**31.
        self.body.define(query, [value])

    def _poll(self, call: Instruction) -> None:
        with self.body.inside("if (cs_should_stop())"):
            self.reports.report("CS_KIND_STOPPED", call.operands[0])
            self.body.add("goto cs_stopped;")

    def _trap(self, trap: Instruction) -> None:
        self.reports.report("CS_KIND_TRAP", trap.operands[0])
        self.body.add("cs->stop = 1; goto cs_stopped;")
