"""Says which loops were vectorised, from the remarks of LLVM's passes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from clscope.listing.model import Remark
from clscope.listing.places import Places
from clscope.results.findings import Frame

OPTIONS = ("-Rpass=vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize")
WORK_ITEMS = "work-items"

_REMARK = re.compile(r"^remark: (.*?):(\d+):(\d+): (.*) \[-Rpass[\w-]*=([\w-]+)\]$", re.MULTILINE)
_WIDTH = re.compile(r"vectorized loop \(vectorization width: (?:vscale x )?(\d+)")
_REASONS = {
    "call instruction cannot be vectorized": "it calls a function, or a check that may report",
    "instruction return type cannot be vectorized": "it already works on vector types",
    "instruction cannot be vectorized": "it has an instruction with no vector form, as atomics are",
    "could not determine number of loop iterations": "its length is not known when it starts",
    "value that could not be identified as reduction is used outside the loop": (
        "an iteration depends on the one before"
    ),
    "cannot prove it is safe to reorder floating-point operations": (
        "that would reorder a floating-point sum, which -cl-fast-relaxed-math allows"
    ),
    "cannot identify array bounds": "the addresses that it uses cannot be bounded",
    "unsafe dependent memory operations in loop": "an iteration may use what another stores",
    "the cost-model indicates that vectorization is not beneficial": "it would not be faster",
}


def read(log: str, loops: Sequence[Frame], places: Places, *, fibers: bool) -> tuple[Remark, ...]:
    """`loops` are those of the source. Any other loop is one of ours, over work-items."""
    written = {(loop.file, loop.line, loop.column) for loop in loops}
    outcomes: dict[Frame, dict[tuple[bool, str], None]] = defaultdict(dict)
    packed: set[int] = set()
    reason = ""
    for file, line, column, message, source in _REMARK.findall(log):
        place = places.frame("", file, int(line), int(column))
        if source != "loop-vectorize":
            packed.add(place.line)
        elif width := _WIDTH.match(message):
            outcomes[place][True, f"vectorised, {width[1]} at a time"] = None
            reason = ""
        elif (
            message.startswith(("loop not vectorized", "interleaved loop"))
            and ": " not in message[:21]
        ):
            outcomes[place][False, f"not vectorised: {reason or 'it would not be faster'}"] = None
            reason = ""
        elif "interleav" not in message:
            # The reason has the place of the instruction at fault, and precedes its loop's remark.
            reason = reason or _plain(message.removeprefix("loop not vectorized: "), place)
    own, users = [], []
    for place, results in outcomes.items():
        is_written = (place.file, place.line, place.column) in written
        for is_vectorised, outcome in results:
            if is_written:
                users.append(Remark("the loop", outcome, is_vectorised, place))
            else:
                own.append(Remark(WORK_ITEMS, outcome, is_vectorised, place))
    if fibers or not own:
        own = [Remark(WORK_ITEMS, f"not vectorised: {_why_no_loop(fibers, bool(users))}", False)]
    elif len({remark.outcome for remark in own}) == 1:
        own = [Remark(WORK_ITEMS, own[0].outcome, own[0].is_vectorised)]
    if lines := sorted(packed - {0}):
        listed = ", ".join(map(str, lines[:8])) + (", ..." if len(lines) > 8 else "")
        subject = f"line {listed}" if len(lines) == 1 else f"lines {listed}"
        users.append(Remark(subject, "like operations are packed into vectors", True))
    return (*own, *users)


def _plain(reason: str, place: Frame) -> str:
    known = (plain for start, plain in _REASONS.items() if reason.startswith(start))
    text = next(known, reason.partition(". ")[0])
    return f"{text} (line {place.line})" if place.line and "faster" not in text else text


def _why_no_loop(fibers: bool, has_loops: bool) -> str:
    if fibers:
        return "each runs on a stack of its own, because of how they wait for each other"
    if has_loops:
        return "each has a loop of its own, and only innermost loops are vectorised"
    return "no loop over them is left for the vectoriser"
