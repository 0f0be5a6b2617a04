"""Turns a launch's events into findings: one for each bug, and none for its consequences."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from clscope.errors import ClscopeError
from clscope.executor.binding import Binding
from clscope.executor.explain import (
    audit,
    barriers,
    endings,
    macros,
    memory,
    numerics,
    operands,
    races,
    uninitialized,
    values,
)
from clscope.executor.explain.context import LaunchContext
from clscope.executor.launch import BufferArgument, Launch
from clscope.native.events import ABOUT_VALUES, Event, Idiom, Kind, Relation, ends_launch
from clscope.native.layout import Action, Limit, Space
from clscope.results.findings import Finding
from clscope.settings import Settings

_TAINTS = {
    "conversion": values.conversion,
    "domain": numerics.domain,
    "nan": numerics.not_a_number,
}


def _taint(context: LaunchContext, event: Event) -> Finding:
    return _TAINTS[operands.hazard_of(context, event).kind](context, event)


_EXPLAINERS: dict[int, tuple[str, Callable[[LaunchContext, Event], Finding]]] = {
    Kind.BOUNDS: ("memory", memory.fault),
    Kind.PERMISSION: ("memory", memory.fault),
    Kind.ALIGNMENT: ("memory", memory.fault),
    Kind.SUBSCRIPT: ("memory", memory.subscript),
    Kind.IMAGE: ("memory", memory.image),
    Kind.DIVISION: ("memory", memory.division),
    Kind.UNINITIALIZED: ("uninitialized", uninitialized.use),
    Kind.RACE: ("races", races.race),
    Kind.HARMLESS_RACE: ("races", races.race),
    Kind.DIVERGENCE: ("barriers", barriers.divergence),
    Kind.COPY_DIFFERS: ("barriers", barriers.copy_differs),
    Kind.COPY_SKIPPED: ("barriers", barriers.copy_skipped),
    Kind.COPY_UNWAITED: ("barriers", barriers.copy_unwaited),
    Kind.WAIT_INVALID: ("barriers", barriers.wait_invalid),
    Kind.TAINT: ("", _taint),
    Kind.OVERFLOW: ("numerics", numerics.overflow),
    Kind.IMAGE_MISMATCH: ("values", values.image),
    Kind.PRINTF_MISMATCH: ("values", values.printf),
    Kind.TRAP: ("", endings.trap),
    Kind.CRASH: ("", endings.crash),
}
"""For each kind that becomes a finding: its check, or "" for any, and what explains it."""
_UNFINISHED = 2**64 - 1
"""The `linear_id` of an event that the runtime is still filling in."""
_RACES = (Kind.RACE, Kind.HARMLESS_RACE)
_MISLEADING = (Kind.BOUNDS, Kind.IMAGE, Kind.UNINITIALIZED)
_DIVERGING = (Kind.DIVERGENCE, Kind.COPY_DIFFERS, Kind.COPY_SKIPPED)


def _merged(events: list[Event]) -> Event:
    """The first event, with what is summed over all occurrences."""
    merged = Event.from_buffer_copy(events[0])
    for event in events[1:]:
        merged.count += event.count
        merged.relations |= event.relations
        merged.item_distances |= event.item_distances
    return merged


def _is_read_early(race: Event) -> bool:
    """Whether a read races with a write that stands before it in the program.

    That write was meant to set the value. One that stands after the read never was.
    """
    values = race.values.race
    parties = (race.site, values.action), (race.other_site, values.other_action)
    (_, first), (_, second) = sorted(parties)
    return bool(first != second and first & Action.WRITES)


def _without_apparent_races(events: list[Event]) -> list[Event]:
    """Drops a race of two stores that may well be of one value, if a third store races with one."""
    of_stores = [
        e
        for e in events
        if e.kind == Kind.RACE
        and e.values.race.action == e.values.race.other_action == Action.WRITES
    ]
    certain = {(e.object, frozenset((e.site, e.other_site))) for e in of_stores if e.is_certain}
    rivals: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for number, sites in certain:
        for site in sites:
            rivals[number, site] |= sites

    def has_third(event: Event) -> bool:
        pair = {event.site, event.other_site}
        is_doubtful = (event.object, frozenset(pair)) not in certain
        return is_doubtful and any(rivals[event.object, site] - pair for site in pair)

    apparent = {id(event) for event in of_stores if has_third(event)}
    return [event for event in events if id(event) not in apparent]


class Explainer:
    """Explains one launch. It remembers what it has reported, so it can be asked many times."""

    def __init__(
        self, launch: Launch, job: Binding, settings: Settings, room: int = Limit.EVENTS
    ) -> None:
        """`room` is how many different events the runtime can keep."""
        self._room = room
        self.context = LaunchContext(launch, job)
        self.settings = settings
        self.ended_early = False
        self._sent: dict[Hashable, Finding] = {}
        self._damaged: set[int] = set()
        """The objects that a faulty write has missed."""
        self._problem: ClscopeError | None = None
        self._wrong_proof: ClscopeError | None = None

    def update(self, events: list[Event], lost: int, stop_reason: str) -> Iterable[Finding]:
        """The findings and counts that are new since the last call. `events` are all so far."""
        events = sorted(
            (e for e in events if e.count and e.linear_id != _UNFINISHED),
            key=lambda e: (e.linear_id, e.sequence),
        )
        self._note_damage(events, lost)
        if self.settings.audit:
            self._wrong_proof = audit.wrong_proof(self.context, self._without_consequences(events))
        bugs: dict[tuple[Hashable, ...], list[Event]] = {}
        for event in self._without_consequences([e for e in events if self._is_wanted(e)]):
            bugs.setdefault(self._bug_key(event), []).append(event)
        for key, occurrences in bugs.items():
            if key[0] == Kind.HARMLESS_RACE and (Kind.RACE, *key[1:]) in bugs:
                continue  # The same two lines also race in a way that is harmful.
            if key[0] == Kind.TAINT and not key[-1] and (*key[:-1], True) in bugs:
                continue  # The same result is also used in a way that makes it an error.
            first = _merged(occurrences)
            count = first.count
            before = self._sent.get(key)
            finding = before or self._explain(first)
            self._sent[key] = replace(finding, count=count)
            if not before or count > before.count:
                yield replace(finding, count=count - (before.count if before else 0))
        if stop_reason and (stopped := [event for event in events if event.kind == Kind.STOPPED]):
            limit = self.settings.kernel_timeout
            finding = endings.stopped(self.context, stopped, stop_reason, limit)
            yield macros.annotate(finding, self.context, stopped, self.settings)

    def close(self) -> None:
        """Ends the launch, and raises the error of a failed audit or of an incomplete check.

        Buffers that a fault left partly unwritten are marked as initialized, so that the next
        launch does not report the same bug as a use of uninitialized memory.
        """
        for buffer in self.incomplete_buffers():
            self.context.job.mark_initialized(buffer)
        if problem := self._wrong_proof or self._problem:
            raise problem

    def incomplete_buffers(self) -> list[BufferArgument]:
        job = self.context.job
        damaged = [job.buffers[number] for number in self._damaged if number in job.buffers]
        return job.written() if self.ended_early else damaged

    def _explain(self, event: Event) -> Finding:
        _, explain = _EXPLAINERS[event.kind]
        return macros.annotate(explain(self.context, event), self.context, [event], self.settings)

    def _is_wanted(self, event: Event) -> bool:
        if event.kind not in _EXPLAINERS:
            return False
        check, _ = _EXPLAINERS[event.kind]
        return not check or check in self.settings.checks

    def _is_lost_write(self, event: Event) -> bool:
        """Whether a write was skipped, or went to another element than it was meant for."""
        if event.kind == Kind.SUBSCRIPT:
            return bool(self.context.site(event.site).action & Action.WRITES)
        access = event.values.access
        is_lost = event.kind == Kind.BOUNDS or (
            event.kind in (Kind.PERMISSION, Kind.ALIGNMENT) and access.was_skipped
        )
        return bool(is_lost and access.action & Action.WRITES)

    def _note_damage(self, events: list[Event], lost: int) -> None:
        """Notes the objects that missed a write, and whatever cut the launch or its check short."""
        name = self.context.launch.kernel.name
        for event in events:
            self.ended_early |= ends_launch(event)
            if event.kind == Kind.EXHAUSTED:
                megabytes = event.values.exhausted.size >> 20
                message = f"`{name}` needs {megabytes} MB more memory than there is"
                self._problem = ClscopeError(
                    message, "use smaller work-groups or fewer `--threads`, or raise `ulimit -v`"
                )
            if self._is_lost_write(event):
                self._damaged.add(event.object)
        if lost:
            message = (
                f"`{name}` has more than {self._room} different faults; the rest are not shown"
            )
            self._problem = ClscopeError(message, "fix those that are shown, and run it again")

    def _without_consequences(self, events: list[Event]) -> list[Event]:
        """Drops the events that another event explains.

        Divergence causes apparent races within a group, invalid waits and uninitialized local
        memory. A lost write, or a read that overtakes one, finds its object uninitialized. After a
        skipped read, or with an unset value, a work-item's arithmetic may well go wrong.
        """
        events = _without_apparent_races(events)
        misled = {(e.group, e.item) for e in events if e.kind in _MISLEADING}
        events = [e for e in events if (e.group, e.item) not in misled or not self._is_numeric(e)]
        diverged = any(event.kind in _DIVERGING for event in events)
        if diverged:
            events = [
                e
                for e in events
                if e.kind not in _RACES or e.values.race.relation == Relation.OTHER_GROUP
            ]
            events = [e for e in events if e.kind != Kind.WAIT_INVALID]
        read_early = {e.object for e in events if e.kind == Kind.RACE and _is_read_early(e)}
        explained = self._damaged | read_early

        def follows(event: Event) -> bool:
            is_local = self.context.variable(event.object).space == Space.LOCAL
            return event.object in explained or (diverged and is_local)

        return [event for event in events if event.kind != Kind.UNINITIALIZED or not follows(event)]

    def _is_numeric(self, event: Event) -> bool:
        """Whether it is about a value that decides no address, and so has caused no other fault."""
        use = self.context.site(event.other_site).use if event.kind == Kind.TAINT else None
        return use in ("store", "printf", "finite-test")

    def _bug_key(self, event: Event) -> tuple[Hashable, ...]:
        """Events with the same key are taken for one bug."""
        if event.kind == Kind.UNINITIALIZED:
            return event.kind, event.object

        def lines(site: int) -> tuple[tuple[str, int], ...]:
            return tuple((file, line) for _, file, line, _ in self.context.site(site).places)

        if event.kind == Kind.HARMLESS_RACE and event.values.race.idiom == Idiom.SEED_READ:
            return event.kind, lines(event.site)  # It does not matter which exchange it met.
        if event.kind in _RACES:
            buffer = self.context.buffer(event.object)
            return (
                event.kind,
                buffer.storage if buffer else event.object,
                frozenset(map(lines, (event.site, event.other_site))),
            )
        if event.kind == Kind.TAINT:
            hazard = operands.hazard_of(self.context, event)
            is_error = values.is_decisive(self.context, event)
            return event.kind, self.context.site(event.site).places, hazard.kind, is_error
        if event.kind == Kind.SUBSCRIPT or event.kind in ABOUT_VALUES:
            return event.kind, self.context.site(event.site).places
        if event.kind in (Kind.BOUNDS, Kind.ALIGNMENT):
            return event.kind, self.context.site(event.site).places, event.values.access.action
        return event.kind, event.object, frozenset((event.site, event.other_site))
