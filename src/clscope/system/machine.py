"""The machine that clscope runs on: its processor, and its C library."""

import functools
import os
import sys
from pathlib import Path

from clscope.errors import ClscopeError

TARGET_TRIPLE = "x86_64-unknown-linux-gnu"

# Before glibc 2.34, threads, dlopen and clocks were in libraries of their own.
_SYSTEM_LIBRARIES = (
    "libc.so.6",
    "libm.so.6",
    "libmvec.so.1",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "ld-linux-x86-64.so.2",
)
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags")


def require_supported_platform() -> None:
    machine = os.uname().machine if hasattr(os, "uname") else "an unknown processor"
    if sys.platform != "linux" or machine != "x86_64" or sys.maxsize < 2**32:
        raise ClscopeError(
            f"clscope runs on 64-bit Linux on x86-64; this is {sys.platform} on {machine}",
            "use an x86-64 Linux machine, virtual machine or container (on Windows, WSL 2)",
        )


@functools.cache
def system_libraries() -> tuple[Path, ...]:
    """The parts of the glibc that this process runs on."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mapped = {line[line.index("/") :].rstrip("\n") for line in maps if "/libc" in line}
    for path in sorted(mapped):
        folder, name = os.path.split(path)
        if name.startswith(("libc.so.6", "libc-2.")):
            candidates = (Path(folder, library) for library in _SYSTEM_LIBRARIES)
            return tuple(library for library in candidates if library.exists())
    raise ClscopeError(
        "clscope needs glibc 2.28 or later, and this Python does not run on glibc",
        "use a glibc distribution such as Debian, Ubuntu or Fedora",
    )


@functools.cache
def processor_identity() -> str:
    """Names the processor and its features, for the keys of code built with `-march=native`."""
    values = []
    with open("/proc/cpuinfo") as description:
        for line in description:
            name, separator, value = line.partition(":")
            if not separator:
                break
            if name.strip() in _CPU_FIELDS:
                values.append(value.strip())
    return " ".join(values)


def vector_bits() -> int:
    """The width of the processor's vector registers for integers."""
    features = processor_identity().split()
    return 512 if "avx512bw" in features else 256 if "avx2" in features else 128
