"""What the executor must know about a kernel that was compiled for the CPU."""

from dataclasses import dataclass

from clscope.compiler.tables import Variable

ARGUMENT_ALIGNMENT = 128
"""The most that an argument is aligned to, in the block that holds them all."""


@dataclass
class Manifest:
    """The lists of numbers hold the ids of objects."""

    objects: list[Variable]
    written: list[int]
    """The objects that it may write."""
    watched: list[int]
    """The objects that need race cells."""
    shadowed: list[int]
    """The objects whose shadow it uses."""
    given_uninitialized: list[int]
    """The buffers that it may copy uninitialized bytes into, which therefore need a shadow."""
    argument_offsets: list[int]
    """Where each argument lies in their block, and last the block's size."""
    saved_bytes: int
    """What each work-item needs for the values that live across a barrier."""
    stack_bytes: int
    site_count: int
    barriers: int
    """How many stand in its source."""
    is_debug: bool
    uses_fibers: bool
    """If not, one call of its entry runs a whole work-group."""
    may_yield: bool
    """Whether a work-item may give way to others in the middle of a loop."""
    claims_work: bool
    """Whether work-items may take work from an atomic, so that they must alternate to race."""
    overlaps_groups: bool
    """Whether that goes for work-groups too."""
    advances_clocks: bool
    """Whether it has barriers or fences, so that the race check needs a time for each access."""
    orders_by_atomics: bool
    """Whether a release and an acquire may order two work-items."""
    looks_up_objects: bool
    """Whether it finds objects by their addresses, and so may reach any SVM allocation."""
