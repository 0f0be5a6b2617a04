"""Tells whether a gmon file comes from a program. The file holds no name or checksum of it.

There are two signs. The C library's histogram covers the program's code from its first byte to its
last, and every callee that it records is the address just after a call to mcount.
"""

from dataclasses import dataclass

import numpy as np

from clscope.tools.gmon.program import ProfiledProgram
from clscope.tools.gmon.reader import BadGmon, Gmon

_ROUNDING = 4
"""The C library rounds the ends of its histogram to a multiple of this many bytes."""
_CALLEES_TRIED = 64
_ENTRY_BYTES = 24
_PAGE = 4096
NOT_BUILT_FOR_PROFILING = "compile and link it with -pg, run it, and it writes gmon.out as it exits"


@dataclass(frozen=True)
class Match:
    bias: int = 0
    """The load bias: subtracted from the file's addresses, it gives the program's."""
    warning: str = ""
    """Why the file may come from another build. Empty if it fits."""


def match(program: ProfiledProgram, gmon: Gmon, name: str, *, force: bool) -> Match:
    """Raises `BadGmon` if the file is not this program's. With `force`, it only warns."""
    bias = _bias(program, gmon)
    low = min((geometry.low for geometry, _ in gmon.histograms), default=bias) - bias
    high = max((geometry.high for geometry, _ in gmon.histograms), default=bias) - bias
    image = program.image
    is_whole = (
        any(0 <= high - end < _ROUNDING for end in program.code_ends)
        and low >= image.start - _ROUNDING
    )
    # A program may call monstartup() on a part of itself, but then not from its first byte.
    is_part = program.elf.is_code(low) and low != image.start and high <= image.stop + _PAGE

    callees = np.unique(gmon.callees) - np.uint64(bias)
    # Callees beyond the histogram are in shared libraries that were built with -pg.
    reach = max(high, image.stop)
    callees = callees[(callees >= min(low, image.start)) & (callees < reach)]
    tried = callees[:: max(len(callees) // _CALLEES_TRIED, 1)].tolist()
    unexpected = [address for address in tried if not program.is_plausible_callee(address)]
    wrong = len(unexpected)
    # An mcount of another make may record some other address in the function's first instructions.
    far_from_entry = sum(not _is_near_an_entry(program, address) for address in unexpected)

    reasons = []
    if gmon.histograms and not is_whole and not (is_part and wrong <= len(tried) // 2):
        reasons.append(
            f"its samples cover {low:#x} to {high:#x}, "
            f"but the program's code is {image.start:#x} to {image.stop:#x}"
        )
    calls = f"{wrong} of the {len(tried)} call records tried point at no call to mcount"
    if wrong > len(tried) // 2 and (reasons or far_from_entry > len(tried) // 2):
        reasons.append(calls)
    if reasons and not force:
        if program.is_shared_library:
            raise BadGmon(
                f"{program.path} is a shared library, and {name} has samples only of the program",
                "name the program that was run",
            )
        if program.is_built_for_profiling is False:
            raise BadGmon(
                f"{name} does not belong to {program.path}, which was not built with -pg",
                NOT_BUILT_FOR_PROFILING,
            )
        raise BadGmon(
            f"{name} does not belong to {program.path}: {', and '.join(reasons)}",
            "it comes from another program, or from before a rebuild: run the program again "
            "(--force reads it anyway)",
        )
    if reasons or wrong > len(tried) // 4:
        why = ", and ".join(reasons) or calls
        return Match(bias, f"{name} may come from another build of the program: {why}.")
    return Match(bias)


def _is_near_an_entry(program: ProfiledProgram, address: int) -> bool:
    function = program.symbols.functions.at(address)
    return function is not None and address - function.start <= _ENTRY_BYTES


def _bias(program: ProfiledProgram, gmon: Gmon) -> int:
    """The load bias in the file's addresses. glibc subtracts it, but not every C library does."""
    if not program.elf.is_position_independent or not gmon.histograms:
        return 0
    low = min(geometry.low for geometry, _ in gmon.histograms)
    high = max(geometry.high for geometry, _ in gmon.histograms)
    if low >= program.image.stop:
        for end in program.code_ends:
            bias = high - end - (high - end) % _ROUNDING
            if bias % _PAGE == 0 and 0 < bias <= low and high - end - bias < _ROUNDING:
                return bias
    return 0
