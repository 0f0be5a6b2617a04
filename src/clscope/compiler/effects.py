"""What a kernel may do with each of its arguments, for the checks of the host's side."""

from dataclasses import dataclass, field

from clscope.datalayout import DataLayout


@dataclass
class ArgumentEffects:
    reads: bool = False
    writes: bool = False
    decides: bool = False
    """Whether its contents may decide an address or a branch, and so which bytes are touched."""
    layout: DataLayout | None = None
    """Of a value, or of a buffer's elements."""
    computes: bool = False
    """Whether what is loaded from it goes into arithmetic, or what is stored comes from that."""
    reinterprets: bool = False
    """Whether its bits are taken for something other than numbers of its declared type."""


@dataclass
class Effects:
    arguments: list[ArgumentEffects] = field(default_factory=list)
    indirect: ArgumentEffects = field(default_factory=ArgumentEffects)
    """For all the SVM allocations that it reaches through pointers in memory."""
    has_state: bool = False
    """Whether a program-scope variable that can change may decide an address or a branch."""
