"""The functions and classes that `import clscope` offers."""

import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clscope.errors import ClscopeError
from clscope.files import StrPath
from clscope.launcher.checking import Check, check_program
from clscope.launcher.collector import DEFAULT_MAX_FINDINGS
from clscope.launcher.outputs import Outputs
from clscope.launcher.program import HostCommand, Stream
from clscope.results import saved
from clscope.results.findings import Access, Finding, Frame, LaunchInfo, MemoryObject, WorkItem
from clscope.results.merging import merge
from clscope.results.run import Problem, RankedFinding, Results
from clscope.settings import WARP_SIZES, Imitation, Settings, parse_checks
from clscope.system.machine import require_supported_platform
from clscope.views import notebook

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = [
    "Access",
    "Finding",
    "Frame",
    "KernelRun",
    "LaunchInfo",
    "MemoryObject",
    "Problem",
    "RankedFinding",
    "Results",
    "WorkItem",
    "check",
    "load",
    "run_kernel",
    "save",
]

notebook.install()


def _strings(values: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    items = [values] if isinstance(values, str | os.PathLike) else values
    return tuple(os.fsdecode(item) for item in items)


def _words(command: StrPath | Sequence[StrPath], cwd: StrPath | None) -> tuple[str, ...]:
    if isinstance(command, str):
        return tuple(shlex.split(command))
    words = _strings(command)
    program = command if isinstance(command, os.PathLike) or not words else command[0]
    # Path("./app") drops the dot that tells a file from a name on PATH.
    is_bare_path = isinstance(program, os.PathLike) and os.sep not in words[0]
    if is_bare_path and os.path.isfile(os.path.join(cwd or os.curdir, words[0])):
        return (os.path.join(os.curdir, words[0]), *words[1:])
    return words


def _warp(size: int) -> int:
    if size and size not in WARP_SIZES:
        sizes = ", ".join(map(str, WARP_SIZES))
        raise ClscopeError(f"warp is {size!r}; it must be one of {sizes}, or 0 for no lock step")
    return int(size)


def _on(device: str | None, settings: Settings) -> Settings:
    if device is None:
        return settings
    from clscope.vendors.imitating import real_device

    return settings.on(real_device(device))


def _imitation(device: StrPath | None) -> Imitation | None:
    if not device:
        return None
    from clscope.vendors.imitating import imitation

    # A path is a file even if it is spelt like a preset.
    return imitation(device if isinstance(device, str) else os.path.abspath(device))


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
    imitate: StrPath | None = None,
    device: str | None = None,
    uniform_writes: bool = False,
    strict_races: bool = False,
    warp: int = 0,
    strict_api: bool = False,
    leaks: bool = False,
    kernel_timeout: float | None = None,
    threads: int = 0,
    max_findings: int = DEFAULT_MAX_FINDINGS,
    exit_on_first_error: bool = False,
    require_launch: bool = False,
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
    words = _words(command, cwd)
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
        strict_races=bool(strict_races),
        warp=_warp(warp),
        strict_api=bool(strict_api),
        leaks=bool(leaks),
        threads=int(threads),
        kernel_timeout=kernel_timeout and float(kernel_timeout),
        build_options=build_options,
        device_limits=device_limits,
        imitate=_imitation(imitate),
        source_paths=tuple(map(os.path.abspath, _strings(source_dirs))),
    )
    settings = _on(device, settings)
    return check_program(
        HostCommand(words, None if cwd is None else os.fspath(cwd), env, stdin, stdout, stderr),
        Check(
            settings,
            _strings(suppressions),
            max_findings,
            exit_on_first_error,
            require_launch=bool(require_launch),
        ),
        screen=sys.stderr if report else None,
        pass_signals=False,
    )


@dataclass(frozen=True, eq=False)
class KernelRun:
    """What `run_kernel` found, and what the kernel left in its buffers and images."""

    results: Results
    arrays: "dict[str, NDArray[Any]]"
    """By parameter, in the type and shape that was given. Empty if the launch was stopped."""

    def __getitem__(self, parameter: str) -> "NDArray[Any]":
        return self.arrays[parameter]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.results.findings

    @property
    def passed(self) -> bool:
        return self.results.passed

    def __str__(self) -> str:
        return str(self.results)

    def _repr_html_(self) -> str:
        return str(self.results._repr_html_())  # type: ignore[attr-defined]


def run_kernel(
    source: StrPath,
    global_size: int | Sequence[int],
    arguments: Sequence[object] | Mapping[str, object] = (),
    *,
    kernel: str | None = None,
    local_size: int | Sequence[int] | None = None,
    global_offset: int | Sequence[int] | None = None,
    build_options: str = "",
    checks: str | Iterable[str] = "all",
    suppressions: StrPath | Iterable[StrPath] = (),
    uniform_writes: bool = False,
    strict_races: bool = False,
    warp: int = 0,
    kernel_timeout: float | None = None,
    device: str | None = None,
    report: bool = False,
) -> KernelRun:
    """Launches one kernel under the checks, with no host code. The given arrays do not change.

    `source` is OpenCL C, or the path of a file of it. `kernel` may be left out if there is only
    one. `arguments` go in order or by name: a numpy array or None for a buffer, an array for an
    image, a number, list or dict for a value, and a number of elements for local memory. The
    masked elements of a masked array are uninitialised.

    Findings raise nothing. `ClscopeError` means that the kernel could not be launched as asked.
    """
    require_supported_platform()
    from clscope.sessions import arrays
    from clscope.sessions.file.model import SessionPlace

    if kernel_timeout is not None and not kernel_timeout > 0:
        raise ClscopeError("kernel_timeout must be above 0")
    settings = Settings(
        checks=parse_checks(checks),
        uniform_writes=bool(uniform_writes),
        strict_races=bool(strict_races),
        warp=_warp(warp),
        kernel_timeout=kernel_timeout and float(kernel_timeout),
    )
    caller = sys._getframe(1)
    place = SessionPlace(caller.f_code.co_filename, caller.f_lineno)
    sizes = arrays.sizes_of(global_size, local_size, global_offset)
    call = arrays.KernelCall(source, kernel, *sizes, arguments, build_options, place)
    screen = sys.stderr if report else None
    check = Check(_on(device, settings), _strings(suppressions))
    return KernelRun(*arrays.run(call, check, screen))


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
