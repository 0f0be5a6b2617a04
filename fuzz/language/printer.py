"""Prints a kernel as OpenCL C. Names at program scope start with the kernel's name, so that the
texts of many kernels can be joined into one program."""

from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.types import Array, Pointer, Record, Scalar, Type, Vector

_SUFFIXES = {"int": "", "uint": "u", "long": "L", "ulong": "UL", "float": "f", "double": ""}


class Listing:
    def __init__(self, kernel: s.Kernel) -> None:
        self._prefix = f"{kernel.name}_"
        self._typedefs: dict[str, str] = {}
        self._rows: list[tuple[str, s.Statement | None]] = []
        nodes = dict.fromkeys(s.walk(kernel))
        for node in nodes:
            if isinstance(node, s.Declare) and node.object.space == "constant":
                self._rows.append((self._simple_statement(node) + ";", node))
        for node in nodes:
            if isinstance(node, s.Function):
                self._function(self._declarator(node.type, self._prefix + node.name), node)
        self._function(f"kernel void {kernel.name}", kernel)
        # Without contraction, each floating-point operation has one correct result.
        head = ["#pragma OPENCL FP_CONTRACT OFF", *self._typedefs.values()]
        self.source = "\n".join([*head, *(text for text, _ in self._rows)]) + "\n"
        numbered = enumerate(self._rows, len(head) + 1)
        self.lines = {statement: line for line, (_, statement) in numbered if statement}

    def _function(self, head: str, function: s.Function | s.Kernel) -> None:
        parameters = ", ".join(self._declarator(p.type, p.name) for p in function.parameters)
        self._rows.append((f"{head}({parameters}) {{", None))
        self._block(function.body, "    ")
        self._rows.append(("}", None))

    def _block(self, block: s.Block, indent: str) -> None:
        for statement in block:
            match statement:
                case s.Declare(s.Object(space="constant")):
                    continue
                case s.If(condition, body, otherwise):
                    self._rows.append((f"{indent}if ({self._bare(condition)}) {{", statement))
                    self._block(body, indent + "    ")
                    if otherwise:
                        self._rows.append((f"{indent}}} else {{", None))
                        self._block(otherwise, indent + "    ")
                    self._rows.append((f"{indent}}}", None))
                case s.For(counter, start, condition, following, body):
                    first = self._simple_statement(s.Let(counter, start))
                    step = self._simple_statement(s.Assign(counter, following))
                    header = f"for ({first}; {self._bare(condition)}; {step}) {{"
                    self._rows.append((indent + header, statement))
                    self._block(body, indent + "    ")
                    self._rows.append((f"{indent}}}", None))
                case _:
                    self._rows.append((f"{indent}{self._simple_statement(statement)};", statement))

    def _simple_statement(self, statement: s.Statement) -> str:
        match statement:
            case s.Let(variable, value):
                initialiser = f" = {self._bare(value)}" if value else ""
                return self._declarator(variable.type, variable.name) + initialiser
            case s.Assign(variable, value):
                return f"{variable.name} = {self._bare(value)}"
            case s.Declare(declared, values):
                text = self._declarator(declared.type, self._place(declared))
                if declared.space != "private":
                    text = f"{declared.space} {text}"
                if declared.alignment:
                    text += f" __attribute__((aligned({declared.alignment})))"
                return text if values is None else f"{text} = {{{self._list(values) or 0}}}"
            case s.Store(s.Packed(type, _, pointer, index), value):
                return f"vstore{type.lanes}({self._list((value, index, pointer))})"
            case s.Store(place, value, operator):
                return f"{self._place(place)} {operator}= {self._bare(value)}"
            case s.Atomic(operation, place, value):
                return f"atomic_{operation}(&{self._place(place)}, {self._bare(value)})"
            case s.Barrier(spaces):
                return f"barrier({' | '.join(f'CLK_{x.upper()}_MEM_FENCE' for x in spaces)})"
            case s.Jump(keyword):
                return keyword
            case s.Result(value):
                return f"return {self._bare(value)}"
        raise NotImplementedError(statement)

    def _declarator(self, type: Type, name: str) -> str:
        match type:
            case Array(element, length):
                return self._declarator(element, f"{name}[{length}]")
            case Pointer(target, space, is_const, may_alias):
                target_name = self._declarator(target, "").strip()
                if may_alias:
                    alias = f"{self._prefix}any_{target_name}"
                    definition = f"typedef {target_name} __attribute__((may_alias)) {alias};"
                    self._typedefs[alias], target_name = definition, alias
                return f"{space} {'const ' if is_const else ''}{target_name} *{name}"
            case Record():
                alias, keyword = self._prefix + type.name, "union" if type.is_union else "struct"
                fields = [self._declarator(field, f"f{n}") for n, field in enumerate(type.fields)]
                self._typedefs[alias] = f"typedef {keyword} {{ {'; '.join(fields)}; }} {alias};"
                return f"{alias} {name}"
        return f"{type.name} {name}"

    def _place(self, place: s.Place) -> str:
        match place:
            case s.Object(_, space, name):
                return self._prefix + name if space == "constant" else name
            case s.Subscript(_, _, pointer, index):
                text = self._operand(pointer)
                is_name = isinstance(pointer, s.Variable)
                return f"{text if is_name else f'({text})'}[{self._bare(index)}]"
            case s.Element(_, _, array, index):
                return f"{self._place(array)}[{self._bare(index)}]"
            case s.Member(_, _, record, position):
                return f"{self._place(record)}.f{position}"
            case s.Lanes(_, _, vector, lanes):
                return self._place(vector) + _selector(lanes)
            case s.Packed(type, _, pointer, index):
                return f"vload{type.lanes}({self._list((index, pointer))})"
        raise NotImplementedError(place)

    def _list(self, expressions: tuple[s.Expression, ...]) -> str:
        return ", ".join(map(self._bare, expressions))

    def _operand(self, expression: s.Expression) -> str:
        text = self._bare(expression)
        is_infix = isinstance(expression, s.Binary | s.Comparison | s.Logical | s.Conditional)
        return f"({text})" if is_infix else text

    def _bare(self, expression: s.Expression) -> str:
        match expression:
            case s.Literal(type, value):
                return _literal(type, value)
            case s.Variable(_, name):
                return name
            case s.WorkItem(_, function, dimension):
                return f"get_{function}({dimension})"
            case s.Cast(type, operand):
                return self._cast(type, operand)
            case s.Binary() | s.Comparison() | s.Logical():
                left, right = self._operand(expression.left), self._operand(expression.right)
                return f"{left} {expression.operator} {right}"
            case s.Conditional(_, condition, chosen, otherwise):
                text = "{} ? {} : {}".format(*map(self._operand, (condition, chosen, otherwise)))
                # C would leave the result as an int, which selects another overload of a builtin.
                narrow = expression.type in types.NARROW
                return f"({types.number(expression.type).name})({text})" if narrow else text
            case s.Builtin(_, name, arguments):
                return f"{name}({self._list(arguments)})"
            case s.Swizzle(_, operand, lanes):
                return f"({self._bare(operand)}){_selector(lanes)}"
            case s.VectorLiteral(type, parts):
                return f"({type.name})({self._list(parts)})"
            case s.Load(_, place):
                return self._place(place)
            case s.Address(_, place):
                return f"&{self._place(place)}"
            case s.Misalignment(_, declared):
                return f"((size_t)&{declared.name} % {declared.alignment})"
            case s.Call(_, function, arguments):
                return f"{self._prefix}{function.name}({self._list(arguments)})"
        raise NotImplementedError(expression)

    def _cast(self, type: Type, operand: s.Expression) -> str:
        name = self._declarator(type, "").strip()
        if isinstance(type, Scalar | Vector):
            source = types.number(operand.type)
            if source.scalar.kind == "f" and type.scalar.kind != "f":
                return f"convert_{name}_sat({self._bare(operand)})"
            if isinstance(source, Vector):
                return f"convert_{name}({self._bare(operand)})"
            if isinstance(type, Vector):
                return f"(({name})({self._bare(operand)}))"
        return f"({name}){self._operand(operand)}"


def _selector(lanes: tuple[int, ...]) -> str:
    return ".s" + "".join(f"{lane:x}" for lane in lanes)


def _literal(type: Scalar, value: int | float) -> str:
    if type in types.NARROW:
        return f"({type.name}){value}"
    suffix = _SUFFIXES[type.name]
    if type.kind == "i" and value == -(1 << type.bits - 1):  # Its magnitude is of a wider type.
        return f"({value + 1}{suffix} - 1)"
    return f"{float(value) if type.kind == 'f' else value}{suffix}"
