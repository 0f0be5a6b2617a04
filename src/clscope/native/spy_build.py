"""Builds the interposer through which `clscope crash` watches vendors' runtimes."""

from pathlib import Path

from clscope.native import shim_build
from clscope.native.api import dispatch_slots
from clscope.toolchain import c

LIBRARY = "libclscope-spy.so"


def spy_library() -> Path:
    slots = (f"#define SLOT_{name} {slot}\n" for slot, name in enumerate(dispatch_slots()))
    return c.shared_library(
        LIBRARY,
        [
            *sorted(Path(__file__).with_name("spy").glob("*.c")),
            *(shim_build.SOURCE_FOLDER / name for name in ("sites.c", "python.c")),
        ],
        {
            "slots.h": "".join(line for line in slots if "SLOT_cl" in line),
            "protocol.h": shim_build.generated_files()["protocol.h"],
        },
        shim_build.FLAGS,
        link_flags=("-Bsymbolic",),  # The loader exports the same names.
    )
