"""From the entries of the runtime's log to findings that each stand for one occurrence.

A finding's `details` hold what Oclgrind's message needs, and `cause` among them picks the message.
Addresses are made up, so that they are the same in every run: the high bits number the object, and
the low bits are the offset.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clscope.compiler.ir.types import SPACE_NAMES
from clscope.compiler.tables import FIRST_PRIVATE
from clscope.executor.explain.context import LaunchContext
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.native.events import Kind
from clscope.native.layout import Action, CopyArgument, Fence, Space
from clscope.results.findings import Finding, WorkItem
from clscope.tools.oclgrind.log.library import LogEntry, WaitList
from clscope.tools.oclgrind.log.quoting import Quotes, program_data

BUFFER_SHIFT = 48
"""The bits for the offset, in a made-up address outside private memory."""
_PRIVATE_SHIFT = 32

Details = dict[str, int | str]

_OPERATIONS = {
    "branch": ("br", "switch", "select"),
    "index": ("extractelement", "insertelement"),
    "argument": ("call",),
    "read-address": ("load", "call"),
}
"""For each use of an uninitialized value, the opcodes to quote, in order of preference."""


class AccessRule(NamedTuple):
    """The kernel must not read, or not write, this part of an object."""

    object: int
    start: int
    end: int
    writes: bool
    cause: str


def _other(details: Details) -> Details:
    return {f"other_{key}": value for key, value in details.items()}


class Occurrences:
    def __init__(
        self, launch: Launch, job: Job, rules: list[AccessRule], numbers: Mapping[int, int]
    ) -> None:
        self._context = LaunchContext(launch, job)
        self._rules = rules
        self._numbers = numbers
        self._quotes = Quotes(launch.program)
        self._symbols = list(program_data(launch.program))
        self._locals = [v.id for v in job.variables if v.space == Space.LOCAL]

    def findings(self, entries: list[LogEntry]) -> Iterator[Finding]:
        for entry, following in zip(entries, [*entries[1:], None], strict=False):
            match entry.kind:
                case Kind.BOUNDS:
                    yield from self._bounds(entry, following)
                case Kind.PERMISSION | Kind.ALIGNMENT:
                    yield self._forbidden(entry)
                case Kind.SUBSCRIPT:
                    site = self._context.site(entry.site)
                    yield self._index(entry, site.action, entry.values.subscript.index, site.length)
                case Kind.IMAGE:
                    yield self._image(entry)
                case Kind.UNINITIALIZED:
                    yield self._uninitialized(entry)
                case Kind.RACE:
                    yield self._race(entry)
                case Kind.DIVERGENCE:
                    yield self._divergence(entry)
                case _:
                    yield self._copy(entry)

    def _address(self, number: int, offset: int) -> Details:
        variable, buffer = self._context.variable(number), self._context.buffer(number)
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

    def _quote(self, site: int, operations: tuple[str, ...] = ("call",)) -> str:
        return self._quotes.at(self._context.stack(site)[0], operations)

    def _access(self, site: int, action: int) -> Details:
        builtin = self._context.site(site).builtin
        plain = ("store", "call") if action & Action.WRITES else ("load", "call")
        return {
            "instruction": self._quote(site, ("call",) if builtin else plain),
            "by_group": int(builtin.startswith("async")),
        }

    def _finding(self, entry: LogEntry, kind: str, cause: str, *details: Details) -> Finding:
        merged: Details = {"cause": cause}
        for each in details:
            merged |= each
        other = entry.kind in (Kind.RACE, Kind.COPY_DIFFERS) or cause == "barriers-differ"
        context = self._context
        return Finding(
            kind,
            context.launch.kernel.name,
            cause,
            1,
            context.stack(entry.site)[:1],
            work_item=self._who(entry),
            other_stack=context.stack(entry.other_site)[:1] if other else (),
            other_work_item=context.work_item(entry.other_group, entry.other_item)
            if other
            else None,
            details=merged,
        )

    def _who(self, entry: LogEntry) -> WorkItem:
        is_last = entry.kind == Kind.COPY_UNWAITED
        item = self._context.group_size(entry.group) - 1 if is_last else entry.item
        return self._context.work_item(entry.group, item)

    def _outside(self, entry: LogEntry, action: int, offset: int, size: int) -> Finding:
        name = "write" if action & Action.WRITES else "read"
        where = self._address(entry.object, offset), self._access(entry.site, action)
        return self._finding(entry, f"out-of-bounds-{name}", name, {"size": size}, *where)

    def _bounds(self, entry: LogEntry, following: LogEntry | None) -> Iterator[Finding]:
        values = entry.values.access
        offset, size, action = values.offset, values.size, values.action
        if action == Action.WRITES | Action.ATOMIC:
            yield self._outside(entry, 0, offset, size)
        yield self._outside(entry, action, offset, size)
        variable = self._context.variable(entry.object)
        has_subscript = (
            following is not None
            and (following.kind, following.item) == (Kind.SUBSCRIPT, entry.item)
            and (following.object, following.values.subscript.offset) == (entry.object, offset)
        )
        if variable.extents and not has_subscript and not self._context.site(entry.site).builtin:
            length = variable.extents[0]
            index = offset // max(variable.size // max(length, 1), 1)
            if not 0 <= index < length:
                yield self._index(entry, action, index, length)

    def _index(self, entry: LogEntry, action: int, index: int, length: int) -> Finding:
        kind = "out-of-bounds-write" if action & Action.WRITES else "out-of-bounds-read"
        facts: Details = {"index": index, "length": length}
        return self._finding(entry, kind, "index", facts, self._access(entry.site, action))

    def _image(self, entry: LogEntry) -> Finding:
        values = entry.values.image
        x, y, z, writes = values.x, values.y, values.z, values.writes
        buffer = self._context.buffer(entry.object)
        offset = pixel = 0
        if buffer and (image := buffer.image):
            pixel = image.row_pitch // image.width
            offset = x * pixel + y * image.row_pitch + z * image.slice_pitch
        return self._outside(entry, Action.WRITES if writes else 0, offset, pixel)

    def _forbidden(self, entry: LogEntry) -> Finding:
        action, rule = entry.values.access.action, entry.restriction
        access = self._access(entry.site, action)
        if entry.kind == Kind.PERMISSION:
            cause = self._rules[rule].cause if rule >= 0 else "read-only-write"
            kind = "write-only-read" if cause.endswith("read") else "read-only-write"
            return self._finding(entry, kind, cause, access)
        name = "atomic" if action & Action.ATOMIC else "store" if action else "load"
        function: Details = {"function": self._context.site(entry.site).builtin}
        return self._finding(entry, "misaligned-access", f"misaligned-{name}", access, function)

    def _uninitialized(self, entry: LogEntry) -> Finding:
        use = self._context.site(entry.site).use
        use = "store" if use == "atomic" else use
        quote: Details = {
            "instruction": self._quote(entry.site, _OPERATIONS.get(use, ("store", "call")))
        }
        address = self._address(entry.object, entry.values.uninitialized.offset)
        return self._finding(entry, "uninitialized", f"unset-{use}", quote, address)

    def _race(self, entry: LogEntry) -> Finding:
        values = entry.values.race
        offset, action, other_action = values.offset, values.action, values.other_action
        return self._finding(
            entry,
            "data-race",
            "write-write" if action & other_action & Action.WRITES else "read-write",
            self._address(entry.object, offset),
            self._access(entry.site, action),
            _other(self._access(entry.other_site, other_action)),
        )

    def _barrier(self, site: int, flags: int, wait: WaitList | None) -> Details:
        facts: Details = {"instruction": self._quote(site)}
        if self._context.site(site).builtin != "wait_group_events":
            return facts | {"fence": flags if flags <= sum(Fence) else 0, "events": 0}
        facts |= {"fence": Fence.LOCAL | Fence.GLOBAL, "events": wait.count if wait else 1}
        if wait and wait.has_same_count:
            facts |= {"event_index": wait.first_difference, "event": wait.event}
        return facts

    def _divergence(self, entry: LogEntry) -> Finding:
        kind, values = "barrier-divergence", entry.values.divergence
        if not entry.other_site:
            facts: Details = {"arrived": entry.arrived, "group_size": entry.expected}
            facts["instruction"] = self._quote(entry.site)
            return self._finding(entry, kind, "barrier-skipped", facts)
        mine, theirs = (entry.wait, entry.other_wait) if entry.has_waits else (None, None)
        return self._finding(
            entry,
            kind,
            "barriers-differ",
            self._barrier(entry.site, values.flags, mine),
            _other(self._barrier(entry.other_site, values.other_flags, theirs)),
        )

    def _copy_arguments(self, site: int, arguments: list[int]) -> Details:
        to, source = divmod(arguments[CopyArgument.OBJECTS], 1 << 32)
        gathers = self._context.variable(to).space == Space.LOCAL
        stride = arguments[CopyArgument.STRIDE]
        return {
            "instruction": self._quote(site),
            "destination": self._address(to, arguments[CopyArgument.TO_OFFSET])["address"],
            "source": self._address(source, arguments[CopyArgument.FROM_OFFSET])["address"],
            "size": self._context.site(site).size,
            "count": arguments[CopyArgument.COUNT],
            "source_stride": stride if gathers else 1,
            "destination_stride": 1 if gathers else stride,
        }

    def _copy(self, entry: LogEntry) -> Finding:
        kind = "barrier-divergence"
        facts: Details = {"instruction": self._quote(entry.site)}
        if entry.kind == Kind.COPY_DIFFERS:
            other = _other(self._copy_arguments(entry.other_site, entry.other_copy))
            return self._finding(
                entry, kind, "copies-differ", self._copy_arguments(entry.site, entry.copy), other
            )
        if entry.kind == Kind.COPY_SKIPPED:
            size = self._context.group_size(entry.group)
            facts |= {"arrived": size - entry.values.copy_skipped.absent, "group_size": size}
            return self._finding(entry, kind, "copy-skipped", facts)
        cause = "copy-not-waited" if entry.kind == Kind.COPY_UNWAITED else "invalid-event"
        return self._finding(entry, kind, cause, facts)
