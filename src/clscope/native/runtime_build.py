"""Builds the runtime that runs compiled kernels, and the libraries by which tools extend it."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from clscope.native import c_header, events, functions, layout
from clscope.toolchain import c

SOURCES = Path(__file__).with_name("runtime")

_FLAGS = ("-fvisibility=hidden", "-fno-strict-aliasing")
# Calls within a library then go straight to the function, even if it is exported.
_LINK_FLAGS = ("-Bsymbolic-functions",)
_STRIP = ("--strip-all",)


@cache
def abi_header() -> str:
    """`abi.h`: every constant, struct and function that C shares with Python or with kernels."""
    prototypes = (*functions.FOR_KERNELS, *functions.FOR_PYTHON)
    return c_header.header(
        [
            c_header.PREAMBLE,
            "typedef struct cs_worker cs_worker;\n",
            *layout.declarations(),
            *events.declarations(),
            *(prototype.declaration() for prototype in prototypes),
        ]
    )


def runtime_library(*, stripped: bool = False) -> Path:
    return c.shared_library(
        "clscope-runtime",
        sorted(SOURCES.glob("*/*.c")),
        {"abi.h": abi_header()},
        _FLAGS,
        link_flags=(*_LINK_FLAGS, *(_STRIP if stripped else ())),
        header_folders=[SOURCES],
    )


def tool_library(
    name: str, sources: Sequence[Path], declarations: Iterable[str], *, stripped: bool = False
) -> Path:
    """A tool's C. It can include the runtime's `worker.h`, and its `declarations` as `NAME_abi.h`.

    The runtime's symbols are left undefined, so load the runtime first.
    """
    own_header = c_header.header(['#include "worker.h"\n', *declarations])
    return c.shared_library(
        f"clscope-{name}",
        sources,
        {"abi.h": abi_header(), f"{name}_abi.h": own_header},
        _FLAGS,
        link_flags=(*_LINK_FLAGS, "-z", "undefs", *(_STRIP if stripped else ())),
        header_folders=[SOURCES],
    )
