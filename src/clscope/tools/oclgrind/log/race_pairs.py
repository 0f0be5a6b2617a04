"""Which pairs of accesses to report for the races in the log, and in what order.

The race check keeps two accesses for each word, so the pairs that it meets are a matter of chance.
They are taken apart here and paired again by a fixed rule: each work-item's read and write of an
address against the first write and the first read of its group, and then each group's against the
first of the launch. An atomic counts as a read and a write.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from clscope.native.events import Kind, Relation
from clscope.native.layout import Action
from clscope.tools.oclgrind.log.library import LogEntry

_READ, _WRITE = range(2)


class _Access(NamedTuple):
    group: int
    item: int
    site: int
    action: int

    @property
    def roles(self) -> tuple[int, ...]:
        """Whether it counts as a read, a write or both."""
        writes, atomic = self.action & Action.WRITES, self.action & Action.ATOMIC
        if not writes:
            return (_READ,)
        return (_READ, _WRITE) if atomic else (_WRITE,)


class _Pair(NamedTuple):
    later: _Access
    later_role: int
    earlier: _Access
    earlier_role: int


@dataclass
class _FirstAccesses:
    """The first read and the first write of an address, by their roles.

    An atomic one is replaced by the next, since a plain access races with more.
    """

    accesses: dict[int, _Access]

    def add(self, role: int, access: _Access) -> None:
        if role not in self.accesses or self.accesses[role].action & Action.ATOMIC:
            self.accesses[role] = access

    def pairs(self, later: "_FirstAccesses") -> Iterator[_Pair]:
        for role, other_role in ((_READ, _WRITE), (_WRITE, _READ), (_WRITE, _WRITE)):
            mine, theirs = later.accesses.get(role), self.accesses.get(other_role)
            if mine and theirs and not mine.action & theirs.action & Action.ATOMIC:
                yield _Pair(mine, role, theirs, other_role)


def _parties(entry: LogEntry) -> tuple[_Access, _Access]:
    return (
        _Access(entry.group, entry.item, entry.site, entry.values.race.action),
        _Access(
            entry.other_group, entry.other_item, entry.other_site, entry.values.race.other_action
        ),
    )


def _accesses(entries: list[LogEntry], across_groups: bool) -> list[_Access]:
    found: dict[_Access, None] = {}
    for entry in entries:
        later, earlier = _parties(entry)
        if across_groups or not is_across_groups(entry):
            if read_site := entry.values.race.other_read_site:
                found[earlier._replace(site=read_site, action=0)] = None
            found[earlier] = None
        found[later] = None
    return sorted(found, key=lambda access: access[:2])


def _paired(entries: list[LogEntry], across_groups: bool) -> Iterator[_Pair]:
    # Two writes of one value do not race, which only the check itself can know.
    clashing = {
        party
        for entry in entries
        if entry.values.race.action & entry.values.race.other_action & Action.WRITES
        for party in _parties(entry)
    }
    earlier = _FirstAccesses({})
    ordered = _accesses(entries, across_groups)
    for _, accesses in groupby(ordered, lambda access: access[: 1 if across_groups else 2]):
        own = _FirstAccesses({})
        for access in accesses:
            for role in access.roles:
                own.add(role, access)
        for pair in earlier.pairs(own):
            if _READ in (pair.later_role, pair.earlier_role) or pair.later in clashing:
                yield pair
        for role, access in own.accesses.items():
            earlier.add(role, access)


def _entry(model: LogEntry, pair: _Pair) -> LogEntry:
    made = LogEntry.from_buffer_copy(model)
    across = pair.later.group != pair.earlier.group
    made.values.race.relation = Relation.OTHER_GROUP if across else Relation.NO_BARRIER
    made.group, made.item, made.site, _ = pair.later
    made.other_group, made.other_item, made.other_site, _ = pair.earlier
    made.values.race.action, made.values.race.other_action = (
        Action.WRITES if role == _WRITE else 0 for role in (pair.later_role, pair.earlier_role)
    )
    return made


def is_across_groups(race: LogEntry) -> bool:
    return race.values.race.relation == Relation.OTHER_GROUP


def with_canonical_races(entries: Iterable[LogEntry]) -> list[LogEntry]:
    """The entries, with their races paired again by this module's rule.

    Each new entry takes its `sequence` and its other fields from the first race at its address.
    """
    kept: list[LogEntry] = []
    by_address: dict[tuple[int, ...], list[LogEntry]] = defaultdict(list)
    for entry in entries:
        if entry.kind != Kind.RACE or entry.values.race.relation == Relation.ASYNC_COPY:
            kept.append(entry)
            continue
        # A race with another group may hide one within the group, and the other way round.
        by_address[entry.object, entry.values.race.offset, entry.group, entry.barrier].append(entry)
        by_address[entry.object, entry.values.race.offset].append(entry)
    # `phase` is a group and its last barrier, or empty for the races of the whole launch.
    seen: set[tuple[object, ...]] = set()
    for (number, _, *phase), races in sorted(by_address.items()):
        if not phase and not any(map(is_across_groups, races)):
            continue
        pairs = list(_paired(races, across_groups=not phase))
        if not pairs:
            kept += (race for race in races if is_across_groups(race) != bool(phase))
        for pair in pairs:
            # The same two accesses are reported only at their lowest address.
            if (key := (number, *phase, frozenset((pair[:2], pair[2:])))) not in seen:
                seen.add(key)
                kept.append(_entry(races[0], pair))
    return kept
