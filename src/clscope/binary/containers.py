"""The machine code inside a file: plain ELF, or a program binary of Intel's CPU runtime or PoCL."""

import re
from pathlib import Path

from clscope.binary.elf import MAGIC, BadBinary, Elf, open_file

_POCL_MAGIC = b"poclbin\0"
# PoCL writes each file as its path and its contents, each after a 32-bit length.
_POCL_OBJECT = re.compile(rb"\0\0/([\x20-\x7e]{1,1000}\.so)(.{4})\x7fELF", re.DOTALL)


def load(path: Path) -> list[Elf]:
    """The ELF objects in a file, of which there is at least one.

    PoCL keeps one for each kernel, named here as `FILE(kernel/0-0-0/kernel.so)`.
    """
    stream = open_file(path)
    if stream.read(len(MAGIC)) == MAGIC:
        return [_code_of(Elf(stream, str(path), path))]
    with stream:
        stream.seek(0)
        head = stream.read(len(_POCL_MAGIC))
        return unpack(head + stream.read() if head == _POCL_MAGIC else head, str(path))


def unpack(data: bytes, name: str) -> list[Elf]:
    """As `load`, for the bytes that CL_PROGRAM_BINARIES gives."""
    if data.startswith(MAGIC):
        return [_code_of(Elf.from_bytes(data, name))]
    if not data.startswith(_POCL_MAGIC):
        raise BadBinary(
            f"{name} is not an ELF file, nor a program binary of PoCL or Intel's CPU runtime"
            if data
            else f"{name} is empty",
            "for a kernel's source, make an object with: clscope compile FILE.cl --emit object",
        )
    objects = []
    position = 0
    while found := _POCL_OBJECT.search(data, position):
        start, size = found.end(2), int.from_bytes(found[2], "little")
        objects.append(Elf.from_bytes(data[start : start + size], f"{name}({found[1].decode()})"))
        position = start + size
    if not objects:
        raise BadBinary(f"{name} is a PoCL program binary with no machine code in it")
    return objects


def _code_of(elf: Elf) -> Elf:
    """The object that a program binary of Intel's wraps, or else `elf` itself."""
    if section := elf.section(".ocl.obj"):
        return Elf.from_bytes(elf.data(section), f"{elf.name}(.ocl.obj)")
    if elf.section(".ocl.ir"):
        raise BadBinary(
            f"{elf.name} is an Intel program binary with no machine code in it",
            "save the binary after clBuildProgram, not after clCompileProgram",
        )
    return elf
