"""Builds the runtime that runs compiled kernels."""

from collections.abc import Sequence
from pathlib import Path

from clscope.native import layout
from clscope.toolchain import c

SOURCES = Path(__file__).with_name("runtime")


def runtime_library(flags: Sequence[str] = (), link_flags: Sequence[str] = ()) -> Path:
    return c.shared_library(
        "clscope-runtime",
        sorted(SOURCES.glob("*.c")),
        {"layout.h": layout.header()},
        ("-fvisibility=hidden", "-fno-strict-aliasing", *flags),
        link_flags=link_flags,
    )
