"""Runs the clang and lld that are inside the `ziglang` wheel."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.errors import ClscopeError
from clscope.files import StrPath
from clscope.system.machine import require_supported_platform, system_libraries
from clscope.system.processes import how_it_ended

if TYPE_CHECKING:
    import subprocess

Arguments = Sequence[StrPath]


class ToolchainError(ClscopeError):
    """clang or lld is missing, or failed on input that clscope made."""


@functools.cache
def zig_directory() -> Path:
    """The wheel's folder, with the `zig` binary and the headers under `lib`."""
    require_supported_platform()
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None or not Path(spec.origin).with_name("zig").is_file():
        raise ToolchainError(
            "the `ziglang` package, which holds clscope's compiler, is not installed",
            "reinstall clscope with its dependencies",
        )
    return Path(spec.origin).parent


def clang(
    arguments: Arguments,
    *,
    stdin: bytes | None = None,
    cwd: str | Path | None = None,
    pass_fds: Sequence[int] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Run clang and capture its output. The caller looks at the exit status."""
    return _run("clang", arguments, stdin, cwd, pass_fds)


def checked_clang(
    arguments: Arguments, *, stdin: bytes | None = None, cwd: str | Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    return _checked("clang", clang(arguments, stdin=stdin, cwd=cwd))


def lld(
    arguments: Arguments, *, cwd: str | Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run ld.lld and capture its output. The caller looks at the exit status."""
    return _run("ld.lld", arguments, None, cwd, ())


def checked_lld(
    arguments: Arguments, *, cwd: str | Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    return _checked("lld", lld(arguments, cwd=cwd))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for a tool's inputs and outputs, removed afterwards."""
    import tempfile

    try:
        folder = tempfile.TemporaryDirectory(prefix="clscope-", ignore_cleanup_errors=True)
    except OSError as error:
        raise ToolchainError(
            f"cannot make a temporary folder: {error}", "set TMPDIR to a folder with free space"
        ) from None
    with folder as path:
        yield Path(os.path.abspath(path))


def link_shared(objects: Arguments, output: str | Path, extra: Arguments = ()) -> None:
    """Link a shared library in which every symbol is defined, unless `extra` has `-z undefs`.

    The system's libraries are named because symbols otherwise bind to glibc's oldest versions.
    """
    options = ["-shared", "--eh-frame-hdr", "--build-id", "-z", "defs", "-z", "noexecstack"]
    # Given a path, lld makes a temporary name from it by replacing each "%", in its folders too.
    done = checked_lld([*options, "-o", "-", *objects, *extra, "--as-needed", *system_libraries()])
    Path(output).write_bytes(done.stdout)


@functools.cache
def identity() -> str:
    """Changes when the compiler or the system's C library does."""
    binary = (zig_directory() / "zig").stat()
    return f"{binary.st_size} {os.confstr('CS_GNU_LIBC_VERSION')}"


def _run(
    tool: str,
    arguments: Arguments,
    stdin: bytes | None,
    cwd: str | Path | None,
    pass_fds: Sequence[int],
) -> subprocess.CompletedProcess[bytes]:
    import subprocess  # A run that finds everything in the cache never pays for this import.

    # CPATH, CCC_OVERRIDE_OPTIONS and the like would change the output behind the cache's back.
    environment = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    command = [os.fspath(part) for part in (zig_directory() / "zig", tool, *arguments)]
    try:
        return subprocess.run(
            command,
            input=stdin or b"",
            capture_output=True,
            cwd=cwd,
            env=environment,
            pass_fds=pass_fds,
        )
    except OSError as error:
        raise ToolchainError(f"cannot run {tool}: {error}") from None


def _checked(
    tool: str, result: subprocess.CompletedProcess[bytes]
) -> subprocess.CompletedProcess[bytes]:
    if result.returncode != 0:
        ending = how_it_ended(result.returncode) if result.returncode < 0 else "failed"
        raise ToolchainError(f"{tool} {ending}:\n{result.stderr.decode(errors='replace').strip()}")
    return result
