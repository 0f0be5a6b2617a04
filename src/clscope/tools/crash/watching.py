"""Puts the spy between a program and real runtimes, and reads what it has kept.

The spy (`native/spy`) is an OpenCL library that passes each call on. It writes each program's
source and binary, and the name of the last kernel launched, to files that outlive a crash.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clscope.compiler.sources.search import Caller
from clscope.device.sites import CallSite, source_callers
from clscope.native.spy_build import spy_library
from clscope.tools.crash.results import DeviceFault
from clscope.vendors import loader, machine_code, pocl
from clscope.vendors.devices import InstalledDevice


@dataclass(frozen=True)
class WatchedBuild:
    number: int
    source: bytes | None
    """None for a program that was linked, or came as a binary."""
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
        self.pocl_cache = self.folder / "pocl"

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """Registers the spy as the only runtime, and tells it which real ones to load."""
        fields: dict[str, tuple[str, str]] = {}
        for device in sorted(self.devices, key=lambda each: each.kind != "cpu"):
            is_cpu = device.kind == "cpu"
            option = machine_code.debug_option(device) if self.debug_info and is_cpu else ""
            # Asking PoCL for a binary would have it compile every kernel once more.
            keeps = is_cpu and device.family != pocl.FAMILY
            fields.setdefault(device.runtime.library, (option, str(int(keeps))))
        order = dict.fromkeys(device.runtime.library for device in self.devices)
        words = (word for library in order for word in (library, *fields[library]))
        (self.folder / "runtimes").write_bytes(b"".join(os.fsencode(w) + b"\0" for w in words))
        loader.register(spy_library(), self.folder)
        return loader.environment(self.folder, base) | {
            **pocl.variables(self.pocl_cache),
            "CLSCOPE_SPY": os.fspath(self.folder),
            "PYOPENCL_NO_CACHE": "1",
            # LeakSanitizer fails a program that is being traced.
            "LSAN_OPTIONS": f"{base.get('LSAN_OPTIONS', '')}:detect_leaks=0",
        }

    def programs(self, process: int) -> list[WatchedBuild]:
        """The programs that a process built: that of its last launch, then the newest first."""
        numbers = (
            int(path.name.split(".")[1]) for path in self.folder.glob(f"{process}.*.directory")
        )
        last = self.last_launch(process)[0]
        return [
            WatchedBuild(
                number,
                self._read(f"{process}.{number}.source"),
                os.fsdecode(self._read(f"{process}.{number}.directory") or b"."),
                self._read(f"{process}.{number}.binary"),
                CallSite(self._read(f"{process}.{number}.stack") or b""),
            )
            for number in sorted(numbers, key=lambda each: (each != last, -each))
        ]

    def last_launch(self, process: int) -> tuple[int, str]:
        """The number of the program and the name of the kernel; 0 and "" if there was none."""
        record = (self._read(f"{process}.launch") or b"").partition(b"\0")[0]
        number, _, kernel = record.decode(errors="replace").partition(" ")
        return int(number or 0), kernel

    def device_fault(self) -> DeviceFault | None:
        for path in sorted(self.folder.glob("*.fault")):
            call, status = path.read_text().split()
            return DeviceFault(call, int(status), self.last_launch(int(path.name.split(".")[0]))[1])
        return None

    def saw_launches(self) -> bool:
        return any(self.folder.glob("*.launch"))

    def _read(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return None
