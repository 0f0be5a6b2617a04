"""The profiler's part of the runtime, in `native/`: what it shares with Python and kernels."""

import ctypes
from ctypes import c_uint64, c_void_p
from functools import cache
from pathlib import Path

from clscope.executor import runtime
from clscope.native import c_header
from clscope.native.prototypes import Effects, per_item, prototype


class SampledLibrary(ctypes.Structure):
    """The library of the running kernel. Each array has an entry for each of its addresses."""

    _fields_ = (
        ("base", c_uint64),
        ("size", c_uint64),
        ("is_users", c_void_p),  # Bytes: whether the address is in one of the user's functions.
        ("samples", c_void_p),  # 32-bit counts.
        ("elsewhere", c_uint64),  # The samples that fell in no such function.
    )


SITE_TALLY_FIELDS = (
    *("steps", "lanes", "divergent", "transactions"),
    *("fewest", "words", "delayed_words", "regular"),
)


class SiteTally(ctypes.Structure):
    """What the model of a GPU adds up for each site: see `measuring.warps`."""

    _fields_ = tuple((name, c_uint64) for name in SITE_TALLY_FIELDS)


NOTE_BLOCK = per_item("void cs_note_block(u32 site, u64 iteration, u64 way)", Effects.RECORDS)
NOTE_ACCESS = per_item(
    "void cs_note_access(u32 site, u64 iteration, const void *pointer, u32 size, u32 is_local)",
    Effects.RECORDS,
)
_FOR_PYTHON = (
    "bool cs_prepare_sampling(u64 nanoseconds)",
    "bool cs_sampling_failed()",
    "void cs_begin_tally(void *entry, u64 words)",
    "void cs_end_tally(u64 *totals, void *finish)",
    "void cs_begin_warps(u64 sites, u64 warp, u64 stride, u64 notes, bool runs_all, i64 *strides)",
    "u64 cs_groups_picked()",
)


@cache
def library() -> ctypes.CDLL:
    return runtime.load_tool(
        "profiler",
        sorted(Path(__file__).with_name("native").glob("*.c")),
        map(c_header.struct, (SampledLibrary, SiteTally)),
        for_kernels=(NOTE_BLOCK, NOTE_ACCESS),
        for_python=tuple(map(prototype, _FOR_PYTHON)),
    )


def address_of(symbol: str) -> int:
    return runtime.address_of(library(), symbol)
