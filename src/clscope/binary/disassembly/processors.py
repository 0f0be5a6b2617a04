"""The processors that `--cpu` names, and how an ELF file tells which it is for."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from clscope.binary.disassembly.instruction import Decoder
from clscope.binary.symbolize import Symbolizer
from clscope.charsets import decode_bytewise
from clscope.errors import ClscopeError


@dataclass(frozen=True)
class Processor:
    name: str
    machine: str
    bits: int
    order: Literal["little", "big"]
    word_sizes: tuple[int, ...] = (4,)
    """Tools show an instruction of one of these sizes as a number, not byte by byte."""
    evidence: str = ""
    """The text or section in the file that identified the core, if the ELF header did not."""


PROCESSORS = {
    processor.name: processor
    for processor in (
        Processor("x86-64", "EM_X86_64", 64, "little", ()),
        Processor("i386", "EM_386", 32, "little", ()),
        Processor("aarch64", "EM_AARCH64", 64, "little"),
        Processor("arm", "EM_ARM", 32, "little"),
        Processor("thumb", "EM_ARM", 32, "little", (2,)),
        Processor("riscv64", "EM_RISCV", 64, "little", (2, 4)),
        Processor("riscv32", "EM_RISCV", 32, "little", (2, 4)),
        Processor("ppc", "EM_PPC", 32, "big"),
        Processor("ppc440", "EM_PPC", 32, "big"),
        Processor("ppc450", "EM_PPC", 32, "big"),
        Processor("e500", "EM_PPC", 32, "big"),
        Processor("power", "EM_PPC", 32, "big"),
        Processor("ppc64", "EM_PPC64", 64, "big"),
        Processor("ppc64le", "EM_PPC64", 64, "little"),
        Processor("a2", "EM_PPC64", 64, "big"),
        Processor("s390x", "EM_S390", 64, "big", ()),
        Processor("mips", "EM_MIPS", 32, "big"),
        Processor("mips64", "EM_MIPS", 64, "big"),
        Processor("sparc", "EM_SPARC", 32, "big"),
        Processor("sparcv9", "EM_SPARCV9", 64, "big"),
    )
}
_OTHER_NAMES = {
    "x86-64": "x86_64 x64 amd64",
    "aarch64": "arm64",
    "ppc": "ppc32 powerpc",
    "ppc440": "440 440d 440fp2 ppc440d bgl",
    "ppc450": "450 450d 450fp2 ppc450d bgp",
    "a2": "bgq qpx",
}
# What compilers record of their options, and what Blue Gene's toolchains and libraries are called.
_CORE_PATTERNS = {
    "EM_PPC": (
        ("ppc450", r"-(mcpu|qarch)=(ppc)?450\w*|powerpc-bgp-linux|\b_bgp_\w+"),
        ("ppc440", r"-(mcpu|qarch)=(ppc)?440\w*|powerpc-bgl-blrts|\b_blrts_\w+"),
        ("e500", r"-mcpu=(8540|8548|e500\w*)|-mspe\b"),
        ("power", r"-mcpu=(G[345]|74[05]0|750|970|power[4-9]|power1\d)\b|-maltivec"),
    ),
    "EM_PPC64": (("a2", r"-mcpu=a2q?\b|-qarch=qp\b|powerpc64-bgq-linux"),),
}
_E500_UNITS = (0x41, 0x100, 0x101)
"""In .PPC.EMB.apuinfo: the performance monitor, SPE and embedded floating point."""


def named(name: str) -> Processor:
    wanted = name.strip().lower()
    for each, processor in PROCESSORS.items():
        if wanted == each or wanted in _OTHER_NAMES.get(each, "").split():
            return processor
    raise ClscopeError(f"unknown processor {name!r}", f"--cpu takes {', '.join(PROCESSORS)}")


def of_file(program: Symbolizer, cpu: str | None) -> Processor:
    """The processor that `cpu` names, if it suits the file; with no `cpu`, the file's own."""
    elf = program.elf
    family = [each for each in PROCESSORS.values() if each.machine == elf.machine]
    if not family:
        name = elf.machine.removeprefix("EM_").lower()
        family = [Processor(name, elf.machine, elf.bits, elf.byte_order, ())]
    best = max(family, key=lambda each: (each.bits == elf.bits, each.order == elf.byte_order))
    if cpu is not None:
        chosen = named(cpu)
        if chosen.machine != elf.machine:
            raise ClscopeError(
                f"{elf.name} is for {best.name}, which --cpu {cpu} is not",
                "leave out --cpu, or choose from: " + ", ".join(each.name for each in family),
            )
        best = chosen
    elif elf.machine in _CORE_PATTERNS:
        best = _detected_core(program) or best
    # AArch64 code is little-endian even where its data is not.
    return best if elf.machine == "EM_AARCH64" else replace(best, order=elf.byte_order)


def _detected_core(program: Symbolizer) -> Processor | None:
    elf = program.elf
    texts = sorted(program.debug.producers())
    for name in (".comment", ".interp", ".GCC.command.line", ".strtab"):
        if section := elf.section(name):
            texts.append(decode_bytewise(elf.data(section)))
    for core, pattern in _CORE_PATTERNS[elf.machine]:
        for text in texts:
            if found := re.search(pattern, text):
                return replace(PROCESSORS[core], evidence=found[0])
    section = elf.section(".PPC.EMB.apuinfo")
    if section and elf.machine == "EM_PPC":
        # The first five words are the note's header. Each later one is a unit and its revision.
        units = [word >> 16 for (word,) in elf.records(section, "I")][5:]
        if any(unit in _E500_UNITS for unit in units):
            return replace(PROCESSORS["e500"], evidence=section.name)
    return None


def decoder(processor: Processor) -> Decoder | None:
    if processor.machine in ("EM_X86_64", "EM_386"):
        from clscope.binary.disassembly.x86 import X86Decoder

        return X86Decoder(processor.bits)
    from clscope.binary.disassembly.general import CapstoneDecoder
    from clscope.binary.disassembly.powerpc import PowerPcDecoder

    if processor.machine == "EM_PPC":
        return PowerPcDecoder(None if processor.name == "ppc" else processor.name, processor.order)
    endian = "BIG_ENDIAN" if processor.order == "big" else "LITTLE_ENDIAN"
    arguments = {
        "EM_AARCH64": ("ARM64",),
        "EM_ARM": ("ARM", "THUMB" if processor.name == "thumb" else "ARM", endian),
        "EM_RISCV": ("RISCV", f"RISCV{processor.bits}", "RISCVC"),
        "EM_PPC64": ("PPC", "64", endian, *(("QPX",) if processor.name == "a2" else ())),
        "EM_S390": ("SYSZ", endian),
        "EM_MIPS": ("MIPS", f"MIPS{processor.bits}", endian),
        "EM_SPARC": ("SPARC", endian),
        "EM_SPARCV9": ("SPARC", "V9", endian),
    }.get(processor.machine)
    return CapstoneDecoder(*arguments) if arguments else None
