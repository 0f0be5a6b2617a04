"""Answers `clscope where`: the places in some objects that an address, a symbol or bytes name."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clscope.binary import pasted, relocations
from clscope.binary.disassemble import Disassembler, hexadecimal
from clscope.binary.disassembly import processors
from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.binary.elf import Elf, Section
from clscope.binary.sources import SourceFinder
from clscope.binary.symbolize import SourceFrame, Symbolizer
from clscope.errors import ClscopeError
from clscope.spelling import closest

_NUMBER = re.compile(r"(?:0x)?([0-9a-f]+(?:`[0-9a-f]+)?)h?", re.IGNORECASE)
_OFFSET = re.compile(r"(.*?)\s*\+\s*(0x[0-9a-f]+|\d+)(?:/0x[0-9a-f]+)?", re.IGNORECASE)
_IN_MODULE = re.compile(r"(.+?)(?:\s*(\+\s*\w+)|[!`](.+)|\((.+)\)\s*(?:\[0x\w+\])?)")
_MAX_PLACES = 8
_MAX_INSTRUCTION_BYTES = 16
_MAX_LEAD_IN = 1 << 20
"""How far before an address decoding may start, to find where its instruction begins."""


@dataclass(frozen=True)
class InlinedCall:
    """One level of the chain of inlined calls."""

    function: str
    file: str
    line: int
    column: int
    text: str | None


@dataclass(frozen=True)
class ListedInstruction:
    """One row of the disassembly around a location."""

    address: int
    bytes: str
    text: str
    note: str = ""
    label: str = ""
    line: int = 0
    file: str = ""
    is_asked: bool = False
    """Whether it holds the address that the user asked about."""


@dataclass(frozen=True)
class CodeLocation:
    """One place in the code, with its source lines and the instructions around it."""

    object: str
    address: int
    symbol: str
    """`function+offset`, or `section+offset` outside any function."""
    frames: tuple[InlinedCall, ...]
    instructions: tuple[ListedInstruction, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    """The places that match an address, symbol or bytes that the user gave as `question`."""

    question: str
    places: tuple[CodeLocation, ...]
    problem: str = ""
    """Why there is not exactly one place, or why nothing is known of it."""


class Locator:
    """`base` is the load address, and `context` the number of instructions to show on each side."""

    def __init__(
        self,
        objects: Sequence[Elf],
        sources: SourceFinder,
        *,
        base: int | None = None,
        context: int = 4,
        cpu: str | None = None,
        objdump: str | None = None,
    ) -> None:
        self._objects = [_Object(elf, sources, context, cpu, objdump) for elf in objects]
        self._base = base

    def address(self, question: str) -> Answer:
        """Looks up a hexadecimal address, `symbol` or `symbol+offset`."""
        text, base = question.strip().removesuffix(":"), self._base
        if text[:1] + text[-1:] in ("<>", "[]"):
            text = text[1:-1]
        if (rest := self._within_module(text)) is not None:
            text = rest
            # After a module's name, a bare offset is from where the module was loaded.
            base = 0 if text.startswith("+") else base
        split = _OFFSET.fullmatch(text)
        name = split[1] if split else text
        offset = int(split[2], 16 if "x" in split[2].lower() else 10) if split else 0
        found = [
            (each, start + offset, start) for each in self._objects for start in each.starts(name)
        ]
        if found:
            inside = [(each, at) for each, at, start in found if each.contains(name, start, at)]
            return self._answer(question, inside, f"{name} is not that long")
        number = _NUMBER.fullmatch(name or "0")
        if number is None:
            known = [symbol.name for each in self._objects for symbol in each.elf.symbols]
            close = closest(name, known[:50_000])
            advice = f"; did you mean {close}?" if close else ""
            if all(each.elf.is_stripped for each in self._objects):
                advice += " (the file is stripped)"
            return Answer(question, (), f"no function or label is called {name}{advice}")
        asked = int(number[1].replace("`", ""), 16) + offset
        places = [(each, each.file_address(asked, base)) for each in self._objects]
        code = [(each, address) for each, address in places if each.elf.is_code(address)]
        return self._answer(question, code, places[0][0].why_not_code(places[0][1], base))

    def _within_module(self, text: str) -> str | None:
        """What follows this file's name in `app+0x12`, `app!f+4`, ``app`f + 4`` or `app(f+0x4)`."""
        found = _IN_MODULE.fullmatch(text)
        if found is None:
            return None
        for each in self._objects:
            is_named = os.path.basename(found[1]) == os.path.basename(each.elf.name)
            if is_named and not (found[2] and each.starts(found[1])):
                return found[2] or found[3] or found[4]
        return None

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
        found: Sequence[tuple["_Object", int]],
        if_none: str,
        advice: str = "give symbol+offset, or --bytes",
    ) -> Answer:
        places = tuple(each.place(address) for each, address in found[:_MAX_PLACES])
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
    number = _NUMBER.fullmatch(text.strip())
    if number is None or len(number[1].replace("`", "").lstrip("0")) > 16:
        raise ClscopeError(f"{text!r} is not a hexadecimal address")
    return int(number[1].replace("`", ""), 16)


class _Object:
    """One of the ELF objects that a `Locator` searches."""

    def __init__(
        self, elf: Elf, sources: SourceFinder, context: int, cpu: str | None, objdump: str | None
    ) -> None:
        self.elf = elf
        self._program = Symbolizer(elf)
        self.disassembler = Disassembler(self._program, cpu, objdump)
        self._sources = sources
        self._context = context
        self._listings: dict[tuple[int, int], list[MachineInstruction]] = {}

    def starts(self, name: str) -> list[int]:
        """The addresses of the functions and labels called `name`, or else of such sections."""
        if name.lower().startswith("0x"):
            return []
        table = self._program.functions
        found = [each.start for each in self._program.functions_called(name)]
        found += [address for address, labels in table.labels.items() if name in labels]
        return found or [each.address for each in self.elf.code_sections if each.name == name]

    def contains(self, name: str, start: int, address: int) -> bool:
        """Whether `address` is still inside the function or section `name`, which is at `start`."""
        function = self._program.functions.at(start)
        section = self.elf.section_at(start)
        if function and section and name != section.name:
            return address < function.end
        return self.elf.section_at(address) is section

    def file_address(self, address: int, base: int | None) -> int:
        if base is None:
            return address
        first = min((each.address - each.offset for each in self.elf.segments), default=0)
        return address - base + first

    def why_not_code(self, address: int, base: int | None) -> str:
        if address < 0:
            return "it is below the address given with --base"
        if section := self.elf.section_at(address):
            return f"it is in {section.name}, which holds data, not code"
        code = self.elf.code_sections
        if not code:
            return f"{self.elf.name} holds no code"
        extent = f"{code[0].address:#x} to {code[-1].address + code[-1].size:#x}"
        if base is not None:
            return f"it is {address:#x} in the file, whose code is at {extent}"
        return (
            f"the file's code is at {extent}; "
            "for an address in a running process, give the load address with --base"
        )

    def find(self, data: bytes) -> Iterator[int]:
        for section in self.elf.code_sections:
            code = self.elf.read(section.address, section.size)
            if self.elf.is_relocatable:
                offsets = self._find_despite_relocations(section, code, data)
            else:
                offsets = [each.start() for each in re.finditer(b"(?=%s)" % re.escape(data), code)]
            yield from (section.address + offset for offset in offsets)

    def _find_despite_relocations(self, section: Section, code: bytes, data: bytes) -> list[int]:
        """The loader filled in the operands that are blank here, so those match anything."""
        import numpy as np

        blank = np.zeros(len(code), dtype=bool)
        for each in relocations.of_section(self.elf, section):
            blank[each.offset : each.offset + relocations.width(self.elf, each.type)] = True
        values = np.frombuffer(code, dtype=np.uint8)
        starts = np.arange(max(len(code) - len(data) + 1, 0))
        for index, byte in enumerate(data):
            starts = starts[(values[starts + index] == byte) | blank[starts + index]]
        return [int(start) for start in starts if not blank[start]]

    def _listing(self, address: int) -> tuple[list[MachineInstruction], bool]:
        """The instructions around an address, and whether their boundaries are certain."""
        function = self._program.functions.at(address)
        if function and address - function.start < _MAX_LEAD_IN:
            span = (function.start, min(function.end, function.start + 2 * _MAX_LEAD_IN))
            certain = True
        else:
            span = (address, address + _MAX_INSTRUCTION_BYTES * (self._context + 1))
            certain = False
        if span not in self._listings:
            self._listings[span] = self.disassembler.between(*span)
        return self._listings[span], certain

    def starts_instruction(self, address: int) -> bool:
        return any(each.address == address for each in self._listing(address)[0])

    def place(self, address: int) -> CodeLocation:
        program, notes = self._program, []
        frames = program.frames_at(address)
        listing, certain = self._listing(address)
        index = next((i for i, each in enumerate(listing) if each.end > address), 0)
        shown = listing[max(index - self._context, 0) : index + self._context + 1]
        if not certain:
            notes.append("no symbol covers it, so the instructions are decoded from it onwards")
        elif shown and listing[index].address != address:
            notes.append(
                "it is in the middle of an instruction: is this the file, and the base, that ran?"
            )
        if not self.disassembler.is_supported:
            name = self.disassembler.processor.name
            notes.append(f"clscope cannot decode {name}: name its objdump with --objdump")
        if not any(frame.line for frame in frames):
            notes.append(self._why_no_line(frames))
        elif not frames[0].line:
            notes.append("the compiler gave this instruction no line of its own")
        missing = [f.file for f in frames if f.line and self._sources.find(f.file).text is None]
        if missing:
            notes.append(f"the source {missing[0]} was not found: try --source-dir or --path-map")
        function, section = program.functions.at(address), self.elf.section_at(address)
        assert section is not None
        name = program.name_of(function) if function else section.name
        return CodeLocation(
            object=self.elf.name,
            address=address,
            symbol=f"{name}+{address - (function.start if function else section.address):#x}",
            frames=tuple(map(self._call, frames)),
            instructions=tuple(self._listed(each, address) for each in shown),
            notes=tuple(notes),
        )

    def _why_no_line(self, frames: Sequence[SourceFrame]) -> str:
        debug = self._program.debug
        if debug.problem:
            return f"the line is unknown: {debug.problem}"
        if not debug.is_present:
            return "the line is unknown: the file has no debug information (build with -g)"
        if frames and frames[0].file:
            return "the line is unknown: the compiler gave this instruction none"
        return "the line is unknown: the debug information does not cover this address"

    def _call(self, frame: SourceFrame) -> InlinedCall:
        path = self._sources.find(frame.file).path if frame.line else None
        file = str(path or frame.file)
        return InlinedCall(frame.function, file, frame.line, frame.column, self._text(frame))

    def _text(self, frame: SourceFrame) -> str | None:
        text = self._sources.find(frame.file).text if frame.line > 0 else None
        lines = (text or "").split("\n", frame.line)
        return lines[frame.line - 1] if text and frame.line <= len(lines) else None

    def _listed(self, instruction: MachineInstruction, asked: int) -> ListedInstruction:
        frames = self._program.frames_at(instruction.address)
        return ListedInstruction(
            address=instruction.address,
            bytes=self.disassembler.hexadecimal(instruction.data),
            text=instruction.text,
            note=instruction.note,
            label=", ".join(self._program.functions.labels.get(instruction.address, ())),
            line=frames[0].line if frames else 0,
            file=frames[0].file if frames else "",
            is_asked=instruction.address <= asked < instruction.end,
        )
