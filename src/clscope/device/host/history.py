"""The commands that a later one may still race with. Its size has a bound."""

from collections import deque
from collections.abc import Iterator

from clscope.device.host.order import Clock
from clscope.device.host.records import Record
from clscope.executor.memory import Storage

KEPT_IN_A_CHAIN = 256
"""Of a chain's older commands, only the last to read and the last to write each storage stay."""


class _Chain:
    __slots__ = ("older", "recent")

    def __init__(self) -> None:
        self.recent: deque[Record] = deque()
        self.older: dict[tuple[Storage, bool], Record] = {}


class History:
    def __init__(self) -> None:
        self._chains: dict[int, _Chain] = {}

    def __len__(self) -> int:
        return sum(len(chain.recent) + len(chain.older) for chain in self._chains.values())

    def add(self, record: Record) -> None:
        chain = self._chains.get(record.chain)
        if chain is None:
            chain = self._chains[record.chain] = _Chain()
        chain.recent.append(record)
        if len(chain.recent) > KEPT_IN_A_CHAIN:
            oldest = chain.recent.popleft()
            for use in oldest.command.uses:
                if use.storage:
                    chain.older[use.storage, use.writes] = oldest

    def unordered_with(self, record: Record) -> Iterator[Record]:
        """The commands that do not come before this one, and that share a storage with it."""
        clock = record.clock
        for number, chain in self._chains.items():
            if number == record.chain or chain.recent[-1].is_within(clock):
                continue
            storages = record.all_storages()
            for other in reversed(chain.recent):
                if other.is_within(clock):
                    break
                if not storages.isdisjoint(other.all_storages()):
                    yield other
            else:
                keys = ((each, writes) for each in storages if each for writes in (True, False))
                older = dict.fromkeys(chain.older[key] for key in keys if key in chain.older)
                yield from (other for other in older if not other.is_within(clock))

    def forget_within(self, clock: Clock) -> None:
        """Call it with a clock that is before every command which has yet to start."""
        for number, chain in list(self._chains.items()):
            if chain.recent[-1].is_within(clock):
                del self._chains[number]
            while chain.recent and chain.recent[0].is_within(clock):
                chain.recent.popleft()
                chain.older.clear()

    def forget_storage(self, storage: Storage) -> None:
        for chain in self._chains.values():
            chain.older.pop((storage, True), None)
            chain.older.pop((storage, False), None)
