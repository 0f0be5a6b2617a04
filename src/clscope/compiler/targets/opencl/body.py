"""Collects the C of one function: its variables, and its statements."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from clscope.compiler.ir.model import Aggregate, Constant, Instruction, Value
from clscope.compiler.targets.opencl.parts import Parts, c_types, literal

_CONSTANT = re.compile(r"(?=.{1,160}$)(?:\b(?:\d\w*+|u?(?:char|short|int|long)\b)|[-+*&|^~<>() ])+")
"""Integer arithmetic on literals. It is left to clang to fold, since a variable's fields must be at
constant offsets before LLVM will keep them in registers."""


class Body:
    """All variables are declared at the top, so that a `goto` may lead anywhere."""

    def __init__(self) -> None:
        self.known: dict[Value, Parts] = {}
        self._variables: dict[str, list[str]] = {}
        self._numbers = itertools.count()
        self._lines: list[str] = []
        self._depth = 1

    def of(self, value: Value) -> Parts:
        if value in self.known:
            return self.known[value]
        if isinstance(value, Aggregate):
            return [part for element in value.elements for part in self.of(element)]
        assert isinstance(value, Constant)
        return literal(value)

    def one(self, value: Value) -> str:
        (part,) = self.of(value)
        return part

    def variable(self, c_type: str, value: str | None = None) -> str:
        name = f"v{next(self._numbers)}"
        self._variables.setdefault(c_type, []).append(name)
        if value is not None:
            self.add(f"{name} = {value};")
        return name

    def variables(self, value: Value) -> Parts:
        """New ones, for a value of the same type."""
        return [self.variable(each) for each in c_types(value.type)]

    def assign(self, variables: Parts, expressions: Sequence[str]) -> None:
        self.add(" ".join(f"{a} = {b};" for a, b in zip(variables, expressions, strict=True)))

    def define(self, instruction: Instruction, expressions: Sequence[str]) -> None:
        """Computes the instruction's result here."""
        if all(map(_CONSTANT.fullmatch, expressions)):
            pairs = zip(c_types(instruction.type), expressions, strict=True)
            self.known[instruction] = [f"(({type})({text}))" for type, text in pairs]
            return
        self.known[instruction] = self.variables(instruction)
        self.assign(self.known[instruction], expressions)

    def add(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def label(self, name: str) -> None:
        self._lines.append(f"{name}:;")

    @contextmanager
    def inside(self, head: str) -> Iterator[None]:
        """What is added meanwhile goes in braces after `head`, unless that is empty."""
        if not head:
            yield
            return
        self.add(f"{head} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    @contextmanager
    def counting(self, end: str, step: int = 1) -> Iterator[str]:
        counter = self.variable("ulong")
        with self.inside(f"for ({counter} = 0; {counter} < {end}; {counter} += {step})"):
            yield counter

    def declarations(self) -> list[str]:
        return [
            f"    {c_type} {', '.join(names[start : start + 12])};"
            for c_type, names in self._variables.items()
            for start in range(0, len(names), 12)
        ]

    @property
    def statements(self) -> list[str]:
        return self._lines
