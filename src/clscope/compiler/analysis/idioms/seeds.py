"""Finds the plain reads whose value only seeds a compare-exchange loop on the same address.

    old = *p;
    do { guess = old; old = atomic_cmpxchg(p, guess, f(guess)); } while (old != guess);

Such a read races with other work-items' exchanges, but it is only a guess. If the exchange
succeeds, the guess was right, and so is all that was computed from it. So it is enough to follow
the paths on which the exchange fails. On each of them the guess, and all that came of it, must be
dropped unused, and the exchange must be tried again.

This is an abstract interpretation of those paths. It follows values through private memory, since
the idiom is mostly written with unions.
"""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from clscope.compiler.analysis.addresses import Addresses
from clscope.compiler.analysis.pointers import Pointers, constant_offset, is_pointer
from clscope.compiler.ir.control_flow import ControlFlow, live_blocks
from clscope.compiler.ir.folding import folded
from clscope.compiler.ir.model import Block, Instruction, Integer, Value, number
from clscope.compiler.ir.opcodes import DEBUG_RECORDS
from clscope.compiler.ir.operations import DIVISIONS, is_pure, memory_accesses
from clscope.compiler.ir.types import I1

_MOST_STEPS = 20_000
"""The instructions that are interpreted for one read. Past that, it does not count as a seed."""
_NO_EFFECT = frozenset({"uninitialized", "declare", "subscript", *DIVISIONS, *DEBUG_RECORDS})
_WHEN_UNEQUAL = {"eq": 0, "oeq": 0, "ueq": 0, "ne": 1, "one": 1, "une": 1}


class _Tag(Enum):
    """A read may be wider than its exchange. GUESS and FOUND describe a value's leading bytes, as
    many as are exchanged; the rest is read like any other memory."""

    GUESS = auto()
    """The very bits that the read gave."""
    STALE = auto()
    """Anything else that depends on them."""
    FOUND = auto()
    """The bits that the failed exchange returned, which differ from the guess."""


class _Bytes(NamedTuple):
    """A part of a private variable."""

    variable: Value
    start: int
    end: int


_Known = _Tag | Integer
"""An `Integer` is 0 or 1, as the results of comparisons are."""


class _Path(NamedTuple):
    """What holds at one point of one path. A value that is not in `known` is untouched."""

    known: dict[Value | _Bytes, _Known]
    failed: Instruction | None = None
    """The exchange that has failed, until it is tried again."""
    has_moved: bool = False
    """Whether the pointer may have changed since the read."""


class _Escapes(Exception):
    """The read can change a result."""


def _is_tainted(known: _Known | None) -> bool:
    return known in (_Tag.GUESS, _Tag.STALE)


class SeedFinder:
    """Examines the reads of one function."""

    def __init__(self, flow: ControlFlow, pointers: Pointers, addresses: Addresses) -> None:
        self.flow = flow
        self.pointers = pointers
        self.addresses = addresses
        self._exchanged = {
            addresses.number(i.operands[0]): i.type.size
            for i in flow.block_of
            if i.is_compare_exchange
        }
        """The size of the exchanges at each address."""
        self._live: dict[Value, set[Block]] = {}

    def seed_bytes(self, read: Instruction) -> int:
        """How many leading bytes of a `load`, or of a `copy` into a variable, are a seed; or 0."""
        return max((exchange.type.size for exchange in self._seeded_by(read)), default=0)

    @cached_property
    def seeded_exchanges(self) -> set[Instruction]:
        reads = (i for i in self.flow.block_of if i.op in ("load", "copy"))
        return {exchange for read in reads for exchange in self._seeded_by(read)}

    def _seeded_by(self, read: Instruction) -> set[Instruction]:
        pointer, whole, _ = memory_accesses(read)[0]
        size = self._exchanged.get(self.addresses.number(pointer))
        if not size or not isinstance(whole, Integer) or whole.value < size:
            return set()
        try:
            return _Interpreter(self, read, size).run()
        except _Escapes:
            return set()

    def is_live(self, value: Value, block: Block) -> bool:
        """Whether a value, or what a private variable holds, may be used from `block` on."""
        if value not in self._live:
            home, used_in = self._homes_and_uses
            self._live[value] = live_blocks(self.flow, home[value], used_in.get(value, set()))
        return block in self._live[value]

    @cached_property
    def _homes_and_uses(self) -> tuple[dict[Value, Block], dict[Value, set[Block]]]:
        homes: dict[Value, Block] = dict(self.flow.block_of.items())
        uses: dict[Value, set[Block]] = {v: set(self.flow.order) for v in self.pointers.escaped}
        for instruction, block in self.flow.block_of.items():
            if instruction.op == "declare":
                homes[instruction.operands[0]] = block
            for position, operand in enumerate(instruction.operands):
                user = instruction.targets[position] if instruction.op == "phi" else block
                roots = self.pointers.targets(operand) if is_pointer(operand) else ()
                for value in (operand, *roots):
                    uses.setdefault(value, set()).add(user)
        return homes, uses


class _Interpreter:
    """Follows every path from one read, until nothing on it depends on that read any more."""

    def __init__(self, finder: SeedFinder, read: Instruction, size: int) -> None:
        self.finder = finder
        self.flow = finder.flow
        self.read = read
        self.size = size
        pointer = memory_accesses(read)[0].pointer
        self.address = finder.addresses.number(pointer)
        self.sources = finder.addresses.sources(pointer)
        self.met: set[Instruction] = set()
        self.pending: list[tuple[Block, int, _Path]] = []
        self.seen: set[object] = set()

    def run(self) -> set[Instruction]:
        """Returns the exchanges that are given the guess."""
        path, block = _Path({}), self.flow.block_of[self.read]
        if self.read.op == "load":
            path.known[self.read] = _Tag.GUESS
        else:
            self.write(path, self.read, _Tag.GUESS)
        self.pending.append((block, block.instructions.index(self.read) + 1, path))
        steps = 0
        while self.pending:
            block, start, path = self.pending.pop()
            steps += len(block.instructions)
            if steps > _MOST_STEPS:
                return set()
            for instruction in block.instructions[start:-1]:
                path = self.step(path, instruction)
            self.leave(block, path)
        return self.met

    def step(self, path: _Path, instruction: Instruction) -> _Path:
        known, op = path.known, instruction.op
        given = [known.get(operand) for operand in instruction.operands]
        result: _Known | None = None
        if instruction is self.read:  # What is left of the last guess can never be confirmed.
            known.update({key: _Tag.STALE for key in known if known[key] is _Tag.GUESS})
        if instruction.is_compare_exchange:
            path, result = self.exchange(path, instruction, given)
        elif is_pure(instruction) or op in _NO_EFFECT:
            result = _computed(instruction, given, self.size)
        elif op == "store" and not _is_tainted(given[1]):
            self.write(path, instruction, self.value_of(path, instruction.operands[0]))
        elif any(map(_is_tainted, given)):
            raise _Escapes
        elif op == "load":
            result = self.held(path, instruction)
        elif op in ("copy", "fill"):
            self.write(path, instruction, self.held(path, instruction) if op == "copy" else None)
        else:
            self.require_out_of_reach(path, instruction)
        if result:
            known[instruction] = result
        else:
            known.pop(instruction, None)
        return path._replace(has_moved=True) if instruction in self.sources else path

    def exchange(
        self, path: _Path, exchange: Instruction, given: list[_Known | None]
    ) -> tuple[_Path, _Known | None]:
        """Goes on as if an exchange that is given the guess had failed."""
        pointer, order, expected, desired = given
        is_same_place = (
            self.finder.addresses.number(exchange.operands[0]) == self.address
            and exchange.type.size == self.size
            and not path.has_moved
        )
        if _is_tainted(pointer) or _is_tainted(order):
            raise _Escapes
        if is_same_place and expected is _Tag.GUESS:
            self.met.add(exchange)
            return path._replace(failed=exchange), _Tag.FOUND
        if _is_tainted(expected) or _is_tainted(desired):
            raise _Escapes
        is_retry = is_same_place and (exchange is path.failed or expected is _Tag.FOUND)
        return path._replace(failed=None) if is_retry else path, None

    def value_of(self, path: _Path, value: Value) -> _Known | None:
        return _flag(value) or path.known.get(value)

    # Private memory

    def parts(self, access: Instruction, position: int) -> tuple[list[_Bytes], bool]:
        """The private bytes that an access may touch, and whether it touches exactly those."""
        pointer, size, _ = memory_accesses(access)[position]
        base, start = constant_offset(pointer)
        if isinstance(base, Instruction) and base.op == "alloca" and isinstance(size, Integer):
            return [_Bytes(base, start, start + size.value)], True
        roots = self.finder.pointers.targets(pointer)
        variables = (root for root in roots if isinstance(root, Instruction))
        return [_Bytes(root, 0, root.element_type.size) for root in variables], False

    def held(self, path: _Path, access: Instruction) -> _Known | None:
        """What the instruction reads."""
        parts, is_exact = self.parts(access, 0)
        if is_exact and parts[0] in path.known:
            return path.known[parts[0]]
        overlapping = (path.known[old] for part in parts for old in _overlapping(path, part))
        return _Tag.STALE if any(map(_is_tainted, overlapping)) else None

    def write(self, path: _Path, access: Instruction, value: _Known | None) -> None:
        parts, is_exact = self.parts(access, -1)
        if _is_tainted(value) and not self.is_own(memory_accesses(access)[-1].pointer):
            raise _Escapes
        for part in parts:
            for old in _overlapping(path, part):
                is_covered = is_exact and part.start <= old.start and old.end <= part.end
                if _is_tainted(path.known.pop(old)) and not is_covered:
                    path.known[old] = _Tag.STALE
            if _is_tainted(value) and not is_exact:
                path.known[part] = _Tag.STALE
            elif value and is_exact and (_is_tainted(value) or not _overlapping(path, part)):
                path.known[part] = value

    def is_own(self, pointer: Value) -> bool:
        """Whether it leads only to this function's variables. A caller could read its own."""
        return all(root in self.flow.block_of for root in self.finder.pointers.targets(pointer))

    def require_out_of_reach(self, path: _Path, instruction: Instruction) -> None:
        """For an instruction, such as a call, that may read or change any variable it can find."""
        pointers = self.finder.pointers
        given = map(pointers.targets, filter(is_pointer, instruction.operands))
        reached = pointers.escaped.union(*given)
        for key in [k for k in path.known if isinstance(k, _Bytes) and k.variable in reached]:
            if _is_tainted(path.known.pop(key)):
                raise _Escapes

    # Control flow

    def leave(self, block: Block, path: _Path) -> None:
        branch = block.last
        condition = self.value_of(path, branch.operands[0]) if branch.operands else None
        if branch.op == "ret":
            if path.failed or _is_tainted(condition):
                raise _Escapes
        elif _is_tainted(condition):
            self.skip_to_join(block, path)
        else:
            targets = branch.targets
            if branch.op == "br" and isinstance(condition, Integer):
                targets = [targets[0 if condition.value else 1]]
            for target in targets:
                incoming = ((phi, phi.operands[phi.targets.index(block)]) for phi in target.phis())
                self.enter(target, path, {phi: self.value_of(path, v) for phi, v in incoming})

    def skip_to_join(self, block: Block, path: _Path) -> None:
        """The guess may decide a branch whose arms only compute, as in `old > x ? old : x`."""
        join = self.flow.post_dominator_of(block)
        if not join:
            raise _Escapes
        for inner in self.flow.control_dependent_on(block):
            for each in inner.instructions:
                accesses = memory_accesses(each)
                computes = is_pure(each) or each.op in (*_NO_EFFECT, "phi", "br", "switch")
                if not (computes or (accesses and all(self.is_own(a.pointer) for a in accesses))):
                    raise _Escapes
                if accesses and each.op != "load":
                    for part in self.parts(each, -1)[0]:
                        path.known.update(dict.fromkeys(_overlapping(path, part), _Tag.STALE))
                        path.known[part] = _Tag.STALE
                path.known[each] = _Tag.STALE
        self.enter(join, path, dict.fromkeys(join.phis(), _Tag.STALE))

    def enter(self, block: Block, path: _Path, phis: dict[Instruction, _Known | None]) -> None:
        known = {
            key: value
            for key, value in path.known.items()
            if self.finder.is_live(key.variable if isinstance(key, _Bytes) else key, block)
        }
        known.update({phi: value for phi, value in phis.items() if value})
        path = _Path(known, path.failed, path.has_moved or not self.sources.isdisjoint(phis))
        state = block, frozenset(known.items()), path.failed, path.has_moved
        if (path.failed or any(map(_is_tainted, known.values()))) and state not in self.seen:
            self.seen.add(state)
            self.pending.append((block, len(phis), path))


def _overlapping(path: _Path, part: _Bytes) -> list[_Bytes]:
    return [
        old
        for old in path.known
        if isinstance(old, _Bytes)
        and old.variable is part.variable
        and old.start < part.end
        and part.start < old.end
    ]


def _flag(value: Value | None) -> Integer | None:
    return value if isinstance(value, Integer) and value.value in (0, 1) else None


def _computed(instruction: Instruction, given: list[_Known | None], size: int) -> _Known | None:
    """What is known of the result of an instruction that has no other effect.

    `size` is that of the exchange.
    """
    op, operands = instruction.op, instruction.operands
    if op in ("extractelement", "insertelement") and _Tag.STALE not in given:
        lane = operands[-1]
        if isinstance(lane, Integer) and operands[0].type.scalar.size == size:
            if op == "extractelement":
                return given[0] if lane.value == 0 else None
            if lane.value == 0:
                return given[1] if isinstance(given[1], _Tag) else None
            return _Tag.STALE if _is_tainted(given[1]) else given[0]
    if op in ("bitcast", "freeze") and isinstance(given[0], _Tag):
        return given[0]
    if op == "select" and isinstance(given[0], Integer):
        chosen = 1 if given[0].value else 2
        return _flag(instruction.operands[chosen]) or given[chosen]
    if op in ("icmp", "fcmp") and instruction.type is I1 and set(given) == {_Tag.GUESS, _Tag.FOUND}:
        answer = _WHEN_UNEQUAL.get(instruction.predicate)
        is_whole = operands[0].type.size == size
        return _Tag.STALE if answer is None or not is_whole else _flag(number(I1, answer))
    if any(map(_is_tainted, given)):
        return _Tag.STALE
    if not any(isinstance(each, Integer) for each in given):
        return None
    constant = instruction.copy()
    pairs = zip(given, instruction.operands, strict=True)
    constant.operands = [new if isinstance(new, Integer) else old for new, old in pairs]
    return _flag(folded(constant))
