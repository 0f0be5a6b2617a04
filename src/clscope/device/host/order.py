"""Which commands are ordered, by vector clocks. Only what OpenCL promises counts, never timing.

Commands are put on *chains*, in each of which one follows another. A clock gives, for each chain,
how many of its commands come before. A command takes any chain whose last command is before it, so
there are only as many chains as there are commands with no order among them.

What the host has waited for is a clock too. It is shared by all threads, since the locks and
joins between them cannot be seen.
"""

from itertools import zip_longest

Clock = tuple[int, ...]

MOST_CHAINS = 256
"""With more commands than this in no order, the oldest count as finished."""


def joined(first: Clock, second: Clock) -> Clock:
    if first is second or not second:
        return first
    return tuple(a if a > b else b for a, b in zip_longest(first, second, fillvalue=0))


class Point:
    """What a command can come after: another command, a user event, or a batch of commands."""

    __slots__ = ("clock",)

    def __init__(self) -> None:
        self.clock: Clock = ()


class Step(Point):
    """A command's place in the order. It gets its clock when it starts, after all that it waits
    for have theirs."""

    __slots__ = ("after", "batch", "chain", "tick")

    def __init__(self, known: Clock, after: list[Point], batch: Point | None) -> None:
        self.clock = known
        self.after = after
        self.batch = batch
        self.chain = self.tick = 0

    def is_within(self, clock: Clock) -> bool:
        return self.chain < len(clock) and 0 < self.tick <= clock[self.chain]


class QueueOrder:
    """What a queue's next command comes after."""

    __slots__ = ("barrier", "batch", "chain", "clock", "in_order", "unstarted")

    def __init__(self) -> None:
        self.barrier: Point = Point()
        """The last command that all later ones wait for."""
        self.batch: Point | None = None
        """In an out-of-order queue: all the commands so far."""
        self.chain = 0
        self.clock: Clock = ()
        """That of all its commands that have started."""
        self.in_order = True
        self.unstarted = 0

    def add(self, step: Step, *, is_barrier: bool, awaits_all: bool) -> None:
        self.unstarted += 1
        step.after.append(self.barrier)
        if not self.in_order:
            if awaits_all and self.batch:
                step.after.append(self.batch)
                self.batch = None
            step.batch = self.batch = self.batch or Point()
        if self.in_order or is_barrier:
            self.barrier = step

    def is_within(self, clock: Clock) -> bool:
        return not self.unstarted and joined(clock, self.clock) == clock


class Order:
    def __init__(self) -> None:
        self.known: Clock = ()
        """The commands that the host knows to be complete."""
        self.lengths: list[int] = []
        """Of each chain."""
        self.has_overflowed = False
        self._next_taken = 0

    def learn(self, clock: Clock) -> None:
        self.known = joined(self.known, clock)

    def start(self, step: Step, queue: QueueOrder) -> None:
        clock = step.clock
        for point in step.after:
            clock = joined(clock, point.clock)
        step.after = []
        lengths, chain = self.lengths, queue.chain
        if not (chain < len(clock) and clock[chain] == lengths[chain]):
            chain = queue.chain = self._free_chain(clock)
            clock += (0,) * (chain + 1 - len(clock))
        step.chain, step.tick = chain, lengths[chain] + 1
        lengths[chain] = step.tick
        step.clock = (*clock[:chain], step.tick, *clock[chain + 1 :])
        queue.unstarted -= 1
        queue.clock = joined(queue.clock, step.clock) if step.batch else step.clock
        if step.batch:
            step.batch.clock = joined(step.batch.clock, step.clock)
            step.batch = None

    def _free_chain(self, clock: Clock) -> int:
        for chain, tick in enumerate(clock):
            if tick == self.lengths[chain]:
                return chain
        if len(self.lengths) < MOST_CHAINS:
            self.lengths.append(0)
            return len(self.lengths) - 1
        self.has_overflowed = True
        self._next_taken = (self._next_taken + 1) % MOST_CHAINS
        return self._next_taken
