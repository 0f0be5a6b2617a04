"""Builds the interposer through which tools watch vendors' runtimes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from clscope.native import shim_build
from clscope.native.api import dispatch_slots, entry_points
from clscope.toolchain import c

LIBRARY = "libclscope-spy.so"


def slot_names() -> list[str]:
    """Those of the dispatch table, and then the functions that are only found by name."""
    names = dispatch_slots()
    return names + [each.name for each in entry_points() if each.name not in names]


def spy_library(sources: Sequence[Path], generated: Mapping[str, str]) -> Path:
    """With a tool's own C, as `c.shared_library` takes it."""
    names = slot_names()
    slots = [f"#define SLOT_{name} {slot}\n" for slot, name in enumerate(names) if name]
    return c.shared_library(
        LIBRARY,
        [
            *sorted(Path(__file__).with_name("spy").glob("*.c")),
            *(shim_build.SOURCE_FOLDER / name for name in ("sites.c", "python.c")),
            *sources,
        ],
        {
            "slots.h": "".join([*slots, f"#define SLOTS {len(names)}\n"]),
            "protocol.h": shim_build.protocol_header(),
            **generated,
        },
        shim_build.FLAGS,
        # The loader exports the same names. The runtimes' tables outlive its dlclose.
        link_flags=("-Bsymbolic", "-z", "nodelete"),
    )
