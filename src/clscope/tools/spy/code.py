"""The programs that a process has built, and the machine code that its runtime made of them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from clscope.binary import containers
from clscope.binary.elf import BadBinary, Elf
from clscope.binary.loaded import RelocatedObject
from clscope.compiler.sources.search import with_folders
from clscope.toolchain.tools import scratch_folder
from clscope.tools.spy.files import Spy, WatchedBuild
from clscope.vendors import pocl
from clscope.vendors.borrowed_lines import BorrowedLines
from clscope.vendors.building import build_on
from clscope.vendors.machine_code import SourceString, VendorCode, debug_option

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = rb"\b(?:__)?kernel\b[^;{}]*?\b(%b)\s*\("


class GeneratedObject(NamedTuple):
    """An object in a program's binary, which the runtime loads without a file."""

    code: VendorCode
    loaded: RelocatedObject


class Programs:
    def __init__(self, spy: Spy, process: int, source_paths: Sequence[str]) -> None:
        self._spy = spy
        self.builds = spy.programs(process)
        self._paths = with_folders(source_paths, (each.directory for each in self.builds))
        by_text: dict[bytes, SourceString] = {}
        self.strings = {
            each.number: by_text.setdefault(
                each.source, SourceString(each.source, self._paths, each.callers)
            )
            for each in self.builds
            if each.source
        }
        """By the number of each program that has source."""

    def kernel_place(self, number: int, name: str | None) -> tuple[str, int]:
        """The file and line of a kernel, or with no name of the first. The line is 0 if the source
        does not spell that name out, and the file is empty if there is no source."""
        if not (string := self.strings.get(number)):
            return "", 0
        text = _COMMENT.sub(lambda comment: re.sub(rb"[^\n]", b" ", comment[0]), string.text)
        found = re.search(_KERNEL % (re.escape(name.encode()) if name else rb"\w+"), text)
        before = text[: found.start(1)] if found else b""
        file, line, _, _ = string.place(before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        return file, line if found else 0

    def pocl_code(self, library: Path) -> pocl.PoclCode:
        """`library` is a kernel's, in PoCL's cache."""
        devices = self._spy.devices
        device = next((each for each in devices if each.family == pocl.FAMILY), devices[0])
        folders = [Path(program.directory) for program in self.builds[:1]]
        host = self.builds[0].callers if self.builds else tuple
        return pocl.PoclCode(library, device.runtime.library, self._paths, folders, host)

    @cached_property
    def generated(self) -> list[GeneratedObject]:
        return list(self._generated())

    def _generated(self) -> Iterator[GeneratedObject]:
        for program in self.builds:
            try:
                objects = containers.unpack(program.binary or b"", f"program {program.number}")
            except BadBinary:
                continue
            own = [self.strings[program.number]] if program.source else [*self.strings.values()]
            for elf in objects:
                code = VendorCode(elf, own, folders := [Path(program.directory)])
                if self._spy.borrows_lines and program.source and not code.symbols.debug.is_present:
                    code = BorrowedLines(elf, own, folders, partial(self._with_lines, program))
                yield GeneratedObject(code, RelocatedObject(elf, code.symbols.functions))

    def _with_lines(self, program: WatchedBuild) -> Elf:
        device, source = self._spy.devices[0], program.source or b""
        options = f"{debug_option(device)} {program.options}"
        directory = program.directory if os.path.isdir(program.directory) else None
        with scratch_folder() as folder:
            built = build_on(device, source, options, folder, directory=directory)
        return containers.unpack(built.binary, "its binary")[0]
