"""Says which loops were vectorised: by clscope's vectoriser, or else by LLVM's."""

import re
from collections.abc import Sequence
from dataclasses import replace

from clscope.compiler.targets.cpu.manifest import LoopOutcome, Manifest
from clscope.results.findings import Frame
from clscope.tools.listing.model import Remark
from clscope.tools.listing.places import Places

OPTIONS = ("-Rpass=vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize")
WORK_ITEMS = "work-items"

_REMARK = re.compile(r"^remark: (.*?):(\d+):(\d+): (.*) \[-Rpass[\w-]*=([\w-]+)\]$", re.MULTILINE)
_WIDTH = re.compile(r"vectorized loop \(vectorization width: (vscale x )?(\d+)")
_OTHER_ENDINGS = (
    "loop not vectorized (",
    "interleaved loop",
    "the cost-model indicates that vectorization is not beneficial",
)
_LOCATION = re.compile(r"^(!\d+) = (?:distinct )?!DILocation\((.*)$", re.MULTILINE)
_COLUMN = re.compile(r"column: \d+, ")
_NEXT_ITEM = re.compile(r"label %row(?:\.\d+)?, .*!dbg (!\d+), !llvm\.loop (!\d+)")
"""The back edge of an innermost loop that `compiler.targets.cpu.work_item_loops` has made."""
_LOOP = re.compile(r"^(!\d+) = distinct !\{\1\b", re.MULTILINE)
_MARK = 65535
"""The column that marks a loop over work-items: the largest that LLVM can hold."""
_REASONS = {
    "call instruction cannot be vectorized": "it calls a function, or a check that may report",
    "instruction return type cannot be vectorized": "it already works on vector types",
    "instruction cannot be vectorized": "it has an instruction with no vector form, as atomics are",
    "could not determine number of loop iterations": "its length is not known when it starts",
    "value that could not be identified as reduction is used outside the loop": (
        "an iteration depends on the one before"
    ),
    "cannot prove it is safe to reorder floating-point operations": "it would reorder a sum",
    "cannot identify array bounds": "the addresses that it uses cannot be bounded",
    "unsafe dependent memory operations in loop": "an iteration may use what another stores",
    "loop control flow is not understood": "it can be left in more than one way",
    "Control flow cannot be substituted": "it has a branch that lanes cannot share, as a check is",
    "Cannot vectorize": "its length is not known when it starts",
}


def with_marked_loops(ir: str) -> str:
    """Gives each loop over work-items a place that no source has, for LLVM to name it by.

    It changes nothing but the remarks.
    """
    locations = dict(_LOCATION.findall(ir))
    marks = {
        loop: f"!DILocation(column: {_MARK}, {_COLUMN.sub('', locations[location])}"
        for location, loop in _NEXT_ITEM.findall(ir)
    }
    return _LOOP.sub(lambda m: f"{m[0]}, {marks[m[1]]}" if m[1] in marks else m[0], ir)


def read(
    log: str, loops: Sequence[Frame], places: Places, manifest: Manifest
) -> tuple[Remark, ...]:
    """The remarks on the loops over work-items, and then those on the source's own `loops`.

    `log` is clang's, from optimising the IR that `with_marked_loops` returned.
    """
    found = list(_REMARK.findall(log))
    outcomes = _outcomes([each[:4] for each in found if each[4] == "loop-vectorize"], places)
    own = [each for each in outcomes if each.place and each.place.column == _MARK]
    # A loop around a barrier is no longer the work-item's, so nothing is to be said of it.
    written = {(loop.file, loop.line) for loop in loops} - set(map(_line_of, own))
    users = [each for each in outcomes if _line_of(each) in written]
    own = _with_our_outcomes(own, manifest.loops, places)
    if any(each.lanes for each in manifest.loops):  # LLVM saw these with vectors in them.
        users = [each for each in users if each.is_vectorised]
    if (fibers := manifest.uses_fibers) or not own:
        own = [Remark(WORK_ITEMS, f"not vectorised: {_why_no_loop(fibers, bool(users))}", False)]
    elif len({each.outcome for each in own}) == 1:
        own = [replace(own[0], place=None)]
    packed = sorted({int(each[1]) for each in found if each[4] != "loop-vectorize"} - {0})
    if packed and not any(each.is_vectorised for each in own):
        listed = ", ".join(map(str, packed[:8])) + (", ..." if len(packed) > 8 else "")
        subject = f"line {listed}" if len(packed) == 1 else f"lines {listed}"
        users.append(Remark(subject, "like operations are packed into vectors", True))
    return (*own, *users)


def _with_our_outcomes(
    llvms: Sequence[Remark], ours: Sequence[LoopOutcome], places: Places
) -> list[Remark]:
    """One for the loops over work-items that end at each line. Of the copies of a loop, a
    vectorised one counts. Otherwise our reason does, as it is about the loops inside too."""
    remarks = [
        Remark(
            WORK_ITEMS,
            f"vectorised, {o.lanes} at a time" if o.lanes else f"not vectorised: {o.why_not}",
            bool(o.lanes),
            places.frame(*o.place) if o.place else None,
        )
        for o in ours
    ]
    remarks += (replace(each, subject=WORK_ITEMS) for each in llvms)
    best: dict[tuple[str, int], Remark] = {}
    for each in sorted(remarks, key=lambda each: not each.is_vectorised):
        best.setdefault(_line_of(each), each)
    return sorted(best.values(), key=_line_of)


def _line_of(remark: Remark) -> tuple[str, int]:
    return (remark.place.file, remark.place.line) if remark.place else ("", 0)


def _outcomes(messages: Sequence[Sequence[str]], places: Places) -> list[Remark]:
    """One for each loop. Of the copies that LLVM makes of a loop, a vectorised one counts."""
    best: dict[Frame, Remark] = {}
    reason = ""
    for file, line, column, message in messages:
        place = places.frame("", file, int(line), int(column))
        if width := _WIDTH.match(message):
            count = f"{width[2]} or more" if width[1] else width[2]
            best[place] = Remark("the loop", f"vectorised, {count} at a time", True, place)
            reason = ""
        elif message == "loop not vectorized" or message.startswith(_OTHER_ENDINGS):
            outcome = f"not vectorised: {reason or 'it would not be faster'}"
            best.setdefault(place, Remark("the loop", outcome, False, place))
            reason = ""
        elif "interleav" not in message:
            # A reason has the place of the instruction at fault, and precedes its loop's remark.
            reason = reason or _plain(message.removeprefix("loop not vectorized: "), place)
    return sorted(best.values(), key=_line_of)


def _plain(reason: str, place: Frame) -> str:
    known = (plain for start, plain in _REASONS.items() if reason.startswith(start))
    text = next(known, reason.partition(". ")[0])
    return f"{text} (line {place.line})" if place.line and place.column != _MARK else text


def _why_no_loop(fibers: bool, has_loops: bool) -> str:
    if fibers:
        return "each runs on a stack of its own, because of how they wait for each other"
    if has_loops:
        return "each has a loop of its own, and only innermost loops are vectorised"
    return "the loop over them holds another, such as a builtin's, or has been unrolled"
