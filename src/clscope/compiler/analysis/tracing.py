"""Makes one run of the analyses serve every launch that would take the same path through them.

The numbers of a launch that keep changing go in as `Traced` integers. These compute as usual, and
note each operation on a `Trace`, with the outcome of each comparison. The analyses have no other
way to look at a number, so for any numbers that give the same outcomes they prove the same. This is
concolic execution. `compiler.predicates` turns the trace into a test that takes microseconds.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, cast

from clscope.compiler.predicates import OPERATIONS, Operand, Step


class Trace:
    def __init__(self) -> None:
        self._steps: dict[Step, int] = {}
        """Each step with its position. One that comes again is not noted again."""

    def input(self, position: int, value: int) -> int:
        """The number at this position among the predicate's inputs. It passes for an `int`."""
        return cast(int, Traced(self, self.note("input", position, 0), value))

    def note(self, operation: str, left: Operand, right: Operand) -> str:
        return f"v{self._steps.setdefault((operation, left, right), len(self._steps))}"

    @property
    def steps(self) -> list[Step]:
        return list(self._steps)


def operand(number: Any) -> Operand:
    """How a predicate can compute this result of the analyses."""
    return number.name if isinstance(number, Traced) else int(number)


def _apply(operation: str, left: Any, right: Any) -> Any:
    """`left` and `right` are `int`s, or one at least is `Traced`."""
    if type(left) is not Traced and type(right) is not Traced:
        return OPERATIONS[operation](left, right)
    trace = (left if type(left) is Traced else right).trace
    a, first = (left.value, left.name) if type(left) is Traced else (left, int(left))
    b, second = (right.value, right.name) if type(right) is Traced else (right, int(right))
    return Traced(trace, trace.note(operation, first, second), OPERATIONS[operation](a, b))


def _arithmetic(operation: str, identity: int | None = None) -> tuple[Any, Any]:
    """The method for an operator, and that for its reflection."""

    def forward(self: "Traced", other: Any) -> Any:
        if type(other) is int and other == identity:
            return self
        if type(other) is int and other == 0 and operation == "*":
            return 0
        return _apply(operation, self, other)

    def reflected(self: "Traced", other: Any) -> Any:
        return forward(self, other) if operation in "+*&" else _apply(operation, other, self)

    return forward, reflected


def _comparison(holds: str, fails: str, test: Callable[[int, int], bool]) -> Any:
    def compare(self: "Traced", other: Any) -> bool:
        if not isinstance(other, int | Traced):
            return cast(bool, NotImplemented)
        value = other.value if isinstance(other, Traced) else int(other)
        name = other.name if isinstance(other, Traced) else value
        outcome = test(self.value, value)
        if name != self.name:
            self.trace.note(holds if outcome else fails, self.name, name)
        return outcome

    return compare


class Traced:
    """An integer that is no `int`, so that nothing can read its value without leaving a step."""

    __slots__ = ("name", "trace", "value")

    def __init__(self, trace: Trace, name: str, value: int) -> None:
        self.trace, self.name, self.value = trace, name, value

    __add__, __radd__ = _arithmetic("+", 0)
    __sub__, __rsub__ = _arithmetic("-", 0)
    __mul__, __rmul__ = _arithmetic("*", 1)
    __floordiv__, __rfloordiv__ = _arithmetic("//", 1)
    __mod__, __rmod__ = _arithmetic("%")
    __and__, __rand__ = _arithmetic("&")
    __lshift__, __rlshift__ = _arithmetic("<<", 0)
    __eq__ = _comparison("==", "!=", operator.eq)
    __ne__ = _comparison("!=", "==", operator.ne)
    __lt__ = _comparison("<", ">=", operator.lt)
    __le__ = _comparison("<=", ">", operator.le)
    __gt__ = _comparison(">", "<=", operator.gt)
    __ge__ = _comparison(">=", "<", operator.ge)

    def __neg__(self) -> Any:
        return _apply("-", 0, self)

    def __abs__(self) -> Any:
        return _apply("max", self, -self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        """Gives the plain value, and so ties the trace to that."""
        self.trace.note("==", self.name, self.value)
        return self.value

    def __hash__(self) -> int:
        """A table compares only keys whose hashes are equal, so the trace does not say that other
        keys differ. An analysis must therefore stay right if it keeps equal keys apart."""
        return hash(self.value)


def _folding(operation: str, plain: Callable[..., int]) -> Callable[..., int]:
    def fold(*numbers: int) -> int:
        if Traced not in map(type, numbers):
            return plain(*numbers)
        return reduce(partial(_apply, operation), numbers)

    return fold


# Python's own would do, but tie the trace to which of the numbers is least, or to their values.
least = _folding("min", min)
greatest = _folding("max", max)
gcd = _folding("gcd", math.gcd)


def bit_length(number: int) -> int:
    """For a number that is not negative."""
    return cast(int, _apply("bit_length", number, 0))
