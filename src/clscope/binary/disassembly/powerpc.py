"""32-bit PowerPC, whose cores give different meanings to the same words."""

from collections.abc import Iterator
from typing import Literal

from clscope.binary.disassembly import ppc440
from clscope.binary.disassembly.general import CapstoneDecoder
from clscope.binary.disassembly.instruction import MachineInstruction, as_data

_CORES = ("ppc450", "e500", "power")
_CORE_DEPENDENT_OPCODES = (0, 4, 31)
"""The primary opcodes (a word's top six bits) under which the cores' extensions overlap."""
_ONLY_ON_E500 = ("mtpmr", "mfpmr", "ev", "ef", "brinc")


class PowerPcDecoder:
    """With no `core`, a word that depends on the core is left as data, with its meanings noted."""

    def __init__(self, core: str | None, order: Literal["little", "big"]) -> None:
        self._core = core
        self._possible_cores = (core,) if core else _CORES
        self._order = order
        endian = "BIG_ENDIAN" if order == "big" else "LITTLE_ENDIAN"
        self._common = CapstoneDecoder("PPC", "32", endian)

    def __call__(self, code: bytes, address: int) -> Iterator[MachineInstruction]:
        for common in self._common(code, address):
            word = int.from_bytes(common.data, self._order)
            if len(common.data) < 4:
                yield as_data(common.address, common.data)
                continue
            undecoded = MachineInstruction(common.address, common.data, f".long {word:#010x}")
            if word >> 26 not in _CORE_DEPENDENT_OPCODES:
                yield common if _text(common) else undecoded
                continue
            meanings: dict[str, str] = {}
            for core in self._possible_cores:
                if text := self._meaning(core, word, common):
                    meanings.setdefault(text, core)
            if not meanings:
                yield undecoded
            elif self._core or (len(meanings) == 1 and not ppc440.decode(word)):
                yield common._replace(text=next(iter(meanings)))
            else:
                choices = "; ".join(f"{text} with --cpu {core}" for text, core in meanings.items())
                yield undecoded._replace(
                    note=f"depends on the core: {choices}", depends_on_core=True
                )

    def _meaning(self, core: str, word: int, common: MachineInstruction) -> str | None:
        """The text of `word` on `core`, or None if it is invalid there. `common` is capstone's."""
        text = _text(common)
        if core == "e500":
            # Its SPE instructions lie where AltiVec's do, and capstone prefers those.
            return text if word >> 26 != 4 or (text and text.startswith(_ONLY_ON_E500)) else None
        if core in ("ppc440", "ppc450") and ((own := ppc440.decode(word)) or word >> 26 != 31):
            return own
        return None if text and text.startswith(_ONLY_ON_E500) else text


def _text(instruction: MachineInstruction) -> str | None:
    return None if instruction.text.startswith(".") else instruction.text
