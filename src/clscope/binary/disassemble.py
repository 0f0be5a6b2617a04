"""The instructions of an ELF file, with the names of what they jump to and call."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from clscope.binary import elf as abi
from clscope.binary import names, relocations
from clscope.binary.disassembly import processors
from clscope.binary.disassembly.instruction import Decoder, MachineInstruction, as_data
from clscope.binary.disassembly.objdump import ObjdumpDecoder
from clscope.binary.symbolize import Symbolizer

_PLT_ENTRY_BYTES = 16


class Disassembler:
    """Decodes a program's code, and names the targets of its jumps and calls.

    `cpu` is a name that `--cpu` takes. `objdump` is a command to run in place of our decoders.
    """

    def __init__(
        self, program: Symbolizer, cpu: str | None = None, objdump: str | None = None
    ) -> None:
        self._program = program
        self._elf = program.elf
        self.processor = processors.of_file(program, cpu)
        self._objdump = ObjdumpDecoder(objdump, self._elf) if objdump else None

    @cached_property
    def _decoder(self) -> Decoder | None:
        return processors.decoder(self.processor)

    @cached_property
    def _thumb_decoder(self) -> Decoder | None:
        return processors.decoder(processors.PROCESSORS["thumb"])

    @property
    def is_supported(self) -> bool:
        return self._objdump is not None or self._decoder is not None

    def between(self, start: int, end: int) -> list[MachineInstruction]:
        """The instructions for display, with targets named. One must begin at `start`."""
        code = self._elf.read(start, end - start)
        decoded = self._objdump(code, start) if self._objdump and code else self.decode(start, end)
        return [self._annotated(instruction) for instruction in decoded]

    def decode(self, start: int, end: int) -> Iterator[MachineInstruction]:
        """Always with our own decoders, and with no names: for analysis rather than display."""
        code = self._elf.read(start, end - start)
        function = self._program.functions.at(start)
        decoder = self._thumb_decoder if function and function.is_thumb else self._decoder
        if decoder is not None:
            return decoder(code, start)
        return (as_data(start + at, code[at : at + 4]) for at in range(0, len(code), 4))

    def hexadecimal(self, data: bytes) -> str:
        return hexadecimal(data, self.processor)

    def name_at(self, address: int, near: int | None = None) -> str:
        """A label, variable or `function+offset`; just `+offset` if `near` is in that function."""
        table = self._program.functions
        function = table.at(address)
        if function and function.start == address:
            return self._program.name_of(function)
        if labels := table.labels.get(address):
            return labels[0]
        if function:
            is_near = near is not None and function.start <= near < function.end
            name = "" if is_near else self._program.name_of(function)
            return f"{name}+{address - function.start:#x}"
        return self._data_names.get(address) or self._plt_name(address)

    def _annotated(self, instruction: MachineInstruction) -> MachineInstruction:
        if instruction.note:
            return instruction
        places, symbols = self._relocations
        index = bisect_left(places, instruction.address)
        if index < len(places) and places[index] < instruction.end:
            # Until the object is linked, the operand is a blank and not the real target.
            return instruction._replace(note=symbols[index], target=None)
        if instruction.target is None:
            return instruction
        return instruction._replace(note=self.name_at(instruction.target, instruction.address))

    @cached_property
    def _relocations(self) -> tuple[list[int], list[str]]:
        """An unlinked object's relocations in code: their sorted addresses, and their symbols."""
        elf = self._elf
        if not elf.is_relocatable:
            return [], []
        found = sorted(
            (
                section.address + each.offset,
                each.symbol.name or elf.sections[each.symbol.section].name,
            )
            for section in elf.code_sections
            for each in relocations.of_section(elf, section)
            if each.symbol.name or each.symbol.section
        )
        return [place for place, _ in found], [names.readable(name) for _, name in found]

    @cached_property
    def _data_names(self) -> dict[int, str]:
        """Variables, and the slots that the dynamic linker fills with the addresses of imports."""
        elf = self._elf
        found = {each.address: each.name for each in elf.symbols if each.type == abi.STT_OBJECT}
        for table in relocations.tables(elf):
            if elf.is_relocatable or not table.is_loaded:
                continue
            for each in relocations.read(elf, table):
                if each.symbol.name:
                    found[each.offset] = each.symbol.name
                elif each.addend and (function := self._program.functions.at(each.addend)):
                    found.setdefault(each.offset, function.symbol)
        return {address: names.readable(name) for address, name in found.items()}

    def _plt_name(self, address: int) -> str:
        """`name@plt` if a PLT entry for `name` is at the address, or else nothing."""
        section = self._elf.section_at(address)
        if section and section.name.startswith((".plt", ".iplt")):
            for instruction in self.decode(address, address + _PLT_ENTRY_BYTES):
                if instruction.target in self._data_names:
                    return f"{self._data_names[instruction.target]}@plt"
        return ""


def hexadecimal(data: bytes, processor: processors.Processor) -> str:
    """As objdump shows an instruction: a word where the processor has words, or else bytes."""
    if len(data) in processor.word_sizes:
        return f"{int.from_bytes(data, processor.order):0{2 * len(data)}x}"
    return data.hex(" ")
