"""The spy, as `clscope crash` uses it: it also keeps the last launch, and a GPU's fault."""

from collections.abc import Mapping
from pathlib import Path

from clscope.native.spy_build import spy_library
from clscope.tools.crash.results import DeviceFault
from clscope.tools.spy import files
from clscope.tools.spy.files import WatchedBuild


class Spy(files.Spy):
    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        library = spy_library([Path(__file__).with_name("faults.c")], {})
        return self._environment(library, base) | {
            **self._code_variables(),
            # LeakSanitizer fails a program that is being traced.
            "LSAN_OPTIONS": f"{base.get('LSAN_OPTIONS', '')}:detect_leaks=0",
        }

    def programs(self, process: int) -> list[WatchedBuild]:
        """That of the last launch comes first."""
        last = self.last_launch(process)[0]
        return sorted(super().programs(process), key=lambda each: each.number != last)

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
