"""Every processor but x86, through capstone."""

import re
from collections.abc import Iterator

import capstone  # type: ignore[import-untyped]

from clscope.binary.disassembly.instruction import MachineInstruction, as_data

# For each of capstone's architectures: the mnemonics of calls, and of all direct branches.
_MNEMONICS = {
    "ARM64": (r"blr?|blra\w+", r"bl?|b\.\w+|[ct]bn?z"),
    "ARM": (r"blx?", r"b(lx?|eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(\.w)?|cbn?z"),
    "PPC": (r"bla?|bctrl|blrl|bcl", r"b(?!.*(lr|ctr))\w*[+-]?"),
    "RISCV": (r"(c\.)?jalr?", r"(c\.)?(j|jal|b(eq|ne|lt|ge|gt|le)[uz]?)"),
    "MIPS": (r"jalr?|bal", r"j|jal|b(al|eqz?|nez?|[gl][te]z)?l?"),
    "SYSZ": (r"basr|brasl?", r"j\w*|brasl?"),
    "SPARC": (r"call", r"call|b[a-z]{1,3}(,\w+)*"),
}
_LAST_NUMBER = re.compile(r"(?:^|(?<=[ ,]))#?(-?(?:0x[0-9a-f]+|\d+))$")


class CapstoneDecoder:
    """`architecture` and `modes` name capstone's constants, less `CS_ARCH_` and `CS_MODE_`."""

    def __init__(self, architecture: str, *modes: str) -> None:
        mode = sum(getattr(capstone, f"CS_MODE_{name}") for name in modes)
        self._engine = capstone.Cs(getattr(capstone, f"CS_ARCH_{architecture}"), mode)
        self._architecture = architecture
        self._is_thumb = "THUMB" in modes
        self._calls, self._branches = map(re.compile, _MNEMONICS[architecture])

    def __call__(self, code: bytes, address: int) -> Iterator[MachineInstruction]:
        offset = 0
        while offset < len(code):
            start = offset
            # In pieces, or a long run of data would be copied once for each word in it.
            piece = code[start : start + 4096]
            for at, size, mnemonic, operands in self._engine.disasm_lite(piece, address + start):
                yield self._instruction(at, code[offset : offset + size], mnemonic, operands)
                offset += size
            if offset == start:
                offset += self._undecodable_length(code[start])
                yield as_data(address + start, code[start:offset])

    def _undecodable_length(self, first_byte: int) -> int:
        """How many bytes to skip at an instruction that capstone does not know.

        RISC-V encodes the length in the low two bits of the first byte, and s390x in the high two.
        """
        if self._architecture == "RISCV":
            return 4 if first_byte & 3 == 3 else 2
        if self._architecture == "SYSZ":
            return (2, 4, 4, 6)[first_byte >> 6]
        return 2 if self._is_thumb else 4

    def _instruction(
        self, address: int, data: bytes, mnemonic: str, operands: str
    ) -> MachineInstruction:
        target = None
        if self._branches.fullmatch(mnemonic) and (number := _LAST_NUMBER.search(operands)):
            target = int(number[1], 0)
            if self._architecture == "RISCV":  # capstone gives its branches as distances
                target += address
            operands = f"{operands[: number.start()]}{target:#x}"
        if self._architecture in ("PPC", "RISCV"):
            operands = operands.replace(", ", ",")
        is_call = self._calls.fullmatch(mnemonic) is not None
        return MachineInstruction(address, data, f"{mnemonic} {operands}".strip(), target, is_call)
