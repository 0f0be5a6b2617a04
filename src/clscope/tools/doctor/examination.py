"""Tries each thing that clscope needs from the machine."""

import enum
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from clscope.errors import ClscopeError
from clscope.launcher.checking import Check, check_program
from clscope.launcher.program import HostCommand
from clscope.native.shim_build import shim_library
from clscope.settings import Settings
from clscope.system.processes import python_command
from clscope.toolchain import cache, tools
from clscope.tools.doctor import probe
from clscope.vendors import devices
from clscope.views import wording

_SYSTEM_LOADER = "libOpenCL.so.1"
_TIMEOUT_SECONDS = 60


class Health(enum.StrEnum):
    OK = "ok"
    ABSENT = "absent"
    """Only some commands or programs need it."""
    BROKEN = "broken"


@dataclass(frozen=True)
class Diagnosis:
    verdict: Health
    detail: str
    cure: str | None = None


def _output(*command: str) -> str | None:
    """What the command prints, or None if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


def _loads(library: str) -> bool:
    """In another process, since a damaged runtime may crash whatever loads it."""
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    return _output(*python_command("-c", script, library)) is not None


def _toolchain() -> Diagnosis:
    version = tools.checked_clang(["--version"]).stdout.decode().splitlines()[0]
    shim_library()
    return Diagnosis(Health.OK, f"{version.partition(' (')[0]} compiles and links")


def _cache() -> Diagnosis:
    key = cache.content_key("doctor", os.urandom(8))
    entry = cache.entry(key, lambda folder: None)
    shutil.rmtree(entry, ignore_errors=True)
    if not entry.is_relative_to(cache.root()):
        return Diagnosis(
            Health.ABSENT,
            f"{cache.root()} cannot be used, so compiled code goes to {entry.parent}",
            "set CLSCOPE_CACHE to a folder of your own that you can write to and run code from",
        )
    size = f"{cache.usage().size >> 20} of {cache.limit() >> 20} MB used"
    return Diagnosis(Health.OK, f"{cache.root()}, {size}")


def _run_probe(library: str, route: str) -> Diagnosis:
    with tempfile.TemporaryFile() as output:
        command = python_command(probe.__file__, library)
        program = HostCommand(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        check = Check(Settings(kernel_timeout=_TIMEOUT_SECONDS))
        results = check_program(program, check, screen=None, pass_signals=False)
        output.seek(0)
        said = output.read().decode(errors="replace").strip().splitlines()
    found = [(f.kind, (f.stack[0].text or "").strip()) for f in results.findings if f.stack]
    if results.complete and not results.program_status and found == [probe.PLANTED_FAULT]:
        return Diagnosis(Health.OK, f"a kernel ran {route}, and its planted fault was found")
    if not results.reached_device:
        cure = "use a loader that honours OCL_ICD_VENDORS, such as ocl-icd or Khronos's"
        return Diagnosis(Health.BROKEN, f"clscope's device cannot be reached {route}", cure)
    reasons = [problem.message for problem in results.problems] + said[-1:]
    reason = (reasons or [wording.summary(results)])[0]
    cure = "run `clscope cache clear`; if that does not help, this is a fault in clscope"
    return Diagnosis(Health.BROKEN, f"a small kernel failed {route}: {reason}", cure)


def _device() -> Diagnosis:
    return _run_probe(os.fspath(shim_library()), "on clscope's device")


def _loader() -> Diagnosis:
    if not _loads(_SYSTEM_LOADER):
        detail = f"there is no {_SYSTEM_LOADER}, which C and C++ programs need"
        return Diagnosis(Health.ABSENT, detail, "install ocl-icd-libopencl1 (Fedora: ocl-icd)")
    return _run_probe(_SYSTEM_LOADER, f"through {_SYSTEM_LOADER}")


def _gdb(find_gdb: Callable[[], str]) -> Diagnosis:
    path = find_gdb()
    version = (_output(path, "--version") or path).splitlines()[0]
    return Diagnosis(Health.OK, f"{version}, with Python")


def _pyopencl() -> Diagnosis:
    """It is installed with clscope, but does not load without an ICD loader or with a bad numpy."""
    script = "import pyopencl; print(pyopencl.VERSION_TEXT)"
    if version := _output(*python_command("-c", script)):
        return Diagnosis(Health.OK, f"version {version.strip()}")
    detail = "it cannot be imported; sessions and `run_kernel` need it"
    return Diagnosis(Health.ABSENT, detail, "`python -c 'import pyopencl'` says why")


def _runtimes() -> Diagnosis:
    found = devices.survey()
    working = ", ".join(device.name for device in found.devices)
    if found.unusable:
        parts = [
            f"{runtime.origin} names {runtime.library}, which cannot be used: {reason}"
            for runtime, reason in found.unusable
        ]
        if working:
            parts.append(f"these work: {working}")
        return Diagnosis(Health.ABSENT, "; ".join(parts), "reinstall that runtime, or remove it")
    if not working:
        detail = "none is installed; only commands that run on a real device need one"
        return Diagnosis(Health.ABSENT, detail, "install your vendor's, or pocl-opencl-icd")
    return Diagnosis(Health.OK, working)


def examine(find_gdb: Callable[[], str]) -> Iterator[tuple[str, Diagnosis]]:
    """`find_gdb` is the debugger's own test. It is passed in, since one tool may not import it."""
    # The subject, how to examine it, and the verdict if that raises an error.
    examinations: tuple[tuple[str, Callable[[], Diagnosis], Health], ...] = (
        ("toolchain", _toolchain, Health.BROKEN),
        ("cache", _cache, Health.BROKEN),
        ("device", _device, Health.BROKEN),
        ("loader", _loader, Health.BROKEN),
        ("gdb", lambda: _gdb(find_gdb), Health.ABSENT),
        ("pyopencl", _pyopencl, Health.ABSENT),
        ("runtimes", _runtimes, Health.ABSENT),
    )
    for subject, examination, on_error in examinations:
        try:
            yield subject, examination()
        except ClscopeError as error:
            yield subject, Diagnosis(on_error, error.message, error.hint)
        except OSError as error:
            yield subject, Diagnosis(on_error, str(error))
