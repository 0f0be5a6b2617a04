"""Builds small ELF files for any processor, and writes gmon files for them."""

import struct
import subprocess
from pathlib import Path

import ziglang

FIXTURES = Path(__file__).parent.parent / "fixtures"
GMON = FIXTURES / "gmon"
ZIG = Path(ziglang.__file__).with_name("zig")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cross_compile(target, source, *flags, output=None):
    output = output or source.with_suffix(".o")
    run(ZIG, "clang", "-target", target, "-ffreestanding", *flags, "-c", source, "-o", output)
    return output


def link(output, *arguments):
    run(ZIG, "ld.lld", "-e", "main", *arguments, "-o", output)
    return output


def symbols(path):
    """Addresses by name, as pyelftools reads them."""
    from elftools.elf.elffile import ELFFile

    with open(path, "rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}


def gmon_bytes(program, samples, arcs, *, style="gnu", bias=0, rate=100):
    """What a C library would write for samples by address, and (caller, callee, count) arcs."""
    from elftools.elf.elffile import ELFFile

    with open(program, "rb") as stream:
        elf = ELFFile(stream)
        code = [each for each in elf.iter_sections() if each["sh_flags"] & 4]
        low = min(each["sh_addr"] for each in code) // 4 * 4
        high = -(-max(each["sh_addr"] + each["sh_size"] for each in code) // 4) * 4
        order, word = "<" if elf.little_endian else ">", "Q" if elf.elfclass == 64 else "I"
    bins = [0] * ((high - low) // 4)
    for address, count in samples.items():
        bins[(address - low) // 4] += count

    def pack(layout, *values):
        return struct.pack(order + layout.replace("P", word), *values)

    histogram = pack(f"{len(bins)}H", *bins)
    low, high = low + bias, high + bias
    arcs = [(caller + bias, callee + bias, count) for caller, callee, count in arcs]
    if style == "gnu":
        head = b"gmon" + pack("I12xBPPII15sc", 1, 0, low, high, len(bins), rate, b"seconds", b"s")
        return head + histogram + b"".join(pack("BPPI", 1, *arc) for arc in arcs)
    layout, rest = ("PPIII12x", (0x00051879, rate)) if style == "bsd44" else ("PPI", ())
    size = len(pack(layout, 0, 0, 0, *rest)) + len(histogram)
    return (
        pack(layout, low, high, size, *rest) + histogram + b"".join(pack("PPP", *a) for a in arcs)
    )
