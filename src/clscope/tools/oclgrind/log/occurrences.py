"""From the entries of the runtime's log to findings that each stand for one occurrence.

Their facts are in `details`, and `cause` tells them apart. Addresses are made up, so that they
are the same in every run: the object's number, and below it the offset.
"""

import ctypes
import math
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clscope.compiler.ir.types import SPACE_NAMES
from clscope.compiler.tables import FIRST_PRIVATE
from clscope.executor.explain.context import Scene
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.native.layout import Action, Event, Fence, Kind, Space
from clscope.results.findings import Finding, WorkItem
from clscope.tools.oclgrind.log.quoting import Quotes, program_data

BUFFER_SHIFT = 48
_PRIVATE_SHIFT = 32

Details = dict[str, int | str]

_OPERATIONS = {
    "branch": ("br", "switch", "select"),
    "index": ("extractelement", "insertelement"),
    "argument": ("call",),
    "read-address": ("load", "call"),
}


class Rule(NamedTuple):
    """The kernel must not read, or not write, this part of an object."""

    object: int
    start: int
    end: int
    writes: bool
    cause: str


def _words(event: Event, count: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What the log kept beside the event: this work-item's words, and the other's."""
    words = struct.unpack(f"<{2 * count}Q", ctypes.string_at(event.places, 16 * count))
    return words[:count], words[count:]


def _other(details: Details) -> Details:
    return {f"other_{key}": value for key, value in details.items()}


class Occurrences:
    def __init__(
        self, launch: Launch, job: Job, rules: list[Rule], numbers: Mapping[int, int]
    ) -> None:
        self._scene = Scene(launch, job)
        self._rules = rules
        self._numbers = numbers
        self._quotes = Quotes(launch.program)
        self._symbols = list(program_data(launch.program))
        self._locals = [v.id for v in job.variables if v.space == Space.LOCAL]

    def findings(self, events: list[Event]) -> Iterator[Finding]:
        for event, following in zip(events, [*events[1:], None], strict=False):
            match event.kind:
                case Kind.BOUNDS:
                    yield from self._bounds(event, following)
                case Kind.PERMISSION | Kind.ALIGNMENT:
                    yield self._forbidden(event)
                case Kind.ROW:
                    detail = self._scene.site(event.site).detail
                    yield self._index(event, detail["action"], event.values[1], detail["length"])
                case Kind.IMAGE:
                    yield self._image(event)
                case Kind.UNSET:
                    yield self._unset(event)
                case Kind.RACE:
                    yield self._race(event)
                case Kind.DIVERGENCE:
                    yield self._divergence(event)
                case _:
                    yield self._copy(event)

    def _address(self, number: int, offset: int) -> Details:
        variable, buffer = self._scene.variable(number), self._scene.buffer(number)
        space = Space.GLOBAL if variable.space == Space.CONSTANT else variable.space
        if buffer:
            index = len(self._symbols) + self._numbers[buffer.storage.address]
            start = (index << BUFFER_SHIFT) + buffer.offset
        elif variable.symbol in self._symbols:
            start = self._symbols.index(variable.symbol) + 1 << BUFFER_SHIFT
        elif number in self._locals:
            start = self._locals.index(number) + 1 << BUFFER_SHIFT
        elif variable.kind in ("null", "wild"):
            space, start = Space.GLOBAL, 0
        elif space == Space.PRIVATE:
            start = number % FIRST_PRIVATE + 1 << _PRIVATE_SHIFT
        else:
            start = 0
        return {"space": SPACE_NAMES[space], "address": (start + offset) % 2**64}

    def _via(self, site: int) -> str:
        """The builtin that the site is part of, if any."""
        detail = self._scene.site(site).detail
        return str(detail.get("via", "")) if isinstance(detail, dict) else ""

    def _quote(self, site: int, operations: tuple[str, ...] = ("call",)) -> str:
        return self._quotes.at(self._scene.stack(site)[0], operations)

    def _access(self, site: int, action: int) -> Details:
        via = self._via(site)
        plain = ("store", "call") if action & Action.WRITES else ("load", "call")
        return {
            "instruction": self._quote(site, ("call",) if via else plain),
            "by_group": int(via.startswith("async")),
        }

    def _finding(self, event: Event, kind: str, cause: str, *details: Details) -> Finding:
        merged: Details = {"cause": cause}
        for each in details:
            merged |= each
        other = event.kind in (Kind.RACE, Kind.COPY_DIFFERS) or cause == "barriers-differ"
        scene = self._scene
        return Finding(
            kind,
            scene.launch.kernel.name,
            cause,
            1,
            scene.stack(event.site)[:1],
            work_item=self._who(event),
            other_stack=scene.stack(event.other_site)[:1] if other else (),
            other_work_item=scene.work_item(event.other_group, event.other_item) if other else None,
            details=merged,
        )

    def _who(self, event: Event) -> WorkItem:
        is_last = event.kind == Kind.COPY_UNWAITED
        item = self._group_size(event) - 1 if is_last else event.item
        return self._scene.work_item(event.group, item)

    def _group_size(self, event: Event) -> int:
        launch, group = self._scene.launch, self._scene.work_item(event.group, 0).group_id
        sizes = zip(group, launch.global_size, launch.local_size, strict=True)
        return math.prod(min(local, total - n * local) for n, total, local in sizes)

    def _outside(self, event: Event, action: int, offset: int, size: int) -> Finding:
        name = "write" if action & Action.WRITES else "read"
        where = self._address(event.object, offset), self._access(event.site, action)
        return self._finding(event, f"out-of-bounds-{name}", name, {"size": size}, *where)

    def _bounds(self, event: Event, following: Event | None) -> Iterator[Finding]:
        offset, size, action, _ = event.values
        if action == Action.WRITES | Action.ATOMIC:
            yield self._outside(event, 0, offset, size)
        yield self._outside(event, action, offset, size)
        variable = self._scene.variable(event.object)
        has_row = (
            following is not None
            and (following.kind, following.item) == (Kind.ROW, event.item)
            and (following.object, following.values[0]) == (event.object, offset)
        )
        if variable.extents and not has_row and not self._via(event.site):
            length = variable.extents[0]
            index = offset // max(variable.size // max(length, 1), 1)
            if not 0 <= index < length:
                yield self._index(event, action, index, length)

    def _index(self, event: Event, action: int, index: int, length: int) -> Finding:
        kind = "out-of-bounds-write" if action & Action.WRITES else "out-of-bounds-read"
        facts: Details = {"index": index, "length": length}
        return self._finding(event, kind, "index", facts, self._access(event.site, action))

    def _image(self, event: Event) -> Finding:
        x, y, z, writes = struct.unpack("<4i", struct.pack("<2q", *event.values[:2]))
        buffer = self._scene.buffer(event.object)
        offset = pixel = 0
        if buffer and (image := buffer.image):
            pixel = image.row_pitch // image.width
            offset = x * pixel + y * image.row_pitch + z * image.slice_pitch
        return self._outside(event, Action.WRITES if writes else 0, offset, pixel)

    def _forbidden(self, event: Event) -> Finding:
        _, _, action, rule = event.values
        access = self._access(event.site, action)
        if event.kind == Kind.PERMISSION:
            cause = self._rules[rule].cause if rule >= 0 else "read-only-write"
            kind = "write-only-read" if cause.endswith("read") else "read-only-write"
            return self._finding(event, kind, cause, access)
        name = "atomic" if action & Action.ATOMIC else "store" if action else "load"
        function: Details = {"function": self._via(event.site)}
        return self._finding(event, "misaligned-access", f"misaligned-{name}", access, function)

    def _unset(self, event: Event) -> Finding:
        use = self._scene.site(event.site).detail
        use = use if isinstance(use, str) and use != "atomic" else "store"
        quote: Details = {
            "instruction": self._quote(event.site, _OPERATIONS.get(use, ("store", "call")))
        }
        address = self._address(event.object, event.values[0])
        return self._finding(event, "uninitialized", f"unset-{use}", quote, address)

    def _race(self, event: Event) -> Finding:
        offset, action, other_action, _ = event.values
        return self._finding(
            event,
            "data-race",
            "write-write" if action & other_action & Action.WRITES else "read-write",
            self._address(event.object, offset),
            self._access(event.site, action),
            _other(self._access(event.other_site, other_action)),
        )

    def _barrier(self, site: int, flags: int, events: tuple[int, ...]) -> Details:
        waits = self._scene.site(site).detail == "wait_group_events"
        count, differs, position, value = events or (int(waits), 0, 0, 0)
        fence = int(Fence.LOCAL | Fence.GLOBAL) if waits else flags if flags <= sum(Fence) else 0
        facts: Details = {"instruction": self._quote(site), "fence": fence, "events": count}
        return facts | ({"event_index": position, "event": value} if differs else {})

    def _divergence(self, event: Event) -> Finding:
        kind, (first, second, *_) = "barrier-divergence", event.values
        if not event.other_site:
            facts: Details = {"arrived": first, "group_size": second}
            facts["instruction"] = self._quote(event.site)
            return self._finding(event, kind, "barrier-skipped", facts)
        mine, theirs = _words(event, 4) if event.places else ((), ())
        return self._finding(
            event,
            kind,
            "barriers-differ",
            self._barrier(event.site, first, mine),
            _other(self._barrier(event.other_site, second, theirs)),
        )

    def _copy_arguments(self, site: int, words: tuple[int, ...]) -> Details:
        to_offset, from_offset, count, stride, _, objects = words
        to, source = divmod(objects, 1 << 32)
        gathers = self._scene.variable(to).space == Space.LOCAL
        return {
            "instruction": self._quote(site),
            "destination": self._address(to, to_offset)["address"],
            "source": self._address(source, from_offset)["address"],
            "size": self._scene.site(site).detail["size"],
            "count": count,
            "source_stride": stride if gathers else 1,
            "destination_stride": 1 if gathers else stride,
        }

    def _copy(self, event: Event) -> Finding:
        kind = "barrier-divergence"
        facts: Details = {"instruction": self._quote(event.site)}
        if event.kind == Kind.COPY_DIFFERS:
            mine, theirs = _words(event, 6)
            other = _other(self._copy_arguments(event.other_site, theirs))
            return self._finding(
                event, kind, "copies-differ", self._copy_arguments(event.site, mine), other
            )
        if event.kind == Kind.COPY_SKIPPED:
            size = self._group_size(event)
            facts |= {"arrived": size - event.values[0], "group_size": size}
            return self._finding(event, kind, "copy-skipped", facts)
        cause = "copy-not-waited" if event.kind == Kind.COPY_UNWAITED else "invalid-event"
        return self._finding(event, kind, cause, facts)
