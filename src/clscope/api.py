"""The functions and classes that `import clscope` offers."""

import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence

from clscope.errors import ClscopeError
from clscope.launch.checking import Check, check_program
from clscope.launch.collector import DEFAULT_MAX_FINDINGS
from clscope.launch.outputs import Outputs
from clscope.launch.program import Program, Stream
from clscope.results import saved
from clscope.results.documents import StrPath
from clscope.results.findings import Access, Finding, Frame, LaunchInfo, MemoryObject, WorkItem
from clscope.results.merging import merge
from clscope.results.run import Problem, RankedFinding, Results
from clscope.settings import Settings, parse_checks
from clscope.toolchain.tools import require_supported_platform
from clscope.views import notebook

__all__ = [
    "Access",
    "Finding",
    "Frame",
    "LaunchInfo",
    "MemoryObject",
    "Problem",
    "RankedFinding",
    "Results",
    "WorkItem",
    "check",
    "load",
    "save",
]

notebook.install()


def _strings(values: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    items = [values] if isinstance(values, str | os.PathLike) else values
    return tuple(os.fsdecode(item) for item in items)


def check(
    command: StrPath | Sequence[StrPath],
    *,
    checks: str | Iterable[str] = "all",
    kernels: str | Iterable[str] = (),
    launches: Iterable[int] = (),
    suppressions: StrPath | Iterable[StrPath] = (),
    source_dirs: StrPath | Iterable[StrPath] = (),
    build_options: str = "",
    device_limits: str = "",
    uniform_writes: bool = False,
    strict_api: bool = False,
    leaks: bool = False,
    kernel_timeout: float | None = None,
    threads: int = 0,
    max_findings: int = DEFAULT_MAX_FINDINGS,
    exit_on_first_error: bool = False,
    report: bool = False,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
) -> Results:
    """Runs a program under the checks, as `clscope check` does, and returns what was found.

    `command` is a list of words, or a string that is split as a shell would. `cwd` and `env` are
    as for `subprocess.run`, and the three streams take open files or `subprocess.DEVNULL`. With
    `report`, findings are also printed on stderr as they come.

    Findings and a failing program raise nothing: ask `Results.passed`. `ClscopeError` means that
    the program could not be started as asked.
    """
    require_supported_platform()
    words = _strings(shlex.split(command) if isinstance(command, str) else command)
    if not words:
        raise ClscopeError("the command is empty")
    if threads < 0 or max_findings < 0 or (kernel_timeout is not None and not kernel_timeout > 0):
        raise ClscopeError("threads and max_findings must be 0 or more, kernel_timeout above 0")
    if device_limits:
        from clscope.device import limits

        limits.parse(device_limits)
    settings = Settings(
        checks=parse_checks(checks),
        kernels=_strings(kernels),
        launches=tuple(map(int, launches)),
        uniform_writes=bool(uniform_writes),
        strict_api=bool(strict_api),
        leaks=bool(leaks),
        threads=int(threads),
        kernel_timeout=kernel_timeout and float(kernel_timeout),
        build_options=build_options,
        device_limits=device_limits,
        source_paths=tuple(map(os.path.abspath, _strings(source_dirs))),
    )
    return check_program(
        Program(words, None if cwd is None else os.fspath(cwd), env, stdin, stdout, stderr),
        Check(settings, _strings(suppressions), max_findings, exit_on_first_error),
        screen=sys.stderr if report else None,
        pass_signals=False,
    )


def load(path: StrPath, *more: StrPath) -> Results:
    """Reads what `clscope check --json` saved. Several files are merged."""
    return merge([saved.load(file) for file in (path, *more)])


def save(
    results: Results,
    json: StrPath | None = None,
    *,
    sarif: StrPath | None = None,
    html: StrPath | None = None,
) -> None:
    """Writes the results in each format for which a file is named."""
    Outputs(*(None if path is None else os.fspath(path) for path in (json, sarif, html))).write(
        results
    )
