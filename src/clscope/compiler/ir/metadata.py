"""Metadata nodes, read on demand, and source locations."""

import re
from dataclasses import dataclass
from functools import cached_property

from clscope.compiler.ir.strings import unescape
from clscope.compiler.ir.tokens import Tokens

_LOCATION = re.compile(r"line: (\d+)(?:, column: (\d+))?, scope: (!\d+)(?:, inlinedAt: (!\d+))?")


@dataclass(eq=False, slots=True)
class Location:
    """A `DILocation`. `scope` is the reference of a metadata node, such as `!7`."""

    line: int
    column: int
    scope: str
    inlined_at: "Location | None" = None
    distinct: bool = False


class Node:
    """One `!N = …` line: a tuple with `items`, or a specialised node with `kind` and `fields`."""

    def __init__(self, table: "MetadataTable", reference: str) -> None:
        self.table = table
        self.reference = reference
        self.distinct = table.texts[reference].startswith("distinct ")
        self._text = table.texts[reference].removeprefix("distinct ")
        self.kind = "" if self._text.startswith("!{") else self._text[1 : self._text.index("(")]

    @cached_property
    def items(self) -> list[str]:
        """The text of each entry, such as `i32 1`, `!"float*"`, `!7` or `line: 3`."""
        tokens = Tokens(self._text)
        tokens.at = 2  # Past `!{`, or past the kind and its `(`.
        items = []
        while tokens.peek() not in (")", "}"):
            items.append(tokens.take_until(",", ")", "}"))
            tokens.accept(",")
        return items

    @cached_property
    def fields(self) -> dict[str, str]:
        return {key: value for key, _, value in (item.partition(": ") for item in self.items)}

    def string(self, field: str) -> str:
        value = self.fields.get(field)
        return unescape(value).decode(errors="surrogateescape") if value else ""

    def number(self, field: str) -> int:
        value = self.fields.get(field, "0")
        return int(value) if value.lstrip("-").isdigit() else 0

    def node(self, field: str) -> "Node | None":
        value = self.fields.get(field, "")
        return self.table[value] if value in self.table.texts else None

    def strings(self) -> list[str]:
        return [unescape(item).decode(errors="surrogateescape") for item in self.items]

    def numbers(self) -> list[int]:
        return [int(item.split()[-1]) for item in self.items]

    def nodes(self) -> "list[Node | None]":
        return [self.table[item] if item in self.table.texts else None for item in self.items]

    def update(self, **changes: str | None) -> None:
        """Sets fields of a specialised node; None removes one."""
        fields = {key: value for key, value in (self.fields | changes).items() if value is not None}
        body = ", ".join(f"{key}: {value}" for key, value in fields.items())
        prefix = "distinct " if self.distinct else ""
        self.table.set(self.reference, f"{prefix}!{self.kind}({body})")


class MetadataTable:
    """A module's metadata. It is kept as text, and a node is parsed when it is first asked for."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        """By reference: numbered (`!7`) or named (`!llvm.dbg.cu`)."""
        self._nodes: dict[str, Node] = {}
        self._locations: dict[str, Location] = {}
        self._next = 0

    def __getitem__(self, reference: str) -> Node:
        if reference not in self._nodes:
            self._nodes[reference] = Node(self, reference)
        return self._nodes[reference]

    def set(self, reference: str, text: str) -> None:
        self.texts[reference] = text
        self._nodes.pop(reference, None)

    def add(self, text: str) -> str:
        """Makes a node. `!self` in the text stands for the node itself."""
        self._next = max(self._next, len(self.texts))
        while (reference := f"!{self._next}") in self.texts:
            self._next += 1
        self.texts[reference] = text.replace("!self", reference)
        return reference

    def location(self, reference: str) -> Location:
        known = self._locations.get(reference)
        if known is None:
            text = self.texts[reference]
            match = _LOCATION.search(text)
            if match is None:
                raise ValueError(f"{reference} is not a location")
            outer = self.location(match[4]) if match[4] else None
            is_distinct = text[0] == "d"
            known = Location(int(match[1]), int(match[2] or 0), match[3], outer, is_distinct)
            self._locations[reference] = known
        return known
