"""Reads a `.sim` file. Its arguments mean nothing without the kernel, so that is built midway."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clscope.compiler import build as compiler
from clscope.compiler.signature import KernelSignature
from clscope.errors import ClscopeError
from clscope.files import FileTooLarge, StrPath, read_source, read_text
from clscope.native.layout import Limit
from clscope.sessions.sim.arguments import SimArgument, read_argument
from clscope.sessions.sim.errors import SimError
from clscope.sessions.sim.scalars import SIZE
from clscope.sessions.sim.scanner import Scanner

MAX_BYTES = 256 << 20

_MOST_WORK_ITEMS = 1 << 48
_BITCODE = b"BC\xc0\xde"
_HARMLESS_ENDING = re.compile(r"(\.0*)?[fFuUlL]*[,;]?")

BuildFunction = Callable[[bytes, Path], compiler.Program]
"""Builds the source that was read from a file."""


@dataclass(frozen=True)
class Simulation:
    source: Path
    program: compiler.Program
    kernel: KernelSignature
    kernel_line: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    arguments: tuple[SimArgument, ...]
    warning: str = ""
    """A warning, if the last value has an ending that is dropped, as when "1.5" is read as 1."""


def load(path: StrPath, build: BuildFunction) -> Simulation:
    try:
        text = read_text(path, MAX_BYTES)
    except FileTooLarge as error:
        raise SimError(error.message) from None
    except ClscopeError:
        raise SimError("Unable to open simulator file.") from None
    return parse(text, Path(path).parent, build)


def parse(text: str, folder: Path, build: BuildFunction) -> Simulation:
    """The program's file is looked for in the current directory, and then in `folder`."""
    scanner = Scanner(text)
    scanner.subject = "program file"
    name = scanner.word()
    scanner.subject = "kernel"
    kernel_name, kernel_line = scanner.word(), scanner.line_number
    global_size, local_size = _sizes(scanner, "NDRange"), _sizes(scanner, "work-group size")

    source = _find(name, folder)
    program = build(_program_source(source, name), source)
    if (kernel := program.kernels.get(kernel_name)) is None:
        raise SimError(f"Failed to create kernel {kernel_name:.1000}")
    _require_runnable(kernel, global_size, local_size)

    arguments = []
    for index, parameter in enumerate(kernel.parameters):
        scanner.subject = f"argument {index}: {parameter.name}"
        arguments.append(read_argument(scanner, parameter))
    warning, ending = "", scanner.rest_of_word()
    if arguments and arguments[-1].values and not _HARMLESS_ENDING.fullmatch(ending):
        value = arguments[-1].values[-1]
        warning = scanner.error(
            f"The last value is read as {value:g}, without '{ending:.40}'"
        ).message
    scanner.require_end()
    return Simulation(
        source, program, kernel, kernel_line, global_size, local_size, tuple(arguments), warning
    )


def _sizes(scanner: Scanner, subject: str) -> tuple[int, ...]:
    scanner.subject = subject
    return tuple(int(scanner.number(SIZE)) for _ in range(3))


def _find(name: str, folder: Path) -> Path:
    for spelling in (name, name.replace("\\", "/")):
        for path in (Path(spelling), folder / spelling):
            if os.path.exists(path):
                return path
    return Path(name)


def _program_source(path: Path, name: str) -> bytes:
    """With Oclgrind's words for a file that cannot be used."""
    try:
        source = read_source(path)
    except FileTooLarge as error:
        raise SimError(error.message) from None
    except (ClscopeError, ValueError):
        raise SimError(f"Unable to open {name[:4096]}") from None
    if source.startswith(_BITCODE):
        raise SimError(
            f"Failed to load bitcode from {name}\n"
            "clscope does not run LLVM bitcode: name the OpenCL C that it was made from"
        )
    return source


def _require_runnable(
    kernel: KernelSignature, global_size: tuple[int, ...], local_size: tuple[int, ...]
) -> None:
    pairs = zip(global_size, local_size, strict=True)
    if not all(local_size) or (kernel.uniform_groups and any(a % b for a, b in pairs)):
        raise SimError("Work group size must divide NDRange exactly.")
    if (size := math.prod(local_size)) > Limit.GROUP_SIZE:
        raise SimError(f"Work group size is {size}; clscope runs up to {Limit.GROUP_SIZE}.")
    if (size := math.prod(global_size)) > _MOST_WORK_ITEMS:
        raise SimError(f"NDRange has {size} work-items; clscope runs up to 2^48.")
