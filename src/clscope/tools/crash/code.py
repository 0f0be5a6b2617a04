"""Lists the functions that were running at a crash, from the process's own objects."""

from collections.abc import Sequence

from clscope.binary import names
from clscope.tools.crash.frames import MachineFrame
from clscope.tools.listing import machine
from clscope.tools.listing.model import Code, Listing, ListingPart

_MOST_PARTS = 8


def listing_of(frames: Sequence[MachineFrame]) -> Listing | None:
    """A part for the innermost frame, and for each of its callers whose source is at hand.

    None if none of those frames is in a known function.
    """
    parts: list[ListingPart] = []
    sources: dict[str, str] = {}
    for depth, frame in enumerate(frames):
        code = frame.code
        function = code.symbols.functions.at(frame.inside) if code else None
        if code is None or function is None or len(parts) == _MOST_PARTS:
            continue
        if depth and not code.is_kernel and not any(place.text for place in frame.stack):
            continue
        assembly = machine.disassembled(code.symbols, [function], code.lines.stack_at)
        for file in dict.fromkeys(place.file for row in assembly.rows for place in row.stack):
            if text := code.lines.source_of(file):
                sources[file] = text
        part = ListingPart(
            kernels=(),
            form=f"the code that ran, in {code.name}",
            assembly=assembly,
            title=f"#{depth} {names.brief(code.symbols.name_of(function))}",
            load_bias=frame.address - frame.file_address,
            marked=_instruction_at(assembly, frame.inside),
        )
        parts.append(part)
    first_file = next(iter(sources), "")
    return Listing(first_file, "the crashed process", tuple(parts), sources) if parts else None


def _instruction_at(code: Code, address: int) -> int | None:
    """The address of the instruction that holds this byte."""
    starts = (row.address for row in code.rows if row.data and row.address is not None)
    return max((start for start in starts if start <= address), default=None)
