"""Reads a module, as the pinned clang prints it. Function bodies are read when first used."""

from collections.abc import Iterator
from functools import partial

from clscope.compiler.ir.bodies import BodyReader, quoting_line_on_error
from clscope.compiler.ir.model import Argument, Function, Global, Module
from clscope.compiler.ir.tokens import Tokens
from clscope.compiler.ir.values import ValueReader, name_of


def parse(text: str) -> Module:
    """Raises `IRError` for anything that it does not know."""
    return _ModuleReader().read(text)


class _ModuleReader(ValueReader):
    def __init__(self) -> None:
        super().__init__(Module(), {})
        self.groups: dict[str, tuple[str, ...]] = {}

    def read(self, text: str) -> Module:
        lines = iter(text.split("\n"))
        variables: list[str] = []
        functions: list[tuple[str, list[str]]] = []
        line = ""
        with quoting_line_on_error(lambda: line):
            for line in lines:
                first = line[:1]
                if first == "!":
                    reference, _, body = line.partition(" = ")
                    self.module.metadata.texts[reference] = body
                elif first == "@":
                    variables.append(line)
                elif first == "%":
                    name, _, body = line.partition(" = type ")
                    self.struct_lines[name] = body
                elif line.startswith(("define ", "declare ")):
                    has_body = line.startswith("define ")
                    functions.append((line, list(_body(lines)) if has_body else []))
                elif line.startswith("attributes "):
                    self.attribute_group(Tokens(line))
                elif line.startswith(("source_filename", "target ")):
                    self.module.header.append(line)
                elif first not in ("", ";", "$"):
                    raise ValueError("unknown kind of line")
            for line, body_lines in functions:
                self.function(Tokens(line), body_lines)
            # An initializer may name a variable that comes later.
            started = []
            for line in variables:
                started.append((line, *self.variable(Tokens(line))))
            for line, variable, rest in started:  # noqa: B007
                self.initializer(variable, rest)
        return self.module

    def attribute_group(self, tokens: Tokens) -> None:
        name = tokens.items[1]
        tokens.at = 4  # Past `attributes #N = {`.
        found = []
        while not tokens.accept("}"):
            found.append(self.attribute(tokens))
        self.groups[name] = tuple(found)

    def variable(self, tokens: Tokens) -> tuple[Global, Tokens]:
        """Reads a global up to its initializer. Returns it, and the tokens for `initializer`."""
        name = name_of(tokens.take())
        tokens.expect("=")
        linkage = []
        while tokens.peek() not in ("addrspace", "global", "constant"):
            linkage.append(tokens.take())
        space = self.space(tokens)
        constant = tokens.take() == "constant"
        variable = self.module.globals[name] = Global(name, self.type(tokens), space)
        variable.linkage, variable.constant = tuple(linkage), constant
        return variable, tokens

    def initializer(self, variable: Global, tokens: Tokens) -> None:
        if tokens.peek() not in (",", ""):
            variable.initializer = self.value(tokens, variable.content)
        while tokens.accept(","):
            key, value = tokens.take(), tokens.take_until(",", "")
            if key == "align":
                variable.align = int(value)
            elif key[0] == "!":
                variable.metadata[key] = value

    def function(self, tokens: Tokens, body: list[str]) -> None:
        tokens.take()
        prefix, metadata = [], {}
        while not self.starts_type(tokens.peek()):
            if tokens.peek()[0] == "!":
                key = tokens.take()
                metadata[key] = tokens.take()
            else:
                prefix.append(self.attribute(tokens))
        result = self.type(tokens)
        function = Function(name_of(tokens.take()), result, [])
        function.prefix, function.metadata = tuple(prefix), metadata
        names = self.parameters(function, tokens)
        while (token := tokens.peek()) not in ("{", ""):
            if token[0] == "#":
                function.attributes += self.groups[tokens.take()]
            elif token[0] == "!":
                metadata[token] = tokens.items[tokens.at + 1]
                tokens.at += 2
            else:
                self.attribute(tokens)
        if body:
            reader = BodyReader(self.module, self.struct_lines, self.groups, function, names)
            function.read_body = partial(reader.read, body)
        self.module.functions[function.name] = function

    def parameters(self, function: Function, tokens: Tokens) -> list[str]:
        """Fills in the parameters, and returns the tokens that the body calls them by."""
        names = []
        tokens.expect("(")
        while not tokens.accept(")"):
            if tokens.accept("..."):
                function.variadic = True
                continue
            parameter = Argument(self.type(tokens))
            parameter.attributes = self.parameter_attributes(tokens)
            for attribute in parameter.attributes:
                if attribute.startswith("byval("):
                    parameter.by_value = self.type(Tokens(attribute[len("byval(") : -1]))
            token = tokens.take() if tokens.peek()[0] == "%" else "%0"
            parameter.name = "" if token[1].isdigit() else name_of(token)
            names.append(token)
            function.parameters.append(parameter)
            tokens.accept(",")
        return names


def _body(lines: Iterator[str]) -> Iterator[str]:
    """The lines up to the closing brace, with each switch on one line."""
    for line in lines:
        if line == "}":
            return
        if line.startswith("  switch "):
            for more in lines:
                line += more
                if more.startswith("  ]"):
                    break
        if line.strip():
            yield line
    raise ValueError("the function does not end")
