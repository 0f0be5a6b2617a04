"""Small random kernels, and a model that finds their faults by listing every access."""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np

from support.kernels import Buffer, run_kernel

LOCAL, GLOBAL = 1, 2


@dataclass(frozen=True)
class Array:
    name: str
    type: str
    count: int
    fence: int
    """The flag of a barrier that orders it; 0 if it is private."""
    starts_set: bool


ARRAYS = [
    Array("data", "int", 160, GLOBAL, True),
    Array("fresh", "int", 96, GLOBAL, False),
    Array("bytes", "uchar", 100, GLOBAL, True),
    Array("tile", "int", 24, LOCAL, False),
    Array("marks", "uchar", 16, LOCAL, False),
    Array("own", "int", 4, 0, False),
]
IDS = ["x", "y", "lx", "ly", "l", "g", "group", "k"]


@dataclass(frozen=True)
class Statement:
    action: str
    array: Array | None = None
    index: str = ""
    """For a barrier, its flags. Expressions mean the same in C and in Python."""
    guard: str = "1"
    repeats: int = 1

    def text(self, number):
        place = self.array and f"{self.array.name}[{self.index}]"
        body = {
            "write": f"{place} = g + 1 + {number % 3 * 64};",
            "read": f"sum += {place};",
            "atomic": f"atomic_inc(&{place});",
            "barrier": f"barrier({self.index});",
        }[self.action]
        return f"for (int k = 0; k < {self.repeats}; k++) if ({self.guard}) {body}"


@dataclass
class Kernel:
    groups: tuple[int, int]
    local: tuple[int, int]
    statements: list[Statement] = field(default_factory=list)

    PRELUDE = (
        "kernel void random(global int *data, global int *fresh, global uchar *bytes,",
        "                   global int *sums, int width) {",
        "local int tile[24]; local uchar marks[16]; int own[4]; int sum = 0;",
        "int x = get_global_id(0), y = get_global_id(1), g = y * width + x;",
        "int lx = get_local_id(0), ly = get_local_id(1), l = ly * get_local_size(0) + lx;",
        "int group = get_group_id(1) * get_num_groups(0) + get_group_id(0);",
    )

    @property
    def size(self):
        return tuple(count * size for count, size in zip(self.groups, self.local, strict=True))

    def source(self):
        lines = [each.text(number) for number, each in enumerate(self.statements)]
        return "\n".join([*self.PRELUDE, *lines, "sums[g] = sum;", "}"])

    def line_of(self, number):
        return len(self.PRELUDE) + number + 1

    def run(self, **settings):
        buffers = [np.arange(160, dtype="i4"), Buffer(96), np.arange(100, dtype="u1")]
        sums = Buffer(self.size[0] * self.size[1])
        return run_kernel(
            self.source(), self.size, self.local, *buffers, sums, self.size[0], **settings
        )

    def items(self):
        (width, height), (across, down) = self.size, self.local
        for y, x in itertools.product(range(height), range(width)):
            lx, ly, group = x % across, y % down, y // down * self.groups[0] + x // across
            yield dict(
                zip(IDS, (x, y, lx, ly, ly * across + lx, y * width + x, group), strict=False)
            )


class Model:
    """Runs the statements in step. `faults` maps each kind to the statements at fault."""

    def __init__(self, kernel):
        self.faults = {}
        self.items = list(kernel.items())
        self.sums = [0] * len(self.items)
        self.memory, self.history = {}, {}
        self.epochs = {(item["group"], fence): 0 for item in self.items for fence in range(3)}
        for number, statement in enumerate(kernel.statements):
            for k in range(statement.repeats):
                active = [item for item in self.items if eval(statement.guard, {**item, "k": k})]
                if statement.action == "barrier":
                    self.barrier(number, int(statement.index), active)
                for item in active if statement.array else ():
                    self.access(number, statement, item, eval(statement.index, {**item, "k": k}))

    def fault(self, kind, *numbers):
        self.faults.setdefault(kind, set()).update(numbers)

    def barrier(self, number, flags, active):
        for group in {item["group"] for item in active}:
            if any(item["group"] == group and item not in active for item in self.items):
                self.fault("barrier-divergence", number)
            for fence in (LOCAL, GLOBAL):
                self.epochs[group, fence] += bool(flags & fence)

    def access(self, number, statement, item, index):
        array, action, g, group = statement.array, statement.action, item["g"], item["group"]
        if not 0 <= index < array.count:
            self.fault(f"out-of-bounds-{'read' if action == 'read' else 'write'}", number)
            return
        place = array.name, index, {GLOBAL: 0, LOCAL: group, 0: g}[array.fence]
        epoch = self.epochs[group, array.fence]
        for other, before, its_g, its_group, its_epoch in self.history.setdefault(place, []):
            ordered = its_g == g or (its_group == group and its_epoch < epoch)
            if not ordered and (action == "write" or action != before):
                self.fault("data-race", number, other)
        self.history[place].append((number, action, g, group, epoch))

        value = self.memory.get(place, index if array.starts_set else None)
        if action == "write":
            self.memory[place] = g + 1 + number % 3 * 64
        elif action == "atomic" and value is not None:
            self.memory[place] = value + 1
        elif value is None and (action == "read" or array.fence == GLOBAL):
            self.fault("uninitialized", number)
        elif action == "read":
            self.sums[g] += value


def _index(rng):
    terms = [
        f"{rng.choice([1, 1, 1, 2, 3, 4, 8, -1])} * {name}"
        for name in rng.sample(IDS, rng.randint(1, 2))
    ]
    whole, row, column = map(rng.choice, (["x", "lx"], [1, 3, 4], [1, 1, 4, 9]))
    plain = " + ".join([*terms, str(rng.choice([0, 0, 0, 1, 2, 8, 15, 48]))])
    return rng.choice(
        [
            plain,
            plain,
            "g",
            "l",
            "k",
            f"({plain}) ^ 1",
            f"({plain}) & {rng.choice([3, 7, 15])}",
            f"({whole} >> 2) * {row} + ({whole} & 3) * {column}",
        ]
    )


def _statement(rng):
    guard = rng.choice(
        [
            "1",
            "1",
            "1",
            f"{rng.choice(IDS)} {rng.choice(['<', '==', '>', '!='])} {rng.randint(0, 4)}",
        ]
    )
    repeats = rng.choice([1, 1, 2, 4])
    action = rng.choice(["write", "write", "read", "read", "atomic", "barrier"])
    if action == "barrier":
        return Statement(action, None, str(rng.randint(1, 3)), guard, repeats)
    allowed = [a for a in ARRAYS if action != "atomic" or (a.type == "int" and a.fence)]
    return Statement(action, rng.choice(allowed), _index(rng), guard, repeats)


def generate(seed, bug=None):
    """A correct kernel of ten statements; with `bug`, one more that is a fault of that kind."""
    rng = random.Random(seed)
    kernel = Kernel(
        rng.choice([(1, 1), (3, 1), (2, 2)]), rng.choice([(8, 1), (4, 2), (3, 3), (12, 1)])
    )
    for wanted in [set()] * 10 + [{bug}] * bool(bug):
        while True:
            statements = list(kernel.statements)
            statements.insert(rng.randint(0, len(statements)), _statement(rng))
            attempt = Kernel(kernel.groups, kernel.local, statements)
            if set(Model(attempt).faults) == wanted:
                kernel = attempt
                break
    return kernel
