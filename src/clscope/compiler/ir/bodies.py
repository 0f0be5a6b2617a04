"""Reads the body of a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clscope.charsets import decode_bytewise
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Block, CallAttributes, Function, Instruction, Module, Value
from clscope.compiler.ir.opcodes import BINARY, CASTS, DEBUG_RECORDS, LLVM_OPS_BY_NAME, Op
from clscope.compiler.ir.operations import Assembly
from clscope.compiler.ir.strings import unescape
from clscope.compiler.ir.tokens import IRError, Tokens
from clscope.compiler.ir.types import Type
from clscope.compiler.ir.values import FLAGS, ValueReader, name_of

_TAIL = frozenset({"tail", "musttail", "notail"})


@contextmanager
def quoting_line_on_error(line: Callable[[], str]) -> Iterator[None]:
    """Turns whatever malformed IR makes the reader raise into one error that quotes the line."""
    try:
        yield
    except (ValueError, LookupError, RecursionError) as error:
        cause = str(error) if isinstance(error, ValueError) else "it is cut short or undefined"
        raise IRError(f"cannot read the LLVM IR `{line().strip()[:200]}`: {cause}") from None


class BodyReader(ValueReader):
    """A recursive-descent parser for one function's instructions, which stand one on a line.

    `_READERS` names the method for each opcode. That method is given the tokens after the opcode
    and its flags, and fills in the instruction `made`.
    """

    def __init__(
        self,
        module: Module,
        struct_lines: dict[str, str],
        groups: dict[str, tuple[str, ...]],
        function: Function,
        names: list[str],
    ) -> None:
        super().__init__(module, struct_lines)
        self.groups = groups
        """The module's attribute groups, by reference, such as `#0`."""
        self.function = function
        self.values: dict[str, Value] = dict(zip(names, function.parameters, strict=True))
        self.forward: dict[Value, str] = {}
        """Placeholders for the values that are used before their definition, with their tokens."""
        self.labels: dict[str, Block] = {}

    def read(self, lines: list[str]) -> list[Block]:
        blocks: list[Block] = []
        line = ""
        with quoting_line_on_error(lambda: line):
            for line in lines:
                if line[0] != " ":
                    blocks.append(self.label("%" + Tokens(line).take()))
                    continue
                if not blocks:  # An entry block with no label takes the next free number.
                    unnamed = sum(not parameter.name for parameter in self.function.parameters)
                    blocks.append(self.label(f"%{unnamed}"))
                blocks[-1].instructions.append(self.instruction(Tokens(line)))
            self.function.blocks = blocks
            self.function.replace({early: self.values[n] for early, n in self.forward.items()})
            if not all(block.instructions for block in (*self.labels.values(), *blocks)):
                raise ValueError("a block is empty or missing")
        return blocks

    def label(self, token: str) -> Block:
        if token not in self.labels:
            self.labels[token] = Block("" if token[1:].isdigit() else name_of(token))
        return self.labels[token]

    def target(self, tokens: Tokens) -> Block:
        tokens.expect("label")
        return self.label(tokens.take())

    def local(self, token: str, type: Type) -> Value:
        value = self.values.get(token)
        if value is None:
            value = Value(type)
            self.forward[value] = token
        return value

    def instruction(self, tokens: Tokens) -> Instruction:
        result = tokens.take() if tokens.items[1] == "=" else ""
        tokens.accept("=")
        tokens.take_while(_TAIL)
        word = tokens.take()
        if word not in LLVM_OPS_BY_NAME:
            raise ValueError(f"`{word}` is not supported")
        made = Instruction(LLVM_OPS_BY_NAME[word])
        made.flags = tokens.take_while(FLAGS)
        _READERS[made.op](self, tokens, made)
        while tokens.accept(",") or tokens.peek():
            key, value = tokens.take(), tokens.take()
            if key == "align":
                made.align = int(value)
            elif key == "!dbg":
                made.location = self.module.metadata.location(value)
            elif key[0] == "!":
                made.attach(key, value)
            else:
                raise ValueError(f"unexpected `{key}`")
        if result:
            self.values[result] = made
            made.name = "" if result[1].isdigit() else name_of(result)
        return made

    def operands(self, tokens: Tokens, made: Instruction) -> None:
        """Typed values with commas between them."""
        made.operands.append(self.typed(tokens))
        while tokens.peek() == "," and self.starts_type(tokens.items[tokens.at + 1]):
            tokens.at += 1
            made.operands.append(self.typed(tokens))

    def binary(self, tokens: Tokens, made: Instruction) -> None:
        made.type = self.type(tokens)
        made.operands.append(self.value(tokens, made.type))
        tokens.expect(",")
        made.operands.append(self.value(tokens, made.type))

    def compare(self, tokens: Tokens, made: Instruction) -> None:
        made.detail = tokens.take()
        self.binary(tokens, made)
        made.type = types.shaped_like(made.type, types.I1)

    def cast(self, tokens: Tokens, made: Instruction) -> None:
        made.operands.append(self.typed(tokens))
        tokens.expect("to")
        made.type = self.type(tokens)

    def plain(self, tokens: Tokens, made: Instruction) -> None:
        """An instruction whose result type follows from its operands."""
        self.operands(tokens, made)
        first, last = made.operands[0].type, made.operands[-1].type
        made.type = last if made.op == "select" else first
        if made.op == "extractelement":
            made.type = first.scalar
        elif made.op == "shufflevector":
            made.type = types.vector(first.scalar, last.lanes)

    def member(self, tokens: Tokens, made: Instruction) -> None:
        self.plain(tokens, made)
        indices = []
        while tokens.peek() == "," and tokens.items[tokens.at + 1].isdigit():
            tokens.take()
            indices.append(int(tokens.take()))
        made.detail = tuple(indices)
        if made.op == "insertvalue":
            return
        for index in indices:
            outer = made.type
            if isinstance(outer, types.ArrayType):
                made.type = outer.element
            elif isinstance(outer, types.StructType):
                made.type = outer.fields[index]

    def alloca(self, tokens: Tokens, made: Instruction) -> None:
        made.type, made.detail = types.PTR, self.type(tokens)
        if tokens.peek() == "," and self.starts_type(tokens.items[tokens.at + 1]):
            raise ValueError("private memory whose size is set at run time is not supported")

    def address(self, tokens: Tokens, made: Instruction) -> None:
        made.detail = self.type(tokens)
        tokens.expect(",")
        self.operands(tokens, made)
        made.type = made.operands[0].type

    def ordering(self, tokens: Tokens) -> str:
        return tokens.take_until(",", "")

    def load(self, tokens: Tokens, made: Instruction) -> None:
        made.type = self.type(tokens)
        tokens.expect(",")
        self.store(tokens, made)

    def store(self, tokens: Tokens, made: Instruction) -> None:
        self.operands(tokens, made)
        made.detail = self.ordering(tokens) or None

    def atomicrmw(self, tokens: Tokens, made: Instruction) -> None:
        made.flags += (tokens.take(),)
        self.store(tokens, made)
        made.type = made.operands[1].type

    def cmpxchg(self, tokens: Tokens, made: Instruction) -> None:
        made.flags += tokens.take_while(frozenset({"weak", "volatile"}))
        self.store(tokens, made)
        made.type = types.structure((made.operands[1].type, types.I1))

    def fence(self, tokens: Tokens, made: Instruction) -> None:
        made.detail = self.ordering(tokens)

    def phi(self, tokens: Tokens, made: Instruction) -> None:
        made.type = self.type(tokens)
        while tokens.accept("["):
            made.operands.append(self.value(tokens, made.type))
            tokens.expect(",")
            made.targets.append(self.label(tokens.take()))
            tokens.expect("]")
            tokens.accept(",")

    def br(self, tokens: Tokens, made: Instruction) -> None:
        if tokens.peek() != "label":
            made.operands.append(self.typed(tokens))
            tokens.expect(",")
            made.targets.append(self.target(tokens))
            tokens.expect(",")
        made.targets.append(self.target(tokens))

    def switch(self, tokens: Tokens, made: Instruction) -> None:
        made.operands.append(self.typed(tokens))
        tokens.expect(",")
        made.targets.append(self.target(tokens))
        tokens.expect("[")
        while not tokens.accept("]"):
            made.operands.append(self.typed(tokens))
            tokens.expect(",")
            made.targets.append(self.target(tokens))

    def ret(self, tokens: Tokens, made: Instruction) -> None:
        if not tokens.accept("void"):
            self.operands(tokens, made)

    def unreachable(self, tokens: Tokens, made: Instruction) -> None:
        """`unreachable` has no operands, so there is nothing to read."""

    def call(self, tokens: Tokens, made: Instruction) -> None:
        prefix = []
        while not self.starts_type(tokens.peek()):
            prefix.append(self.attribute(tokens))
        made.type = self.type(tokens)
        if tokens.peek() == "(":
            tokens.take_bracketed()
        callee = tokens.take()
        if callee == "asm":
            made.op, made.detail = "assembly", _assembly(tokens)
        elif callee[0] == "@":
            made.detail = self.module.functions[name_of(callee)]
        else:
            raise ValueError("a call through a pointer is not supported")
        tokens.expect("(")
        each = []
        while not tokens.accept(")"):
            type = self.type(tokens)
            each.append(self.parameter_attributes(tokens))
            made.operands.append(self.value(tokens, type))
            tokens.accept(",")
        whole = self.groups[tokens.take()] if tokens.peek().startswith("#") else ()
        attributes = CallAttributes(tuple(prefix), tuple(each), whole)
        made.notes = made.notes._replace(call_attributes=attributes)

    def debug_record(self, tokens: Tokens, made: Instruction) -> None:
        tokens.expect("(")
        if made.op != "#dbg_label":
            made.operands.append(self.typed(tokens))
            tokens.expect(",")
        *arguments, where = _arguments(tokens)
        made.detail = tuple(arguments)
        made.location = self.module.metadata.location(where)


def _assembly(tokens: Tokens) -> Assembly:
    tokens.take_while(frozenset({"sideeffect", "alignstack"}))
    text = decode_bytewise(unescape(tokens.take()))
    tokens.expect(",")
    return Assembly(text, tuple(filter(None, tokens.take()[1:-1].split(","))))


def _arguments(tokens: Tokens) -> Iterator[str]:
    while not tokens.accept(")"):
        yield tokens.take_until(",", ")")
        tokens.accept(",")


_READERS: dict[Op, Callable[[BodyReader, Tokens, Instruction], None]] = {
    **dict.fromkeys(BINARY, BodyReader.binary),
    **dict.fromkeys(CASTS, BodyReader.cast),
    "icmp": BodyReader.compare,
    "fcmp": BodyReader.compare,
    "fneg": BodyReader.plain,
    "freeze": BodyReader.plain,
    "select": BodyReader.plain,
    "shufflevector": BodyReader.plain,
    "extractelement": BodyReader.plain,
    "insertelement": BodyReader.plain,
    "extractvalue": BodyReader.member,
    "insertvalue": BodyReader.member,
    **dict.fromkeys(DEBUG_RECORDS, BodyReader.debug_record),
    "getelementptr": BodyReader.address,
    "alloca": BodyReader.alloca,
    "load": BodyReader.load,
    "store": BodyReader.store,
    "atomicrmw": BodyReader.atomicrmw,
    "cmpxchg": BodyReader.cmpxchg,
    "fence": BodyReader.fence,
    "phi": BodyReader.phi,
    "br": BodyReader.br,
    "switch": BodyReader.switch,
    "ret": BodyReader.ret,
    "unreachable": BodyReader.unreachable,
    "call": BodyReader.call,
}
