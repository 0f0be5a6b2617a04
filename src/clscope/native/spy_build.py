"""Builds the interposer through which `clscope crash` watches vendors' runtimes."""

from pathlib import Path

from clscope.native.api import dispatch_slots
from clscope.toolchain import c

LIBRARY = "libclscope-spy.so"


def spy_library() -> Path:
    slots = (f"#define SLOT_{name} {slot}\n" for slot, name in enumerate(dispatch_slots()))
    return c.shared_library(
        LIBRARY,
        [Path(__file__).with_name("spy") / "spy.c"],
        {"slots.h": "".join(line for line in slots if "SLOT_cl" in line)},
        ("-fvisibility=hidden",),
        link_flags=("-Bsymbolic",),  # The loader exports the same names.
    )
