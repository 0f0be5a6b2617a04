"""Runs the statements of a kernel, and says what a launch must give."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fuzz.language import syntax as s
from fuzz.launch import Bytes, Fault, Launch, Local, View
from fuzz.model import Mask, Unpredictable, Values, arithmetic
from fuzz.model.evaluator import Evaluator
from fuzz.model.memory import layout_of

_MOST_STEPS = 600


@dataclass(frozen=True)
class Expected:
    faults: frozenset[Fault]
    buffers: list[tuple[Bytes, Mask]]
    """The bytes of each buffer afterwards, and which of them have a definite value."""
    extents: dict[str, int]
    """For each pointer parameter, how many bytes it needs."""


def predict(kernel: s.Kernel, lines: Mapping[s.Statement, int], launch: Launch) -> Expected:
    """Raises `Unpredictable` if the launch has no one right outcome."""
    interpreter = _Interpreter(launch, lines)
    with np.errstate(all="ignore"):
        interpreter.run(kernel, launch)
    memory = interpreter.memory
    races = {Fault("data-race", line) for line in memory.racing_lines()}
    return Expected(
        frozenset(interpreter.faults | races),
        [memory.contents(number) for number in range(len(launch.buffers))],
        {name: int(memory.extents[number]) for name, number in interpreter.objects.items()},
    )


class _Interpreter(Evaluator):
    def run(self, kernel: s.Kernel, launch: Launch) -> None:
        self._steps = 0
        self._jumped: dict[str, list[Values]] = {"return": [], "break": [], "continue": []}
        items = np.arange(self.range.items)
        for parameter, argument in zip(kernel.parameters, launch.arguments, strict=True):
            if isinstance(argument, View):
                self.objects[parameter.name] = self.memory.add_view(argument)
            elif isinstance(argument, Local):
                self.objects[parameter.name] = self.memory.add_variable("local", argument.size)
            is_pointer = parameter.name in self.objects
            value = np.array([[self.objects[parameter.name], 0] if is_pointer else [argument]])
            self.assign(parameter, items, value, np.zeros(len(items), bool))
        for statement in self.lines:
            if isinstance(statement, s.Declare):
                declared = statement.object
                number = self.memory.add_variable(declared.space, declared.type.size)
                self.objects[declared.name] = number
        self.memory.allocate()
        self._block(kernel.body, items)

    def call(self, function: s.Function, items: Values) -> Values:
        *body, result = function.body
        assert isinstance(result, s.Result)
        if self.take_unset(items).any():
            raise Unpredictable("an unset value beside a call")
        self._block(tuple(body), items)
        self.line = self.lines[result]
        return self.evaluate(result.value, items)

    def _block(self, block: s.Block, items: Values) -> Values:
        """Returns the work-items that reach its end."""
        for statement in block:
            if not len(items):
                break
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise Unpredictable("too long a run")
            self.line = self.lines[statement]
            items = self._statement(statement, items)
        return items

    def _statement(self, statement: s.Statement, items: Values) -> Values:
        match statement:
            case s.Let(variable, None):
                anything = self.evaluate(s.literal(variable.type, 0), items)
                self.assign(variable, items, anything, np.ones(len(items), bool))
            case s.Let(variable, s.Expression() as value) | s.Assign(variable, value):
                self.assign(variable, items, self.evaluate(value, items), self.take_unset(items))
            case s.Declare():
                self._declare(statement, items)
            case s.Store(place, value, ""):
                self._store(place, items, self.evaluate(value, items))
            case s.Store(place, value, operator):
                old = self.load(place, items)
                if self.take_unset(items).any():
                    raise Unpredictable("a compound assignment to an unset value")
                self._store(place, items, self.operate(operator, old, value, items))
            case s.Atomic():
                self._atomic(statement, items)
            case s.If(condition, body, otherwise):
                holds = self._decide(condition, items, may_be_unset=not otherwise)
                return _joined(
                    [self._block(body, items[holds]), self._block(otherwise, items[~holds])]
                )
            case s.For():
                return self._loop(statement, items)
            case s.Jump(keyword):
                self._jumped[keyword].append(items)
                return items[:0]
            case s.Barrier(spaces):
                arrivals = np.bincount(items // self.range.group_items)
                if (arrivals % self.range.group_items).any():
                    self.faults.add(Fault("barrier-divergence", self.line))
                self.memory.pass_barrier(items, spaces)
            case _:
                raise NotImplementedError(statement)
        return items

    def _decide(self, condition: s.Expression, items: Values, may_be_unset: bool) -> Mask:
        """An unset condition can go either way on a device. Here it holds, so that the buffers
        get room for the accesses that it guards. That covers both ways only for a lone `if`."""
        holds: Mask = self.evaluate(condition, items)[:, 0] != 0
        unset = self.take_unset(items)
        if unset.any():
            if not may_be_unset:
                raise Unpredictable("an unset value decides a loop, or between two blocks")
            self.faults.add(Fault("uninitialized", self.line))
        return holds | unset

    def _loop(self, loop: s.For, items: Values) -> Values:
        outer, finished = self._jumped, [items[:0]]
        self._jumped = {**outer, "break": finished}
        value = loop.start
        while len(items):
            self._steps += 1
            self.line = self.lines[loop]
            self.assign(loop.counter, items, self.evaluate(value, items), self.take_unset(items))
            holds = self._decide(loop.condition, items, may_be_unset=False)
            finished.append(items[~holds])
            self._jumped["continue"] = []
            items = _joined([self._block(loop.body, items[holds]), *self._jumped["continue"]])
            value = loop.following
            if self._steps > _MOST_STEPS:
                raise Unpredictable("too long a run")
        self._jumped = outer
        return _joined(finished)

    def _declare(self, statement: s.Declare, items: Values) -> None:
        declared = statement.object
        if declared.space == "local":
            return
        layout = layout_of(declared.type)
        contents = np.zeros((len(items), len(layout.offsets)), layout.dtype)
        if statement.values:
            given = np.hstack([self.evaluate(value, items) for value in statement.values])
            contents[:, : given[0].nbytes] = given.view(layout.dtype)
        if self.take_unset(items).any():
            raise Unpredictable("an unset value in an initialiser")
        pointers = self.locate(declared, items).pointers
        unset = np.full(len(items), statement.values is None)
        self.memory.write(self.line, items, pointers, layout, contents, unset)

    def _store(self, place: s.Place, items: Values, values: Values) -> None:
        unset = self.take_unset(items)
        if place.space == "global" and unset.any():
            self.faults.add(Fault("uninitialized", self.line))
            unset[:] = False
        inside, pointers, layout = self.check(place, items, "write")
        if inside.any():
            self.memory.write(
                self.line, items[inside], pointers, layout, values[inside], unset[inside]
            )

    def _atomic(self, atomic: s.Atomic, items: Values) -> None:
        values = self.evaluate(atomic.value, items)
        if self.take_unset(items).any():
            raise Unpredictable("an unset operand of an atomic operation")
        inside, pointers, layout = self.check(atomic.place, items, "write")
        if inside.any():
            operation = arithmetic.ATOMICS[atomic.operation]
            self.memory.combine(
                self.line, items[inside], pointers, layout, values[inside], operation
            )


def _joined(parts: list[Values]) -> Values:
    return np.sort(np.concatenate(parts))
