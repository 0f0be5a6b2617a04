"""What is kept beside compiled code, to run it and to explain its events."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Place = tuple[str, str, int, int]

EXPORTS = "clscope_exports"
"""An array of addresses: the entry, and then each object's, or null if the job provides it."""

USER_PREFIX = "cl."
"""On the symbols of the user's functions, which may well be called `expf` or `memcpy`."""

FIRST_PRIVATE = 1 << 16
"""Private variables are numbered from here. Lower numbers are places in a job's objects."""


@dataclass(eq=False)
class Variable:
    """A thing that pointers point into, or that can be unset, in the source's terms."""

    kind: str
    """"null", "wild", "parameter", "local", "constant", "program", "indirect" or "private"."""
    name: str
    space: int
    size: int = 0
    element_type: str = "byte"
    element_size: int = 1
    extents: tuple[int, ...] = ()
    place: Place | None = None
    named: bool = True
    """If not, `name` describes a temporary."""
    symbol: str = ""
    id: int = -1
    alignment: int = 1


class Site(NamedTuple):
    """One check, barrier or call in a function."""

    action: str
    places: list[Place]
    detail: Any = None
    proven: Sequence[str] = ()
    """In an audit, which of its checks were proven to pass, as in `explain.audit`."""


@dataclass
class SiteTable:
    """Numbers each site with its call stack: a call takes as many numbers as its callee has."""

    starts: dict[str, list[int]] = field(default_factory=dict)
    sites: dict[str, list[Site]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    entry: str = ""

    def add(self, function: str, site: Site) -> int:
        start = self.counts.get(function, 0)
        self.starts.setdefault(function, []).append(start)
        self.sites.setdefault(function, []).append(site)
        self.counts[function] = start + (
            self.counts.get(site.detail, 0) if site.action == "call" else 1
        )
        return start

    def find(self, number: int) -> Site:
        """The site with its whole stack."""
        function, outer = self.entry, list[Place]()
        while True:
            index = bisect_right(self.starts[function], number) - 1
            action, places, detail, proven = self.sites[function][index]
            if action != "call":
                return Site(action, [*places, *outer], detail, proven)
            number -= self.starts[function][index]
            function, outer = detail, [*places, *outer]


@dataclass
class Manifest:
    """What a launch needs to know about a compiled kernel."""

    objects: list[Variable]
    written: list[int]
    """The objects that it may write."""
    watched: list[int]
    """The objects that need race cells."""
    shadowed: list[int]
    """The objects whose shadow it uses."""
    given_unset: list[int]
    """The buffers that it may copy unset bytes into. They need a shadow even if they are set."""
    argument_offsets: list[int]
    saved_bytes: int
    """For each work-item."""
    stack_bytes: int
    site_count: int
    fibers: bool
    spins: bool
    """Whether a work-item may give way to others in the middle of a loop."""
    claims_work: bool
    """Whether work-items may take work from an atomic, so that they must take turns to race."""
    overlaps_groups: bool
    """Whether that goes for groups too."""
    ticks: bool
    synchronises: bool
    barriers: int
    looks_up: bool


@dataclass
class Explanations:
    """What only a finding needs."""

    sites: SiteTable
    privates: list[Variable]


def dump(table: Manifest | Explanations) -> str:
    return json.dumps(table, default=vars)


def load_manifest(text: str) -> Manifest:
    data = json.loads(text)
    return Manifest(**data | {"objects": [Variable(**entry) for entry in data["objects"]]})


def load_explanations(text: str) -> Explanations:
    data = json.loads(text)
    return Explanations(SiteTable(**data["sites"]), [Variable(**v) for v in data["privates"]])
