"""Compares a crash with what the checks found."""

from clscope.results import string_places
from clscope.results.findings import Finding, Stack
from clscope.results.run import Results
from clscope.system.processes import SIGNALLED
from clscope.tools.crash.results import Agreement, CodeOrigin, Crash, CrashVerdict, DeviceFault
from clscope.tools.crash.tracer import FAULTS

HOST_MISUSES = ("host-overrun", "host-pointer", "transfer-race", "unmapped-access")
"""The host's mistakes that make a runtime use memory that may not be there."""
_CORRUPTING = ("out-of-bounds-write", "read-only-write", "use-after-release", *HOST_MISUSES)
_CRASHING = (*_CORRUPTING, "out-of-bounds-read", "null-access", "misaligned-access", "crash")
_UNDEFINED = (
    *("conversion-overflow", "signed-overflow", "builtin-domain", "compiler-warning"),
    "not-a-number",
)
"""The warnings that can make a kernel crash on another device, the likeliest first."""


def judge(crash: Crash, results: Results) -> CrashVerdict:
    """Picks the finding that best explains the crash. `results` are those of the second run."""
    crashed_again = results.ending == "signalled" and results.program_status - SIGNALLED in FAULTS
    errors = [finding for finding in results.findings if finding.severity == "error"]
    # An access to the wrong memory first: a race on the same line is seldom why it crashed.
    errors.sort(key=lambda finding: finding.kind not in _CRASHING)
    own = [finding for finding in errors if crash.kernel and finding.kernel == crash.kernel]
    explains = own if not crash.is_stack_overflow else []
    # On a CPU, a kernel's out-of-bounds write lands in the process's own memory.
    corrupting = [finding for finding in errors if finding.kind in _CORRUPTING]
    if crash.origin in (CodeOrigin.RUNTIME, CodeOrigin.UNKNOWN):
        corrupting = corrupting or errors
    if crash.is_stack_overflow or (crash.origin == CodeOrigin.HOST and crashed_again):
        corrupting = []
    undefined = _undefined_behaviour(crash, results) if not crashed_again else []
    for agreement, findings in (
        (Agreement.SAME_LINE, [f for f in explains if _same_line(crash.stack, f)]),
        (Agreement.SAME_KERNEL, explains),
        (Agreement.ELSEWHERE, corrupting),
        (Agreement.UNDEFINED, undefined),
        (Agreement.UNRELATED, errors),
    ):
        if findings:
            return CrashVerdict(agreement, findings[0], crashed_again)
    reached = crash.origin != CodeOrigin.KERNEL or crash.kernel in results.kernels
    is_checked = results.complete and reached
    if is_checked and results.findings:
        return CrashVerdict(Agreement.UNRELATED, results.findings[0], crashed_again)
    agreement = Agreement.NOTHING_FOUND if is_checked else Agreement.NOT_CHECKED
    return CrashVerdict(agreement, None, crashed_again)


def cause_of(fault: DeviceFault, results: Results) -> Finding | None:
    """Launches are queued, so the one that faulted may have come before the last."""
    suspects = (f for f in results.findings if f.severity == "error" and f.kind in _CRASHING)
    return min(
        suspects, key=lambda f: (f.kernel != fault.last_enqueued, not f.kernel), default=None
    )


def _undefined_behaviour(crash: Crash, results: Results) -> list[Finding]:
    """The warnings that may explain it, the likeliest first.

    A compiler may drop all the code that follows such an operation. The crash then lies outside the
    kernel, and only the last launch tells which kernel that was.
    """
    if crash.origin == CodeOrigin.HOST or crash.is_stack_overflow:
        return []
    kernel = crash.kernel or crash.last_enqueued
    return sorted(
        (finding for finding in results.findings if finding.kind in _UNDEFINED),
        key=lambda finding: (
            not _same_line(crash.stack, finding),
            finding.kernel not in (kernel, ""),
            _UNDEFINED.index(finding.kind),
        ),
    )


def _same_line(stack: Stack, finding: Finding) -> bool:
    """The checks may have found a file for a line that the crash knows by its source string."""
    frames = [*finding.stack[:1], *finding.other_stack[:1]]
    functions = {frame.function for frame in frames}
    frames += (frame for frame in string_places.of(finding) if frame.function in functions)
    return bool(stack) and any(
        (frame.file, frame.line) == (stack[0].file, stack[0].line) for frame in frames
    )
