"""What the executor must know about a kernel that was compiled for the CPU."""

from dataclasses import dataclass, field

from clscope.compiler.manifest import BaseManifest
from clscope.compiler.tables import MarkLayout, SourcePlace
from clscope.compiler.variant import RaceMode
from clscope.errors import ClscopeError

ARGUMENT_ALIGNMENT = 128
"""The most that an argument is aligned to, in the block that holds them all."""


class NeedsRealDevice(ClscopeError):
    """The kernel has inline assembly."""


@dataclass(frozen=True)
class LoopOutcome:
    """What the vectoriser made of one loop over work-items."""

    place: SourcePlace | None
    """Of its end."""
    lanes: int
    """0 if it was left to LLVM."""
    why_not: str = ""


@dataclass
class Manifest(BaseManifest):
    watched: list[int]
    """The objects that need race cells."""
    race_mode: RaceMode
    is_tentative: bool
    marked: list[tuple[int, MarkLayout]]
    """In a trial: the buffers that need the race filter's marks."""
    uses_tags: bool
    marks_chunks: bool
    argument_offsets: list[int]
    """Where each argument lies in their block, and last the block's size."""
    saved_bytes: int
    """What each work-item needs for the values that live across a barrier."""
    stack_bytes: int
    """A bound on the stack that one call of the entry needs."""
    site_count: int
    is_debug: bool
    uses_fibers: bool
    """Whether each work-item runs on a fiber. If not, one call of the entry runs a whole group."""
    may_yield: bool
    """Whether a work-item may yield to others in the middle of a loop."""
    claims_work: bool
    """Whether work-items may claim work through an atomic, as from a queue. They must then be
    interleaved, or the first would do all the work and no race could show."""
    overlaps_groups: bool
    """Whether work-groups must be interleaved too, for the same reason."""
    advances_clocks: bool
    """Whether it has barriers or fences, so that the race check needs a time for each access."""
    loops: list[LoopOutcome] = field(default_factory=list)
    """Empty unless the code is specialised."""
