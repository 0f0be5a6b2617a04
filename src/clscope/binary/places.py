"""Finds and describes places in one ELF object, for `clscope where`."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clscope.binary import relocations
from clscope.binary.disassemble import Disassembler
from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.binary.elf import Elf, Section
from clscope.binary.sources import SourceFinder
from clscope.binary.symbolize import SourceFrame, Symbolizer

_MAX_INSTRUCTION_BYTES = 16
_HAVE_DELAY_SLOTS = ("EM_MIPS", "EM_SPARC", "EM_SPARC32PLUS", "EM_SPARCV9")
"""On these, a call returns to the second instruction after it."""
_DELAY_SLOT_BYTES = 4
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


class SearchedObject:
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

    def is_called(self, path: str) -> bool:
        """Whether a path in a log names this file. A library goes by several: `a.so`, `a.so.1`."""
        own = [self.elf.name, *([os.path.realpath(self.elf.path)] if self.elf.path else [])]
        theirs = f"{os.path.basename(path)}."
        for name in (f"{os.path.basename(each)}." for each in own):
            shorter, longer = sorted((name, theirs), key=len)
            if name == theirs or (".so." in shorter and longer.startswith(shorter)):
                return True
        return False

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

    def address_of_offset(self, offset: int) -> int:
        """For `app+0x12`. Debuggers count from the file's first byte in memory, but glibc and the
        sanitizers from the load bias, which gives the file's own address. They differ only if the
        file was linked for an address other than 0.
        """
        return offset if self.elf.is_code(offset) else self.file_address(offset, 0)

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

    def call_before(self, address: int) -> MachineInstruction | None:
        """The call that returns to `address`, if there is one."""
        if self.elf.machine == "EM_ARM":
            address &= ~1  # The low bit of a return address says that the code is Thumb.
        function = self._program.functions.at(address - 1)
        if function is None or address - function.start > _MAX_LEAD_IN:
            return None
        if self.elf.machine in _HAVE_DELAY_SLOTS:
            address -= _DELAY_SLOT_BYTES
        last = deque(self.disassembler.decode(function.start, max(address, function.start)), 1)
        return last[0] if last and last[0].is_call else None

    def place(self, address: int, may_return: bool | None) -> CodeLocation:
        """`may_return` says whether it is a return address if it follows a call: None if unsaid."""
        call = None if may_return is False else self.call_before(address)
        if call and may_return:
            notes = ["it is a return address, so this is the call before it"]
            # A backtrace from a signal handler also holds the address that was interrupted.
            if self._source_of(address) not in ("", self._source_of(call.address)):
                notes.append(
                    "if a signal stopped the program just here, it was in "
                    f"{self._source_of(address)} instead: give --exact"
                )
            return self._place(call.address, address, notes)
        notes = []
        if may_return and not self.disassembler.is_supported and self.elf.is_code(address - 1):
            note = "it is taken for a return address, so this is the line of the byte before it"
            return self._place(address - 1, address, [note])
        if may_return and self.starts_instruction(address) and self._program.functions.at(address):
            notes.append("no call comes before it, so it is not taken for a return address")
        elif call and self._source_of(call.address) != self._source_of(address):
            notes.append(
                "if it is from a backtrace, it stands for the call in "
                f"{self._source_of(call.address)}: give --return-address"
            )
        return self._place(address, address, notes)

    def _source_of(self, address: int) -> str:
        """`function at file:line`, or as much of that as is known."""
        frames = self._program.frames_at(address)
        if not frames:
            return ""
        function, file, line, _ = frames[0]
        return f"{function} at {os.path.basename(file)}:{line}" if line else function

    def _place(self, address: int, asked: int, notes: list[str]) -> CodeLocation:
        """Describes the code at `address`, under the name of `asked`. Appends to `notes`."""
        program = self._program
        frames = program.frames_at(address)
        listing, certain = self._listing(address)
        index = next((i for i, each in enumerate(listing) if each.end > address), 0)
        shown = listing[max(index - self._context, 0) : index + self._context + 1]
        if not certain:
            notes.append("no symbol covers it, so the instructions are decoded from it onwards")
        elif (
            shown
            and listing[index].address != asked == address
            # The sanitizers print a return address less one, which is the last byte of its call.
            and not (listing[index].end == address + 1 and self.call_before(address + 1))
        ):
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
            address=asked,
            symbol=f"{name}+{asked - (function.start if function else section.address):#x}",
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
