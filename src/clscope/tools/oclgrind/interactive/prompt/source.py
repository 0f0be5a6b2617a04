"""The lines of the program that is running, and where their code is."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import NamedTuple

import gdb


class DebugLine(NamedTuple):
    """As the debug info has it. `PromptSource.number` gives Oclgrind's number for it."""

    file: str
    number: int


NO_LINE = DebugLine("", 0)


def line_at(address: int) -> DebugLine:
    found = gdb.find_pc_line(address)
    return DebugLine(found.symtab.filename, found.line) if found.symtab and found.line else NO_LINE


def function_at(address: int) -> gdb.Block | None:
    block = gdb.block_for_pc(address)
    while block and not block.function:
        block = block.superblock
    return block


def starts_in(function: gdb.Block) -> list[int]:
    """The addresses at which a function's lines start, in order. The first is the prologue's."""
    assert function.function
    table = function.function.symtab.linetable()
    return sorted({e.pc for e in table if e.line and function.start <= e.pc < function.end})


def body_of(function: gdb.Block) -> int:
    """The address after a function's prologue."""
    return starts_in(function)[:2][-1]


def last_line_of(function: gdb.Block) -> int:
    return max(line_at(address).number for address in starts_in(function))


def line_after(address: int) -> DebugLine:
    """The next line in the code, after the one that holds this address."""
    function, here = function_at(address), line_at(address)
    assert function
    later = (line_at(start) for start in starts_in(function) if start > address)
    return next((line for line in later if line != here), here)


def _key(function: gdb.Block) -> str:
    assert function.function
    return f"{function.function.name}:{function.function.line}"


class PromptSource:
    def __init__(self, file: str) -> None:
        with open(file, "rb") as stream:
            facts = json.load(stream)
        self.lines: list[str] = facts["lines"]
        self.data = [(address, bytes.fromhex(text)) for address, text in facts["data"]]
        """The program's variables and constants in global memory, as they start."""
        self._places = [DebugLine(*place) for place in facts["places"]]
        self._numbers = {place: number for number, place in enumerate(self._places, 1)}
        self._files = {name: text.split("\n") for name, text in facts["files"].items()}
        self._passages: dict[str, list[tuple[int, int, list[int]]]] = facts["functions"]
        """By function: a line of code, the next one, and the lines without code between them."""

    def line(self, number: int) -> DebugLine:
        return self._places[number - 1]

    def number(self, line: DebugLine) -> int:
        return self._numbers.get(line, line.number)

    def text(self, line: DebugLine) -> str:
        if line in self._numbers:
            return self.lines[self._numbers[line] - 1]
        return "".join(self._files.get(line.file, [])[line.number - 1 : line.number])

    def is_code(self, function: gdb.Block, address: int) -> bool:
        """Whether the address belongs to its line's own code, and is no mere jump or return."""
        assert function.function
        number, passages = line_at(address).number, self._passages.get(_key(function))
        if not (number and passages):
            return bool(number)
        before = {first for first, last, _ in passages if last == number and first != number}
        if not before or 0 in before:
            return bool(before)
        # The checks set up a `do` loop's iteration count at its top, under its `while`'s line.
        entries = [
            e for e in function.function.symtab.linetable() if function.start <= e.pc < function.end
        ]
        earliest = min((e.pc for e in entries if e.line in before), default=0)
        return address > earliest or not any(e.line == number and e.pc > earliest for e in entries)

    def between(self, function: gdb.Block, start: DebugLine, end: DebugLine) -> list[DebugLine]:
        """The lines without code between two lines. NO_LINE is the function's start, or its end."""
        assert function.function
        for first, last, numbers in self._passages.get(_key(function), ()):
            if (first, last) == (start.number, end.number):
                return [DebugLine(function.function.symtab.filename, number) for number in numbers]
        return []

    def leading_to(self, lines: set[DebugLine]) -> set[DebugLine]:
        """These lines, and those from which one of them is reached without any more code."""
        found = set(lines)
        for passages in self._passages.values():
            for first, _, numbers in passages:
                found.update(
                    DebugLine(x.file, first) for x in lines if first and x.number in numbers
                )
        return found

    def addresses(self, lines: set[DebugLine], library: gdb.Objfile) -> Iterator[int]:
        """Where a work-item must be stopped, if it is not to pass any of these lines unseen."""
        watched = self.leading_to(lines)
        for table in _tables({line.file for line in lines}, library):
            numbers = {line.number for line in watched if line.file == table.filename}
            for entry in table.linetable():
                function = function_at(entry.pc) if entry.line else None
                if not function:
                    continue
                if entry.pc == function.start:
                    body = body_of(function)
                    if lines.intersection(self.between(function, NO_LINE, line_at(body))):
                        yield body
                elif entry.line in numbers and self.is_code(function, entry.pc):
                    yield entry.pc


def _tables(files: set[str], library: gdb.Objfile) -> Iterator[gdb.Symtab]:
    """The line tables of these files in one compiled kernel."""
    for file in files:
        try:
            _, places = gdb.decode_line(f"'{file}':1")
        except gdb.error:  # This kernel has no code from that file.
            continue
        yield from [p.symtab for p in places or () if p.symtab and p.symtab.objfile == library][:1]
