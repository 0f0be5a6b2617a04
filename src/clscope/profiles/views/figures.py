"""How the views of a profile write its numbers and names."""

from collections import Counter
from pathlib import PurePath

from clscope.binary import names
from clscope.profiles.model import Profile, ProfiledFunction
from clscope.views.text import short_path


class Figures:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._names = Counter((each.kernel, each.name) for each in profile.functions)
        self._sources = {source.file: source for source in profile.sources}
        self._lines: dict[str, list[str]] = {}
        self._executions = Counter[tuple[str, str, int]]()
        for kernel in profile.kernels:
            for line in kernel.lines:
                for owner in ("", kernel.name):
                    self._executions[owner, line.file, line.line] += line.executions

    def share(self, samples: float) -> str:
        total = self.profile.total_samples
        return f"{100 * samples / total:.1f}%" if total else "-"

    def time(self, samples: float) -> str:
        period = self.profile.sample_period
        return self.amount(samples * period) if period else "-"

    def amount(self, value: float, sign: str = "") -> str:
        """In the profile's unit, with no more digits than one sample can tell."""
        period = self.profile.sample_period
        if not period or self.profile.unit != "seconds":
            return f"{value:{sign},.0f} {self.profile.unit if period else 'samples'}"
        digits = next((n for n in range(6) if period * 10**n >= 0.999), 6)
        return f"{value:{sign},.{max(digits, 2)}f} s"

    def name(self, function: ProfiledFunction) -> str:
        """Shortened if it is long, and with the file where two functions share a name."""
        name = names.brief(function.name)
        if self._names[function.kernel, function.name] > 1:
            name += f" ({PurePath(function.file).name or hex(function.address)})"
        if function.kernel not in ("", function.name):
            name += f" in {function.kernel}"
        return name + (f" <cycle {function.cycle}>" if function.cycle else "")

    def executions(self, file: str, line: int, kernel: str = "") -> str:
        """In one kernel or in all. Empty if the line was not counted."""
        key = (kernel, file, line)
        return f"{self._executions[key]:,}" if key in self._executions else ""

    def found(self, file: str) -> str:
        """The path at which a source file was found, or else its recorded name."""
        source = self._sources.get(file)
        return source.path if source and source.path else file

    def path(self, file: str) -> str:
        return short_path(self.found(file))

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            source = self._sources.get(file)
            self._lines[file] = source.text.split("\n") if source and source.text else []
        return self._lines[file]

    def text(self, file: str, line: int) -> str:
        lines = self.lines(file)
        return lines[line - 1] if 0 < line <= len(lines) else ""


def calls(function: ProfiledFunction) -> str:
    return "-" if function.calls is None else f"{function.calls:,}"
