"""Where a type keeps its numbers, in terms that fit OpenCL C, a host's C or C++, and numpy."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

MOST_MEMBERS = 256
"""A type with more is taken for opaque bytes."""

NumberKind = Literal["real", "integer", "opaque"]
"""Unions, pointers, bit fields and whatever is not understood are "opaque"."""


@dataclass(frozen=True)
class Member:
    """One number, or an array or a vector of them."""

    name: str
    """Its path in a struct, such as "origin.x"; empty outside any."""
    offset: int
    kind: NumberKind
    size: int
    """Of one number."""
    count: int = 1

    @property
    def end(self) -> int:
        return self.offset + self.size * self.count


@dataclass(frozen=True)
class DataLayout:
    """The bytes that belong to no member are padding."""

    name: str
    size: int
    members: tuple[Member, ...]

    @property
    def is_struct(self) -> bool:
        return any(member.name for member in self.members)

    def named(self, name: str) -> "DataLayout":
        return replace(self, name=name)

    def repeated(self, count: int) -> "DataLayout":
        """The layout of an array of so many."""
        size, name = self.size * count, f"{self.name}[{count}]"
        if len(self.members) == 1 and self.members[0].end == self.size and not self.is_struct:
            only = self.members[0]
            return DataLayout(name, size, (replace(only, count=only.count * count),))
        if count * len(self.members) > MOST_MEMBERS:
            return number(name, "opaque", size)
        return structure(name, size, ((f"{n}", n * self.size, self) for n in range(count)))


def number(name: str, kind: NumberKind, size: int) -> DataLayout:
    return DataLayout(name, size, (Member("", 0, kind, size),))


def structure(name: str, size: int, fields: Iterable[tuple[str, int, DataLayout]]) -> DataLayout:
    """Each field is its name, its offset and its layout."""
    members = tuple(
        replace(each, name=".".join(filter(None, (field, each.name))), offset=start + each.offset)
        for field, start, layout in fields
        for each in layout.members
    )
    if len(members) > MOST_MEMBERS:
        return number(name, "opaque", size)
    return DataLayout(name, size, members)
