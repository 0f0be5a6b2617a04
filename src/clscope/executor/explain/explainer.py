"""From a launch's events to its findings: one for each bug, none for what follows from it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from clscope.errors import ClscopeError
from clscope.executor.explain import audit, barriers, endings, memory, races, uninitialized
from clscope.executor.explain.context import Scene
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.native.layout import Action, Event, Kind, Limit, Relation, Space
from clscope.results.findings import Finding
from clscope.settings import Settings

_EXPLAINERS: dict[int, tuple[str, Callable[[Scene, Event], Finding]]] = {
    Kind.BOUNDS: ("memory", memory.fault),
    Kind.PERMISSION: ("memory", memory.fault),
    Kind.ALIGNMENT: ("memory", memory.fault),
    Kind.ROW: ("memory", memory.row),
    Kind.IMAGE: ("memory", memory.image),
    Kind.DIVISION: ("memory", memory.division),
    Kind.UNSET: ("uninitialized", uninitialized.unset),
    Kind.RACE: ("races", races.race),
    Kind.DIVERGENCE: ("barriers", barriers.divergence),
    Kind.COPY_DIFFERS: ("barriers", barriers.copy_differs),
    Kind.COPY_SKIPPED: ("barriers", barriers.copy_skipped),
    Kind.COPY_UNWAITED: ("barriers", barriers.copy_unwaited),
    Kind.WAIT_INVALID: ("barriers", barriers.wait_invalid),
    Kind.TRAP: ("", endings.trap),
    Kind.CRASH: ("", endings.crash),
}
_DIVERGING = (Kind.DIVERGENCE, Kind.COPY_DIFFERS, Kind.COPY_SKIPPED)


class Account:
    def __init__(self, launch: Launch, job: Job, settings: Settings) -> None:
        self.scene = Scene(launch, job)
        self.settings = settings
        self.ended_early = False
        self._sent: dict[Hashable, Finding] = {}
        self._damaged: set[int] = set()
        self._problem: ClscopeError | None = None
        self._wrong_proof: ClscopeError | None = None

    def update(self, events: list[Event], lost: int, stop_reason: str) -> Iterable[Finding]:
        """What is new since the last call. `events` are all of the launch's so far."""
        events = sorted(
            (e for e in events if e.count and e.rank != 2**64 - 1),
            key=lambda e: (e.rank, e.sequence),
        )
        self._note_damage(events, lost)
        if self.settings.audit:
            self._wrong_proof = audit.wrong_proof(self.scene, self._without_trails(events))
        bugs: dict[Hashable, list[Event]] = {}
        for event in self._without_trails([e for e in events if self._is_wanted(e)]):
            bugs.setdefault(self._bug(event), []).append(event)
        for key, (first, *others) in bugs.items():
            count, before = first.count + sum(other.count for other in others), self._sent.get(key)
            finding = before or _EXPLAINERS[first.kind][1](self.scene, first)
            self._sent[key] = replace(finding, count=count)
            if not before or count > before.count:
                yield replace(finding, count=count - (before.count if before else 0))
        if stop_reason and (stopped := [event for event in events if event.kind == Kind.STOPPED]):
            yield endings.stopped(self.scene, stopped, stop_reason, self.settings.kernel_timeout)

    def close(self) -> None:
        """What was left unwritten because of a fault is no new bug in the next launch."""
        job = self.scene.job
        damaged = [job.buffers[number] for number in self._damaged if number in job.buffers]
        for buffer in job.written() if self.ended_early else damaged:
            buffer.storage.mark_defined(buffer.offset, buffer.size)
        if problem := self._wrong_proof or self._problem:
            raise problem

    def _is_wanted(self, event: Event) -> bool:
        return event.kind in _EXPLAINERS and _EXPLAINERS[event.kind][0] in (
            "",
            *self.settings.checks,
        )

    def _note_damage(self, events: list[Event], lost: int) -> None:
        name = self.scene.launch.kernel.name
        for event in events:
            self.ended_early |= event.kind >= Kind.STOPPED
            if event.kind == Kind.EXHAUSTED:
                message = f"`{name}` needs {event.values[0] >> 20} MB more memory than there is"
                self._problem = ClscopeError(
                    message, "use smaller work-groups or fewer `--threads`, or raise `ulimit -v`"
                )
            if event.kind == Kind.ROW:
                # The write went to another element than the one that it was meant for.
                is_lost_write = self.scene.site(event.site).detail["action"] & Action.WRITES
            else:
                _, _, action, was_skipped = event.values
                is_fault = event.kind == Kind.BOUNDS or (
                    event.kind == Kind.PERMISSION and was_skipped
                )
                is_lost_write = is_fault and action & Action.WRITES
            if is_lost_write:
                self._damaged.add(event.object)
        if lost:
            message = (
                f"`{name}` has more than {Limit.EVENTS} different faults; the rest are not shown"
            )
            self._problem = ClscopeError(message, "fix those that are shown, and run it again")

    def _without_trails(self, events: list[Event]) -> list[Event]:
        """Diverging work-items seem to race and lack their events, and a race or a skipped write
        leaves memory unset."""
        diverged = any(event.kind in _DIVERGING for event in events)
        if diverged:
            events = [
                e for e in events if e.kind != Kind.RACE or e.values[3] == Relation.OTHER_GROUP
            ]
            events = [e for e in events if e.kind != Kind.WAIT_INVALID]
        read_early = {
            e.object for e in events if e.kind == Kind.RACE and e.values[1] != e.values[2]
        }
        explained = self._damaged | read_early

        def follows(event: Event) -> bool:
            is_local = self.scene.variable(event.object).space == Space.LOCAL
            return event.object in explained or (diverged and is_local)

        return [event for event in events if event.kind != Kind.UNSET or not follows(event)]

    def _bug(self, event: Event) -> Hashable:
        """Events with the same key are taken for one bug."""
        if event.kind == Kind.UNSET:
            return event.kind, event.object

        def lines(site: int) -> tuple[tuple[str, int], ...]:
            return tuple((file, line) for _, file, line, _ in self.scene.site(site).places)

        if event.kind == Kind.RACE:
            buffer = self.scene.buffer(event.object)
            return (
                event.kind,
                buffer.storage if buffer else event.object,
                frozenset(map(lines, (event.site, event.other_site))),
            )
        if event.kind in (Kind.BOUNDS, Kind.ROW, Kind.ALIGNMENT):
            return (
                event.kind,
                tuple(map(tuple, self.scene.site(event.site).places)),
                event.values[2],
            )
        return event.kind, event.object, frozenset((event.site, event.other_site))
