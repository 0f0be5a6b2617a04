"""Prints the blocks of a function: each becomes a label, and each phi a copy on the way there."""

from collections.abc import Callable, Iterable

from clscope.compiler.analysis.pointers import is_pointer
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.model import Block, Function, Instruction, Value
from clscope.compiler.ir.opcodes import DEBUG_RECORDS, Op
from clscope.compiler.targets.opencl import arithmetic, builtins, parts
from clscope.compiler.targets.opencl.areas import Areas
from clscope.compiler.targets.opencl.body import Body
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.targets.opencl.memory import Memory
from clscope.compiler.targets.opencl.targets import Targets

Rules = dict[Op, Callable[[Instruction], None]]

_ON_POINTERS = ("getelementptr", "addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr")


class FunctionPrinter:
    """It knows LLVM's own instructions. The kernel's printer adds `rules` for the rest."""

    def __init__(
        self,
        function: Function,
        areas: Areas,
        helpers: dict[Function, str],
        converted: Iterable[Value] = (),
    ) -> None:
        """`helpers` has the name in C of each function that may be called."""
        self.function, self.areas, self.helpers = function, areas, helpers
        self.body = Body()
        self.targets = Targets(areas, function, converted)
        self.memory = memory = Memory(self.body, self.targets)
        self.rules: Rules = {
            "load": memory.load,
            "store": memory.store,
            "copy": memory.copy,
            "fill": memory.fill,
            "alloca": self._alloca,
            "phi": self._phi,
            "call": self._call,
            "br": self._branch,
            "switch": self._branch,
            **dict.fromkeys(DEBUG_RECORDS, lambda _: None),
        }
        self._order = ControlFlow(function).order
        self._labels = {block: f"block{n}" for n, block in enumerate(self._order)}
        self._incoming: dict[Value, parts.Parts] = {}
        self._block = self._order[0]

    def print_blocks(self) -> None:
        body, line = self.body, 0
        for block in self._order:
            self._block = block
            body.label(self._labels[block])
            for instruction in block.instructions:
                if instruction.location and instruction.location.line not in (0, line):
                    line = instruction.location.line
                    body.add(f"// line {line}")
                self.rules.get(instruction.op, self._compute)(instruction)

    def private_declarations(self) -> list[str]:
        own = {*self.function.instructions(), *self.function.parameters}
        return [f"    {text}" for root, text in self.areas.privates.items() if root in own]

    def _compute(self, instruction: Instruction) -> None:
        body, op = self.body, instruction.op
        if op in _ON_POINTERS or (
            is_pointer(instruction) and op in ("select", "freeze", "bitcast")
        ):
            body.define(instruction, self.memory.pointer_arithmetic(instruction))
        elif op == "icmp" and is_pointer(instruction.operands[0]):
            left, right = (self.memory.address(each) for each in instruction.operands)
            body.define(instruction, [arithmetic.related(instruction.predicate, left, right)])
        elif (moved := arithmetic.moved_parts(body, instruction)) is not None:
            body.known[instruction] = moved
        elif op in arithmetic.RULES:
            body.define(instruction, arithmetic.RULES[op](body, instruction))
        else:
            raise Unsupported(f"it uses the compiler builtin behind LLVM's `{op}`")

    def _alloca(self, alloca: Instruction) -> None:
        self.body.known[alloca] = ["0ul"]

    def _incoming_of(self, phi: Instruction) -> parts.Parts:
        if phi not in self._incoming:
            self._incoming[phi] = self.body.variables(phi)
        return self._incoming[phi]

    def _phi(self, phi: Instruction) -> None:
        self.body.define(phi, self._incoming_of(phi))

    def _jump(self, target: Block) -> str:
        moves: list[str] = []
        for phi in target.phis():
            values = self.memory.parts_for(phi.operands[phi.targets.index(self._block)], phi)
            moves += (f"{a} = {b}; " for a, b in zip(self._incoming_of(phi), values, strict=True))
        jump = f"goto {self._labels[target]};"
        return f"{{ {''.join(moves)}{jump} }}" if moves else jump

    def _branch(self, branch: Instruction) -> None:
        body, targets = self.body, branch.targets
        if branch.op == "switch":
            with body.inside(f"switch ({body.one(branch.operands[0])})"):
                for value, target in zip(branch.operands[1:], targets[1:], strict=True):
                    body.add(f"case {body.one(value)}: {self._jump(target)}")
            body.add(self._jump(targets[0]))
            return
        if branch.operands:
            body.add(f"if ({body.one(branch.operands[0])}) {self._jump(targets[0])}")
        body.add(self._jump(targets[-1]))

    def _call(self, call: Instruction) -> None:
        body = self.body
        if not call.callee.defined:
            body.define(call, builtins.call(body, call))
            return
        results = body.known[call] = body.variables(call)
        given = [part for value in call.operands for part in body.of(value)]
        arguments = ", ".join([*given, *(f"&{each}" for each in results)])
        body.add(f"{self.helpers[call.callee]}({arguments});")


def print_helper(function: Function, areas: Areas, helpers: dict[Function, str]) -> str:
    """A pure function from the library of builtins. Its result comes back through pointers."""
    printer = FunctionPrinter(function, areas, helpers)
    body, parameters = printer.body, list[str]()
    for position, parameter in enumerate(function.parameters):
        c_types = parts.c_types(parameter.type)
        body.known[parameter] = names = [f"a{position}_{n}" for n in range(len(c_types))]
        parameters += map("{} {}".format, c_types, names)
    c_types = parts.c_types(function.result)
    results = [f"*result{n}" for n in range(len(c_types))]
    parameters += map("__private {} {}".format, c_types, results)

    def leave(instruction: Instruction) -> None:
        if instruction.operands:
            body.assign(results, body.of(instruction.operands[0]))
        body.add("return;")

    printer.rules |= {"ret": leave, "unreachable": leave, "trap": lambda _: None}
    printer.print_blocks()
    lines = [*printer.private_declarations(), *body.declarations(), *body.statements]
    return "\n".join(
        [f"static void {helpers[function]}({', '.join(parameters)})", "{", *lines, "}\n"]
    )
