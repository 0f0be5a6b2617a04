"""The table that is kept beside a tallying form's code: what each counter or site stands for."""

from dataclasses import dataclass
from typing import NamedTuple

COUNTS, WARPS = "counts", "warps"

MEANINGS = "tally.json"

COUNT = "cs_count"
"""A function that adds its second operand to the counter that its first names. To the compiler's
passes it is a pure builtin, so it does not keep a loop from being vectorised."""

FLOPS, MATH_CALLS, BARRIERS = "flops", "math_calls", "barriers"
BLOCK, OPERATION = "block", "operation"


class Share(NamedTuple):
    """An amount of work on one source line, which each count of a counter stands for.

    `what` is FLOPS, MATH_CALLS or BARRIERS; BLOCK, with the block's number as `detail`; OPERATION,
    with the instruction's name; or a field of `Traffic`, with the address space.
    """

    file: str
    line: int
    function: str
    what: str
    detail: str
    amount: int


@dataclass(frozen=True)
class WarpSite:
    """A block or an access whose work-items are gathered into warps."""

    action: str
    """"block", "branch" (a block that ends in one of the source's), "load", "store", "atomic"."""
    file: str
    line: int
    column: int
    function: str
    space: str = ""
    variable: str = ""
    size: int = 0
    """The bytes of an access, or the instructions of a block."""
    governs: tuple[int, ...] = ()
    """For a branch: the blocks that a divergent warp runs before it reconverges. For a loop's exit,
    the whole loop."""
    loop: tuple[int, int] | None = None
    """For a loop's exit: the loop's first block, and the block before the loop."""
