"""A program that has been built, and the binary in which it is stored.

A binary holds the source and the uninstrumented IR, so a host that keeps binaries is checked like
any other. After the header come a JSON description, the source and the IR.
"""

import hashlib
import json
import os
import struct
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from clscope import records
from clscope.charsets import decode_bytewise
from clscope.compiler.frontend.options import BuildOptions
from clscope.compiler.recipes import CompileRecipe, LinkRecipe, Recipe
from clscope.compiler.signature import KernelSignature
from clscope.errors import ClscopeError
from clscope.files import SPIRV_MAGIC, write_atomically

BINARY_VERSION = 1

# What the build log says of SPIR-V that is not all that the checks could wish for.
WITHOUT_SOURCE_SHAPE = (
    "the SPIR-V is optimised, so unset variables and accesses that the optimiser has removed do "
    "not show; compile it with -O0 to check those too"
)
WITHOUT_LINES = (
    "the SPIR-V has no debug information, so reports show its instructions; compile it with -g to "
    "get the lines of its source"
)

_MAGIC = b"\x89clscope"
_HEADER = struct.Struct("<8sIIQQQ")
"""The magic, the version, a CRC-32 of the three parts, and their sizes."""
_FOREIGN = {
    b"\x7fELF": "an ELF file",
    SPIRV_MAGIC: "SPIR-V",
    b"BC\xc0\xde": "LLVM bitcode",
    b"poclbin": "a binary of PoCL",
}


class InvalidBinary(ClscopeError):
    """The bytes are not a program binary that this release can read."""


@dataclass(frozen=True, eq=False)
class Program:
    kind: str
    """One of "executable", "object" and "library". Only an executable has `kernels`."""
    kernels: dict[str, KernelSignature]
    options: BuildOptions
    log: str = field(repr=False)
    source: bytes = field(repr=False)
    """As the host gave it; empty for a program that was linked."""
    sources: dict[str, str] = field(repr=False)
    """The text of each file, by its name in the debug info."""
    ir_bytes: bytes = field(repr=False)
    recipe: Recipe | None = field(default=None, repr=False)
    """How to build it again. None if its binary is from a release that stored no recipe."""

    @cached_property
    def key(self) -> str:
        """Equal for programs that compile to the same code."""
        digest = hashlib.sha256(self.ir_bytes)
        digest.update(bytes([self.options.flush_denormals, self.options.optimise]))
        digest.update(bytes([self.options.promises_finite]))
        return digest.hexdigest()[:40]

    def ir(self) -> str:
        """The spir64 IR, before any pass."""
        return decode_bytewise(self.ir_bytes)

    def write_sources(self, folder: Path) -> None:
        """Write the texts that are in no file, so that gdb finds them after `directory FOLDER`."""
        for name, text in self.sources.items():
            if os.path.isabs(name) and os.path.isfile(name):
                continue
            parts = [part for part in name.split("/") if part not in ("", ".")]
            target = folder.joinpath(*(parts[-1:] if ".." in parts else parts))
            if parts and parts[-1] != "..":
                try:
                    target.parent.mkdir(0o700, parents=True, exist_ok=True)
                except OSError as error:
                    raise ClscopeError(f"cannot make {target.parent}: {error.strerror}") from None
                write_atomically(target, text)


@dataclass(frozen=True)
class _Description:
    """The JSON in a binary."""

    kind: str
    kernels: tuple[KernelSignature, ...]
    options: BuildOptions
    log: str
    sources: dict[str, str]
    linking: LinkRecipe | None = None
    compilation: CompileRecipe | None = None
    """Without its source and files, which are the program's own and are stored once."""


def to_binary(program: Program) -> bytes:
    kernels, recipe = tuple(program.kernels.values()), program.recipe
    description = _Description(program.kind, kernels, program.options, program.log, program.sources)
    if isinstance(recipe, LinkRecipe):
        description = replace(description, linking=recipe)
    elif recipe:
        description = replace(description, compilation=replace(recipe, source="", files={}))
    # In this format, a recipe that is absent has no key.
    data = {key: item for key, item in records.to_data(description).items() if item is not None}
    parts = (json.dumps(data).encode(), program.source, program.ir_bytes)
    body = b"".join(parts)
    return _HEADER.pack(_MAGIC, BINARY_VERSION, zlib.crc32(body), *map(len, parts)) + body


def from_binary(data: bytes) -> Program:
    """Reads a program binary. Zeros may follow it: hosts often load a file as a C string."""
    rebuild = "delete the stored binary, so that the program is built from its source"
    if not data.startswith(_MAGIC):
        what = next((name for magic, name in _FOREIGN.items() if data.startswith(magic)), None)
        detail = f" (it is {what})" if what else ""
        raise InvalidBinary(f"the program binary was not made by clscope{detail}", rebuild)
    _, version, checksum, *sizes = _HEADER.unpack_from(data[: _HEADER.size].ljust(_HEADER.size))
    if len(data) >= _HEADER.size and version > BINARY_VERSION:
        raise InvalidBinary(
            f"the program binary has format {version}; this clscope reads up to {BINARY_VERSION}",
            "upgrade clscope",
        )
    source_at = _HEADER.size + sizes[0]
    ir_at, end = source_at + sizes[1], source_at + sizes[1] + sizes[2]
    if len(data) < end:
        raise InvalidBinary(f"the program binary is cut short, at {len(data)} bytes", rebuild)
    damaged = InvalidBinary("the program binary is damaged", rebuild)
    if (
        version < 1
        or zlib.crc32(memoryview(data)[_HEADER.size : end]) != checksum
        or any(data[end:])
    ):
        raise damaged
    try:
        description = records.from_data(_Description, json.loads(data[_HEADER.size : source_at]))
    except (ValueError, RecursionError, records.RecordError):
        raise damaged from None
    return Program(
        kind=description.kind,
        kernels={kernel.name: kernel for kernel in description.kernels},
        options=description.options,
        log=description.log,
        source=data[source_at:ir_at],
        sources=description.sources,
        ir_bytes=data[ir_at:end],
        recipe=_recipe(description, data[source_at:ir_at]),
    )


def _recipe(description: _Description, source: bytes) -> Recipe | None:
    if description.compilation:
        text = decode_bytewise(source)
        return replace(description.compilation, source=text, files=description.sources)
    return description.linking
