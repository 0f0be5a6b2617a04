"""Compares an object's code with the bytes that a loader made of it."""

from collections.abc import Callable, Iterator
from functools import cached_property

from clscope.binary import relocations
from clscope.binary.elf import Elf
from clscope.binary.functions import FunctionSymbol, FunctionTable

_RELAXED_BYTES = 3
"""A loader may rewrite the opcode before an operand that it fills in."""


class RelocatedObject:
    """Recognises a relocatable object's functions in memory, after a loader has relocated them."""

    def __init__(self, elf: Elf, functions: FunctionTable) -> None:
        self._elf = elf
        self._functions = functions

    @cached_property
    def _relocated_ranges(self) -> list[range]:
        return [
            range(start - _RELAXED_BYTES, start + relocations.width(self._elf, each.type))
            for section in self._elf.code_sections
            for each in relocations.of_section(self._elf, section)
            for start in [section.address + each.offset]
        ]

    def fixed_runs(self, function: FunctionSymbol) -> Iterator[tuple[int, bytes]]:
        """The parts of a function that loading leaves alone, each with its offset."""
        code = self._elf.read(function.start, function.end - function.start)
        inside = [
            each for each in self._relocated_ranges if function.start < each.stop <= function.end
        ]
        position = 0
        for relocated in sorted(inside, key=lambda each: each.start):
            if position < relocated.start - function.start:
                yield position, code[position : relocated.start - function.start]
            position = max(position, relocated.stop - function.start)
        yield position, code[position:]

    def address_of(self, image: bytes, offset: int) -> int | None:
        """The address in the object of byte `offset` of `image`, a copy of executable memory.

        None unless `image` holds the whole of the function around that byte.
        """
        for function in self._functions.functions:
            runs = list(self.fixed_runs(function))
            size = function.end - function.start
            run_offset, longest = max(runs, key=lambda run: len(run[1]))
            for found in _occurrences(
                image.find, longest, offset - size + 1 + run_offset, offset + run_offset
            ):
                start = found - run_offset
                if start >= 0 and all(image.startswith(run, start + at) for at, run in runs):
                    return function.start + offset - start
        return None


def _occurrences(
    find: Callable[[bytes, int, int], int], text: bytes, first: int, last: int
) -> Iterator[int]:
    """Each position from `first` to `last`, inclusive, at which `find` finds `text`."""
    position = max(first, 0)
    while text and (found := find(text, position, last + len(text))) >= 0:
        yield found
        position = found + 1
