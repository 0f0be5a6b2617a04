"""Reads types, constants and attributes: the parts that every kind of line is made of."""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Expression, Module, Value, literal, number
from clscope.compiler.ir.opcodes import BINARY, CASTS, LLVM_OPS_BY_NAME
from clscope.compiler.ir.strings import unescape
from clscope.compiler.ir.tokens import IRError, Tokens
from clscope.compiler.ir.types import Type

FLAGS = frozenset(
    {"nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "inbounds", "samesign"}
    | {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "atomic", "volatile"}
)
_SIMPLE = {t.text: t for t in (types.VOID, types.HALF, types.FLOAT, types.DOUBLE)}
_WORDS = frozenset({"null", "undef", "poison", "zeroinitializer", "none"})
_NOT_ATTRIBUTES = _WORDS | CASTS | BINARY | {"getelementptr", "splat", "true", "false"}
_LONGEST_SPELLING = 64 << 20
"""The limit on a type's `flat` text. That writes each struct out in full, so it can double in
length with each level of nesting."""


class TypeTooLarge(IRError):
    """Valid IR, with a type that is past one of our limits."""


def require_nesting(levels: int) -> None:
    if levels > types.MAX_NESTING:
        raise TypeTooLarge(
            f"a type nests structs, unions or arrays too deeply: the limit is {types.MAX_NESTING}"
            " levels"
        )


def name_of(token: str) -> str:
    """A global's name, without its sigil and quotes."""
    return unescape(token).decode(errors="surrogateescape") if token[-1] == '"' else token[1:]


class ValueReader:
    """What the readers of a module and of a function's body have in common."""

    def __init__(self, module: Module, struct_lines: dict[str, str]) -> None:
        self.module = module
        self.struct_lines = struct_lines
        """The text of each named struct's body, which is parsed when the struct is first used."""

    def local(self, token: str, type: Type) -> Value:
        raise ValueError(f"{token} is not a constant")

    def starts_type(self, token: str) -> bool:
        integer = token[0] == "i" and token[1:].isdigit()
        return integer or token in _SIMPLE or token in ("ptr", "target") or token[0] in "%<[{"

    def type(self, tokens: Tokens, outer: int = 0) -> Type:
        """Reads a type that stands inside `outer` levels of structs and arrays."""
        token = tokens.take()
        if token[0] == "i":
            return types.integer(int(token[1:]))
        if token == "ptr":
            return types.pointer(self.space(tokens))
        if token in _SIMPLE:
            return _SIMPLE[token]
        if token[0] == "%":
            struct = self.named_struct(token, outer)
            require_nesting(outer + struct.nesting)
            return struct
        if token == "target":
            return types.handle(token + tokens.take_bracketed())
        if token == "{" or (token == "<" and tokens.accept("{")):
            require_nesting(outer + 1)
            fields = []
            while not tokens.accept("}"):
                fields.append(self.type(tokens, outer + 1))
                tokens.accept(",")
            if sum(len(field.flat) for field in fields) > _LONGEST_SPELLING:
                raise TypeTooLarge(
                    "a struct has too many members, with those of the structs in it: "
                    f"the limit is {_LONGEST_SPELLING >> 20} MiB when they are written out"
                )
            return types.structure(tuple(fields), token == "<" and tokens.accept(">"))
        if token in ("<", "["):
            count = int(tokens.take())
            tokens.expect("x")
            require_nesting(outer + 1 if token == "[" else outer)  # A vector is not a level.
            element = self.type(tokens, outer + 1)
            tokens.take()
            return types.vector(element, count) if token == "<" else types.array(element, count)
        raise ValueError(f"unknown type `{token}`")

    def space(self, tokens: Tokens) -> int:
        return int(tokens.take_bracketed()[1:-1]) if tokens.accept("addrspace") else 0

    def named_struct(self, name: str, outer: int = 0) -> types.StructType:
        if name not in self.module.structs:
            text = self.struct_lines[name]
            body = self.type(Tokens("{}" if text == "opaque" else text), outer)
            if not isinstance(body, types.StructType):
                raise ValueError(f"{name} is not a struct")
            self.module.structs[name] = types.StructType(body.fields, body.packed, name)
        return self.module.structs[name]

    def attribute(self, tokens: Tokens) -> str:
        word = tokens.take()
        if tokens.peek() == "(":
            return word + tokens.take_bracketed()
        if word == "align":
            return f"align {tokens.take()}"
        return f"{word}={tokens.take()}" if tokens.accept("=") else word

    def parameter_attributes(self, tokens: Tokens) -> tuple[str, ...]:
        found = []
        while (token := tokens.peek())[0].isalpha() and token not in _NOT_ATTRIBUTES:
            found.append(self.attribute(tokens))
        return tuple(found)

    def typed(self, tokens: Tokens) -> Value:
        """Reads a value with its type in front, such as `i32 1`."""
        return self.value(tokens, self.type(tokens))

    def value(self, tokens: Tokens, type: Type) -> Value:
        token = tokens.take()
        first = token[0]
        if first == "%":
            return self.local(token, type)
        if first == "@":
            name = name_of(token)
            return self.module.globals.get(name) or self.module.functions[name]
        if first.isdigit() or first == "-":
            if isinstance(type, types.IntegerType):
                return number(type, int(token))
            return literal(type, token)
        if token in ("true", "false"):
            return number(type, token == "true")
        if token in _WORDS or token.startswith('c"'):
            return literal(type, token)
        if first in "<[{":
            packed = first == "<" and tokens.accept("{")
            elements = self.list_until(
                tokens, "}" if packed else {"<": ">", "[": "]", "{": "}"}[first]
            )
            if packed:
                tokens.expect(">")
            return Aggregate(type, elements)
        if token == "splat":
            tokens.expect("(")
            return Aggregate(type, self.list_until(tokens, ")") * type.lanes)
        return self.expression(tokens, token, type)

    def list_until(self, tokens: Tokens, end: str) -> list[Value]:
        found = []
        while not tokens.accept(end):
            found.append(self.typed(tokens))
            tokens.accept(",")
        return found

    def expression(self, tokens: Tokens, op: str, type: Type) -> Expression:
        if op not in CASTS and op not in BINARY and op != "getelementptr":
            raise ValueError(f"unknown constant `{op}`")
        result = Expression(LLVM_OPS_BY_NAME[op], type)
        result.flags = tokens.take_while(FLAGS)
        tokens.expect("(")
        if op == "getelementptr":
            result.detail = self.type(tokens)
            tokens.expect(",")
        if op in CASTS:
            result.operands = [self.typed(tokens)]
            tokens.expect("to")
            self.type(tokens)
            tokens.expect(")")
        else:
            result.operands = self.list_until(tokens, ")")
        return result
