"""Prints a module as LLVM IR. An operation of clscope's own is printed as a call."""

import re
from collections.abc import Callable, Iterable
from operator import attrgetter

from clscope.compiler.ir import types
from clscope.compiler.ir.metadata import Location
from clscope.compiler.ir.model import (
    Aggregate,
    Block,
    Constant,
    Expression,
    Function,
    Global,
    Instruction,
    Module,
    Value,
)
from clscope.compiler.ir.opcodes import BINARY, CASTS, DEBUG_RECORDS, LLVM_OPS
from clscope.compiler.ir.types import VOID, Type
from clscope.compiler.tables import Site
from clscope.native.prototypes import Prototype

_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")


def render(module: Module, functions: Iterable[Function] | None = None) -> str:
    """The module's text: with all its functions, or only with `functions`."""
    return _Printer(module).module_text(functions or module.functions.values())


def _describe(detail: object) -> str:
    """A short text for the detail of one of clscope's operations."""
    if isinstance(detail, Prototype):
        return detail.name
    if isinstance(detail, Site):
        return detail.kind
    if isinstance(detail, tuple):
        return ".".join(str(part) for part in detail if isinstance(part, str | int))
    return "" if detail is None else str(detail)


def quote(name: str) -> str:
    """A name as LLVM spells it after its sigil: in quotes and escaped, unless it is plain."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    data = name.encode(errors="surrogateescape")
    return (
        '"' + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:02X}" for b in data) + '"'
    )


class _Printer:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.flat = module.is_flat
        self.type: Callable[[Type], str] = attrgetter("flat" if self.flat else "text")
        self.names: dict[Value | Block, str] = {}
        self.locations: dict[Location, str] = {}
        self.operations: dict[tuple[str, str, str], str] = {}
        """The function that stands for each operation, by its name, result and parameters."""

    def module_text(self, functions: Iterable[Function]) -> str:
        module = self.module
        body = [self.variable(variable) for variable in module.globals.values()]
        for function in functions:
            body += self.function(function)
        for (_, result, parameters), symbol in self.operations.items():
            body.append(f"declare {result} {symbol}({parameters})")
        structs = [f"{s.name} = type {s.body}" for s in module.structs.values() if not self.flat]
        metadata = [f"{name} = {text}" for name, text in module.metadata.texts.items()]
        return "\n".join([*module.header, *structs, *body, *metadata, ""])

    def variable(self, variable: Global) -> str:
        words = [self.value(variable), "=", *variable.linkage]
        if variable.space and not self.flat:
            words.append(f"addrspace({variable.space})")
        words += ["constant" if variable.constant else "global", self.type(variable.content)]
        if variable.initializer:
            words.append(self.value(variable.initializer))
        tail = [f'section "{variable.section}"'] if variable.section else []
        tail += [f"align {variable.align}"] if variable.align else []
        tail += [f"{key} {value}" for key, value in variable.metadata.items()]
        return ", ".join([" ".join(words), *tail])

    def function(self, function: Function) -> list[str]:
        self.name_locals(function)
        parameters = []
        for parameter in function.parameters:
            name = self.names[parameter] if function.defined else ""
            parameters.append(" ".join([self.type(parameter.type), *parameter.attributes, name]))
        if function.variadic:
            parameters.append("...")
        call = f"{self.value(function)}({', '.join(parameters)})"
        words = [*function.prefix, self.type(function.result), call, *function.attributes]
        metadata = [f"{key} {value}" for key, value in function.metadata.items()]
        if not function.defined:
            return [" ".join(["declare", *metadata, *words])]
        lines = [" ".join(["define", *words, *metadata, "{"])]
        for block in function.blocks:
            lines.append(f"{self.names[block][1:]}:")
            lines += map(self.instruction, block.instructions)
        return [*lines, "}"]

    def name_locals(self, function: Function) -> None:
        """Gives each parameter, block and result a unique name, or else the next number."""
        named: list[Value | Block] = [*function.parameters]
        for block in function.blocks:
            named.append(block)
            named += [i for i in block.instructions if i.type is not VOID]
        self.names = {}
        taken: set[str] = set()
        unnamed = 0
        for position, value in enumerate(named):
            if name := value.name:
                while name in taken:
                    name = f"{name}.{position}"
                taken.add(name)
                self.names[value] = "%" + quote(name)
            else:
                self.names[value] = f"%{unnamed}"
                unnamed += 1

    def location(self, location: Location) -> str:
        if location not in self.locations:
            outer = location.inlined_at
            prefix = "distinct " if location.distinct else ""
            self.locations[location] = self.module.metadata.add(
                f"{prefix}!DILocation(line: {location.line}, "
                f"column: {location.column}, scope: {location.scope}"
                + (f", inlinedAt: {self.location(outer)})" if outer else ")")
            )
        return self.locations[location]

    def typed(self, value: Value) -> str:
        return f"{self.type(value.type)} {self.names.get(value) or self.value(value)}"

    def list(self, values: "list[Value]") -> str:
        return ", ".join(map(self.typed, values))

    def value(self, value: Value) -> str:
        if value in self.names:
            return self.names[value]
        if isinstance(value, Aggregate):
            parts = [self.typed(element) for element in value.elements]
            if isinstance(value.type, types.StructType):
                return value.type.enclose(parts)
            brackets = "<>" if isinstance(value.type, types.VectorType) else "[]"
            return brackets[0] + ", ".join(parts) + brackets[1]
        if isinstance(value, Constant):
            return value.name
        if isinstance(value, Expression):
            if self.flat and value.op == "addrspacecast":
                return self.value(value.operands[0])
            rest = self.list(value.operands) if value.op in BINARY else self.rest(value)
            return f"{' '.join([value.op, *value.flags])} ({rest})"
        if isinstance(value, Global | Function):
            return "@" + quote(value.name)
        raise ValueError(f"a use of `{value.name}`, which is not in this function")

    def instruction(self, made: Instruction) -> str:
        op = made.op
        if op in DEBUG_RECORDS and made.location:
            operands = map(self.typed, made.operands)
            parts = [*operands, *made.record_arguments, self.location(made.location)]
            return f"    {op}({', '.join(parts)})"
        if op in LLVM_OPS:
            word = "bitcast" if self.flat and op == "addrspacecast" else op
            text = " ".join([word, *made.flags, self.rest(made)])
            if made.align:
                text += f", align {made.align}"
        else:
            text = self.operation(made)
        if made.location:
            text += f", !dbg {self.location(made.location)}"
        for key, value in made.metadata.items():
            text += f", {key} {value}"
        return f"  {text}" if made.type is VOID else f"  {self.names[made]} = {text}"

    def operation(self, made: Instruction) -> str:
        """One of clscope's operations, as a call of a function that stands for it."""
        name = f"clscope.{made.op}.{_describe(made.detail)}".rstrip(".")
        result = self.type(made.type)
        key = name, result, ", ".join(self.type(value.type) for value in made.operands)
        if key not in self.operations:
            overloads = sum(known == name for known, _, _ in self.operations)
            self.operations[key] = "@" + quote(f"{name}.{overloads}" if overloads else name)
        return f"call {result} {self.operations[key]}({self.list(made.operands)})"

    def rest(self, made: Instruction) -> str:
        """What follows the opcode and its flags."""
        op, operands, detail = made.op, made.operands, made.detail
        if op in BINARY:
            return f"{self.typed(operands[0])}, {self.value(operands[1])}"
        if op in CASTS:
            return f"{self.typed(operands[0])} to {self.type(made.type)}"
        match op:
            case "br":
                labels = [f"label {self.names[target]}" for target in made.targets]
                return ", ".join([*map(self.typed, operands), *labels])
            case "load":
                return f"{self.type(made.type)}, {self.typed(operands[0])} {detail or ''}".rstrip()
            case "store" | "atomicrmw" | "cmpxchg" | "fence":
                return f"{self.list(operands)} {detail or ''}".strip()
            case "getelementptr":
                return f"{self.type(made.element_type)}, {self.list(operands)}"
            case "icmp" | "fcmp":
                return f"{detail} {self.typed(operands[0])}, {self.value(operands[1])}"
            case "call":
                return self.call(made)
            case "phi":
                pairs = zip(operands, made.targets, strict=True)
                incoming = [f"[ {self.value(value)}, {self.names[b]} ]" for value, b in pairs]
                return f"{self.type(made.type)} {', '.join(incoming)}"
            case "alloca":
                return self.type(made.element_type)
            case "switch":
                pairs = zip(operands, made.targets, strict=True)
                first, *cases = [f"{self.typed(v)}, label {self.names[b]}" for v, b in pairs]
                return "\n    ".join([f"{first} [", *cases]) + "\n  ]"
            case "extractvalue" | "insertvalue":
                return ", ".join([self.list(operands), *map(str, made.indices)])
            case "ret" if not operands:
                return "void"
        return self.list(operands)

    def call(self, made: Instruction) -> str:
        callee, result = made.callee, self.type(made.type)
        if callee.variadic:
            result += f" ({', '.join([*(self.type(p.type) for p in callee.parameters), '...'])})"
        if not made.notes.call_attributes:
            return f"{result} {self.value(callee)}({self.list(made.operands)})"
        prefix, each, whole = made.notes.call_attributes
        arguments = [
            " ".join([self.type(value.type), *attributes, self.value(value)])
            for value, attributes in zip(made.operands, each, strict=True)
        ]
        return " ".join([*prefix, result, f"{self.value(callee)}({', '.join(arguments)})", *whole])
