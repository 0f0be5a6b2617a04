"""Finds the libraries of installed runtimes, without loading any."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from clscope.charsets import bytes_without_mark

_SYSTEM_VENDORS = "/etc/OpenCL/vendors"
_PREFIX_VARIABLES = ("INTEL_OPENCL_PREFIX", "CONDA_PREFIX", "VIRTUAL_ENV")
_LONGEST_ICD_FILE = 8192


@dataclass(frozen=True)
class Runtime:
    library: str
    """A path, or a name for the dynamic linker to look up."""
    origin: str
    """The .icd file or the variable that names it."""
    is_registered: bool = True
    """Whether an ICD loader would offer it unasked."""


def installed_runtimes() -> list[Runtime]:
    """Those that an ICD loader would offer, then those that pip or conda has installed."""
    unique: dict[str, Runtime] = {}
    for runtime in (*_offered_by_loaders(), *_in_environments()):
        library = runtime.library
        unique.setdefault(os.path.realpath(library) if "/" in library else library, runtime)
    return list(unique.values())


def _offered_by_loaders() -> Iterator[Runtime]:
    for library in filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(":")):
        yield Runtime(library, "$OCL_ICD_FILENAMES")
    system = Path(os.environ.get("OPENCL_VENDOR_PATH") or _SYSTEM_VENDORS)
    chosen = os.environ.get("OCL_ICD_VENDORS")
    if not chosen or os.path.isdir(chosen):
        yield from _named_in(*sorted(Path(chosen or system).glob("*.icd")))
    elif chosen.endswith(".icd"):
        yield from _named_in(system / chosen if (system / chosen).exists() else Path(chosen))
    else:
        yield Runtime(chosen, "$OCL_ICD_VENDORS")


def _in_environments() -> Iterator[Runtime]:
    named = (os.environ.get(variable) for variable in _PREFIX_VARIABLES)
    for prefix in map(Path, filter(None, (*named, sys.prefix))):
        for runtime in _named_in(*sorted(prefix.glob("etc/OpenCL/vendors/*.icd"))):
            # Intel's wheels leave the prefix that they were built in, and list an emulator that
            # they do not ship.
            for library in (Path(runtime.library), prefix / "lib" / Path(runtime.library).name):
                if library.is_absolute() and os.path.isfile(library):
                    yield Runtime(os.fspath(library), runtime.origin, is_registered=False)
                    break


def _named_in(*files: Path) -> Iterator[Runtime]:
    for file in files:
        try:
            with open(file, "rb") as stream:
                lines = bytes_without_mark(stream.read(_LONGEST_ICD_FILE)).splitlines()
        except OSError:
            continue
        names = (os.fsdecode(line.strip()) for line in lines if b"\0" not in line)
        if library := next(filter(None, names), None):
            yield Runtime(library, os.fspath(file))
