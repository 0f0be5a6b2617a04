"""Puts the spy between a program and real runtimes, and reads what it has kept.

The spy (`native/spy`) is an OpenCL library that passes each call on. It writes each program's
source and binary to files that outlive the process.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clscope.compiler.sources.search import Caller
from clscope.device.sites import CallSite, source_callers
from clscope.vendors import loader, machine_code, pocl
from clscope.vendors.devices import InstalledDevice


@dataclass(frozen=True)
class WatchedBuild:
    number: int
    source: bytes | None
    """None for a program that was linked, or came as a binary."""
    options: str
    directory: str
    binary: bytes | None
    built_at: CallSite

    def callers(self) -> list[Caller]:
        return source_callers(self.built_at(), self.directory)


class Spy:
    """`folder` is private, and must last as long as the results are read."""

    def __init__(
        self, folder: Path, devices: Sequence[InstalledDevice], *, debug_info: bool
    ) -> None:
        self.folder = folder.resolve()
        self.devices = devices
        self.debug_info = debug_info
        self.keeps_code = True
        self.borrows_lines = False
        """Whether code without lines gets them from a second build: see `BorrowedLines`."""
        self.pocl_cache = self.folder / "pocl"

    def _environment(
        self, library: Path, base: Mapping[str, str], options: str = ""
    ) -> dict[str, str]:
        """Registers the spy as the only runtime, and tells it which real ones to load."""
        fields: dict[str, tuple[str, str]] = {}
        for device in sorted(self.devices, key=lambda each: each.kind != "cpu"):
            option, keeps = "", "-"
            if device.kind == "cpu" and self.keeps_code:
                option = machine_code.debug_option(device) if self.debug_info else ""
                # Asking PoCL for a binary would have it compile every kernel once more.
                keeps = "c" if device.family == pocl.FAMILY else "b"
            fields.setdefault(device.runtime.library, (f"{option} {options}".strip(), keeps))
        order = dict.fromkeys(device.runtime.library for device in self.devices)
        words = (word for each in order for word in (each, *fields[each]))
        (self.folder / "runtimes").write_bytes(b"".join(os.fsencode(w) + b"\0" for w in words))
        loader.register(library, self.folder)
        return loader.environment(self.folder, base) | {"CLSCOPE_SPY": os.fspath(self.folder)}

    def _code_variables(self) -> dict[str, str]:
        """Have each kernel built from its source, and PoCL keep what gives its lines."""
        return {**pocl.variables(self.pocl_cache), "PYOPENCL_NO_CACHE": "1"}

    def programs(self, process: int) -> list[WatchedBuild]:
        """The programs that a process built, the newest first."""
        numbers = (
            int(path.name.split(".")[1]) for path in self.folder.glob(f"{process}.*.directory")
        )
        return [
            WatchedBuild(
                number,
                self._read(f"{process}.{number}.source"),
                os.fsdecode(self._read(f"{process}.{number}.options") or b""),
                os.fsdecode(self._read(f"{process}.{number}.directory") or b"."),
                self._read(f"{process}.{number}.binary"),
                CallSite(self._read(f"{process}.{number}.stack") or b""),
            )
            for number in sorted(numbers, reverse=True)
        ]

    def _read(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return None
