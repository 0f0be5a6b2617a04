"""The results of checking a program."""

from dataclasses import dataclass

from clscope.results.findings import Finding

FAILURE_STATUS = 2


@dataclass(frozen=True)
class RankedFinding(Finding):
    """A finding of a cluster job, with the ranks of the processes in which it was seen."""

    ranks: tuple[int, ...] = ()


@dataclass(frozen=True)
class Problem:
    """Why a run was not checked in full."""

    message: str
    hint: str | None = None


@dataclass(frozen=True)
class Fallback:
    """Launches of one kernel that ran on clscope's own device, and not on that of `--device`."""

    kernel: str
    reason: str
    launches: int


@dataclass(frozen=True)
class Results:
    """What one run found, or several runs after merging."""

    launches: int
    """All launches, checked or not."""
    findings: tuple[Finding, ...]
    checks: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    """The names of the kernels that were checked."""
    unchecked_launches: int = 0
    omitted_errors: int = 0
    """Errors past the limit on findings. They are counted, but not kept."""
    omitted_warnings: int = 0
    suppressed: int = 0
    unused_suppressions: tuple[str, ...] = ()
    build_failures: tuple[str, ...] = ()
    """The compiler's log for each build that failed."""
    problems: tuple[Problem, ...] = ()
    reached_device: bool = True
    """False if the program never connected to clscope's device, so that nothing was checked."""
    program_status: int = 0
    """The program's exit status: 128+N after signal N."""
    ending: str = "exited"
    """"exited", "signalled", "stopped" (by clscope) or "unfinished" (saved early)."""
    command: tuple[str, ...] = ()
    directory: str = ""
    debug_arguments: tuple[str, ...] = ()
    """What `clscope debug` needs to repeat the run; empty if it cannot."""
    ranks: tuple[int, ...] = ()
    omitted_error_variants: int = 0
    """Those of `omitted_errors` that share their report with an earlier finding."""
    omitted_warning_variants: int = 0
    require_launch: bool = False
    """Whether the check counts as incomplete unless a launch was checked."""
    not_checked: tuple[str, ...] = ()
    """What the checks had to leave out, such as for lack of a feature of the system."""
    device: str = ""
    """The real device that ran the kernels, such as "nvidia (NVIDIA H100)"; else empty."""
    fallback_launches: int = 0
    """Those that it could not run. They were checked on clscope's own device."""
    fallbacks: tuple[Fallback, ...] = ()
    compared_on: str = ""
    """The two devices of `clscope compare`, such as "pocl and clscope"; else empty."""
    compared_launches: int = 0

    @property
    def errors(self) -> int:
        """Counts findings. The summary line counts reports, of which there may be fewer."""
        return sum(f.severity == "error" for f in self.findings) + self.omitted_errors

    @property
    def warnings(self) -> int:
        return sum(f.severity != "error" for f in self.findings) + self.omitted_warnings

    @property
    def lacks_required_launch(self) -> bool:
        has_checked_launch = self.launches > self.unchecked_launches and bool(self.checks)
        return self.require_launch and not has_checked_launch

    @property
    def complete(self) -> bool:
        """Whether the program reached the device, and all that it asked for could be done."""
        if self.lacks_required_launch or (self.compared_on and not self.compared_launches):
            return False
        return self.reached_device and not self.problems and self.ending != "unfinished"

    @property
    def passed(self) -> bool:
        """Whether the program succeeded, was checked in full, and had no error."""
        return self.exit_status() == 0

    def exit_status(self, error_status: int = 1) -> int:
        if self.program_status:
            return self.program_status
        if not self.complete:
            return FAILURE_STATUS
        return error_status if self.errors else 0
