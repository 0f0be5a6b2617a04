"""Answers `clscope where`: the places in some objects that an address, a symbol or bytes name."""

from collections.abc import Sequence
from dataclasses import dataclass

from clscope.binary import notations, pasted
from clscope.binary.disassemble import hexadecimal
from clscope.binary.disassembly import processors
from clscope.binary.elf import Elf
from clscope.binary.places import CodeLocation, InlinedCall, ListedInstruction, SearchedObject
from clscope.binary.sources import SourceFinder
from clscope.errors import ClscopeError
from clscope.spelling import closest

__all__ = [
    "Answer",
    "CodeLocation",
    "InlinedCall",
    "ListedInstruction",
    "Locator",
    "decode_bare",
    "parse_address",
]

_MAX_PLACES = 8


@dataclass(frozen=True)
class Answer:
    """The places that match an address, symbol or bytes that the user gave as `question`."""

    question: str
    places: tuple[CodeLocation, ...]
    problem: str = ""
    """Why there is not exactly one place, or why nothing is known of it."""


class Locator:
    """`base` is the load address, and `context` the number of instructions to show on each side.

    `return_addresses` says whether an address just after a call stands for that call. If it is
    None, one does when it is written as a backtrace has it.
    """

    def __init__(
        self,
        objects: Sequence[Elf],
        sources: SourceFinder,
        *,
        base: int | None = None,
        context: int = 4,
        cpu: str | None = None,
        objdump: str | None = None,
        return_addresses: bool | None = None,
    ) -> None:
        self._objects = [SearchedObject(elf, sources, context, cpu, objdump) for elf in objects]
        self._base = base
        self._return_addresses = return_addresses

    def address(self, question: str) -> Answer:
        """Looks up a hexadecimal address, `symbol`, `symbol+offset` or a line of a backtrace."""
        notation = notations.parse(question, self._is_symbol)
        if notation.module and not any(each.is_called(notation.module) for each in self._objects):
            own = self._objects[0].elf.name
            return Answer(question, (), f"it is in {notation.module}, not in {own}")
        may_return = self._return_addresses
        if may_return is None and notation.is_from_backtrace:
            may_return = True
        name, offset = notation.name, notation.offset
        found = [
            (each, start + offset, start) for each in self._objects for start in each.starts(name)
        ]
        if found:
            if not offset and not notation.is_from_backtrace:
                may_return = False  # A name alone means the start of what it names.
            inside = [
                (each, at)
                for each, at, start in found
                # A call that never returns may be the last instruction of its function.
                if each.contains(name, start, at)
                or (may_return and each.contains(name, start, at - 1) and each.call_before(at))
            ]
            return self._answer(question, inside, f"{name} is not that long", may_return=may_return)
        number = notations.number(name or "0")
        if number is None and name.startswith("#"):
            return Answer(question, (), "this frame has no address")
        if number is None:
            known = [symbol.name for each in self._objects for symbol in each.elf.symbols]
            close = closest(name, known[:50_000])
            advice = f"; did you mean {close}?" if close else ""
            if all(each.elf.is_stripped for each in self._objects):
                advice += " (the file is stripped)"
            return Answer(question, (), f"no function or label is called {name}{advice}")
        base = self._base
        if notation.module and not name:
            base = 0
            places = [(each, each.address_of_offset(offset)) for each in self._objects]
        else:
            places = [(each, each.file_address(number + offset, base)) for each in self._objects]
        code = [
            (each, at)
            for each, at in places
            if each.elf.is_code(at) or (may_return and each.call_before(at))
        ]
        if_none = places[0][0].why_not_code(places[0][1], base)
        return self._answer(question, code, if_none, may_return=may_return)

    def _is_symbol(self, name: str) -> bool:
        """Whether `name` in `name+4` is other than the name of one of the files."""
        return any(each.starts(name) for each in self._objects) or not any(
            each.is_called(name) for each in self._objects
        )

    def bytes(self, text: str) -> Answer:
        """Searches the objects' code for machine code that the user pasted."""
        code = pasted.parse(text, self._objects[0].disassembler.processor)
        found = [(each, start) for each in self._objects for start in each.find(code.data)]
        # Prefer matches that start an instruction, unless there are too many to decode.
        if 1 < len(found) <= 1000:
            found = [entry for entry in found if entry[0].starts_instruction(entry[1])] or found
        return self._answer(
            code.data[:16].hex(" ") + (" ..." if len(code.data) > 16 else ""),
            [(each, start + code.focus) for each, start in found],
            "these bytes are nowhere in the file's code: it is not the code that ran",
            advice="give more bytes",
        )

    def _answer(
        self,
        question: str,
        found: Sequence[tuple[SearchedObject, int]],
        if_none: str,
        advice: str = "give symbol+offset, or --bytes",
        *,
        may_return: bool | None = False,
    ) -> Answer:
        places = tuple(each.place(address, may_return) for each, address in found[:_MAX_PLACES])
        if len(found) > 1:
            shown = f" (the first {_MAX_PLACES} follow)" if len(found) > _MAX_PLACES else ""
            return Answer(question, places, f"it fits {len(found)} places{shown}: {advice}")
        if not places:
            return Answer(question, (), if_none)
        return Answer(question, places, "" if places[0].frames else "it is in no known function")


def decode_bare(text: str, cpu: str, address: int = 0) -> list[ListedInstruction]:
    """Decodes pasted machine code when there is no file to look it up in."""
    processor = processors.named(cpu)
    code = pasted.parse(text, processor)
    decoder = processors.decoder(processor)
    assert decoder is not None
    return [
        ListedInstruction(each.address, hexadecimal(each.data, processor), each.text, each.note)
        for each in decoder(code.data, address)
    ]


def parse_address(text: str) -> int:
    number = notations.number(text.strip())
    if number is None or number >> 64:
        raise ClscopeError(f"{text!r} is not a hexadecimal address")
    return number
