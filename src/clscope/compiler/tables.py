"""The tables that are kept beside compiled code, to explain its events in the source's terms."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from typing import Literal

from clscope.errors import ClscopeError
from clscope.native.layout import SiteBits
from clscope.symbols import USER_PREFIX

MOST_SITES = 1 << SiteBits.OWN
"""A site's number must fit below the field `own` of a site word."""

SourcePlace = tuple[str, str, int, int]
"""Function, file, line and column."""

FIRST_PRIVATE = 1 << 16
"""Private variables have ids from here on. A lower id is an index into a job's objects."""

VariableKind = Literal[
    "null", "wild", "parameter", "local", "constant", "program", "indirect", "private"
]
"""A "wild" object stands for any unknown address, and an "indirect" one for all SVM allocations
that a kernel reaches through pointers in memory. A "program" variable is in global memory."""


@dataclass(eq=False)
class Variable:
    """An object that pointers point into, or a variable that can be uninitialized."""

    kind: VariableKind
    name: str
    space: int
    size: int = 0
    """In bytes; 0 if only the launch decides it."""
    element_type: str = "byte"
    element_size: int = 1
    extents: tuple[int, ...] = ()
    """For an array, the length of each dimension."""
    place: SourcePlace | None = None
    named: bool = True
    """Whether the source names it. If not, `name` is a description, such as "a temporary value",
    that reports do not quote."""
    symbol: str = ""
    """For a variable outside any function, its name in the IR."""
    id: int = -1
    alignment: int = 1


SiteKind = Literal[
    "kernel", "call", "access", "subscript", "division", "image", "use", "barrier", "printf",
    "loop", "step", "trap", "claim", "hazard",
]  # fmt: skip
Use = Literal[
    "store", "atomic", "branch", "address", "argument", "index", "read-address", "write-address",
    "coordinate", "printf", "finite-test",
]  # fmt: skip
"""The ways of using a value that require it to be initialized, or to be free of taint."""
Claim = Literal[
    "bounds", "alignment", "subscript", "division", "race", "initialized", "no-wrap", "trips",
    "uniform",
]  # fmt: skip
"""What the compiler can prove about a site."""


@dataclass(frozen=True)
class MarkLayout:
    """The race filter's planes for one buffer: see `analysis.marks`."""

    element: int
    """The bytes that one mark stands for, a power of two."""
    shared_planes: int
    has_owners: bool


@dataclass(frozen=True)
class PrintfArgument:
    type: str
    """As LLVM spells it, without an address space."""
    start: int
    """In the record of the call."""
    size: int


@dataclass(frozen=True)
class PrintfMismatch:
    cause: str
    message: str
    help: str


NAN_LABELS, UNDEFINED_LABELS = range(1, 128), range(128, 256)
"""For the hazards that make a NaN, and for those whose result is undefined."""


@dataclass(frozen=True)
class Hazard:
    """An operation of the source that goes wrong for some operands."""

    kind: Literal["conversion", "domain", "nan", "overflow", "image"]
    name: str
    """Its operator or function; empty for a cast."""
    operands: tuple[str, ...]
    """The element type of each operand, as OpenCL C spells it."""
    result: str = ""
    """For a conversion: the element type that it gives."""
    label: int = 0
    """What a result that has gone wrong is tainted with: see `analysis.taints`."""
    is_vector: bool = False
    promises_finite: bool = False
    """For a NaN: whether the build options rule out NaNs and infinities."""
    is_range_tested: bool = False
    """For a conversion: whether the kernel clamps the result, or tests it on both sides."""


@dataclass(frozen=True)
class Site:
    """One check, barrier or call. The fields after `places` each serve the kinds that they name."""

    kind: SiteKind
    places: tuple[SourcePlace, ...] = ()
    """Where it is, and then the calls that lead there."""
    builtin: str = ""
    """For an access, an image or a barrier: the builtin function that it is part of."""
    size: int = 0
    """For an access or a subscript: the bytes, if that is a constant."""
    alignment: int = 0
    """For an access."""
    is_volatile: bool = False
    """For an access."""
    is_update: bool = False
    """For an access: whether it is the load or the store of an update in place, such as `+=`."""
    arrival: SourcePlace | None = None
    """For an access that only the last to arrive at a counter makes: the atomic that counts."""
    action: int = 0
    """For a subscript: bits of `layout.Action`."""
    length: int = 0
    """For a subscript: of its array."""
    is_remainder: bool = False
    """For a division."""
    use: Use = "store"
    """For a use; or for an async copy's access, which stores."""
    arguments: tuple[PrintfArgument, ...] = ()
    """For a printf."""
    mismatch: PrintfMismatch | None = None
    """For a printf whose format does not fit its arguments."""
    hazard: Hazard | None = None
    """For a hazard."""
    callee: str = ""
    """For a call."""
    proven: tuple[Claim, ...] = ()
    """In an audit: the claims that its checks are there to test."""


@dataclass
class FunctionSites:
    sites: list[Site] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    """The first number of each site."""
    count: int = 0
    """How many numbers the sites take together. A call takes as many as its callee has."""


@dataclass
class SiteTable:
    """Gives each site a number that also tells its call stack.

    A function's sites are numbered from 0, and a call takes as many numbers as its callee has. At
    run time, each call adds its first number to all of the callee's. So a function must have all
    its sites before a call of it is added.
    """

    entry: str = ""
    functions: dict[str, FunctionSites] = field(default_factory=dict)

    def count(self, function: str) -> int:
        return self.functions[function].count if function in self.functions else 0

    def add(self, function: str, site: Site) -> int:
        """Returns its number within the function."""
        own = self.functions.setdefault(function, FunctionSites())
        own.sites.append(site)
        own.starts.append(own.count)
        own.count += self.count(site.callee) if site.kind == "call" else 1
        if own.count >= MOST_SITES:
            raise ClscopeError(
                f"`{self.entry.removeprefix(USER_PREFIX)}` has more than {MOST_SITES} checks, "
                "counting each path of calls apart"
            )
        return own.starts[-1]

    def find(self, number: int) -> Site:
        """The site, with the places of all the calls that lead to it."""
        own = self.functions[self.entry]
        callers: tuple[SourcePlace, ...] = ()
        while True:
            index = bisect_right(own.starts, number) - 1
            site = own.sites[index]
            if site.kind != "call":
                return replace(site, places=(*site.places, *callers))
            number -= own.starts[index]
            own, callers = self.functions[site.callee], (*site.places, *callers)


@dataclass
class Explanations:
    """The tables that are needed only to explain a finding, and are parsed only then."""

    sites: SiteTable
    privates: list[Variable]
    """By id, from `FIRST_PRIVATE`."""
    counts_in_warps: bool = False
    """Whether the kernel divides its work-items into runs of 32 or 64."""
