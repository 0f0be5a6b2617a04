"""Finds a kernel's tests of its own position, such as `if (i < n)`, which most groups pass whole.

A launch is rounded up to whole work-groups, so nearly every kernel starts with such an *edge test*.
It keeps LLVM from vectorising well: what follows needs masks, and a loop behind it cannot be
interchanged. So each group first sees whether it is *interior*: whether all its work-items give the
usual answers. If so, it runs a copy of the code in which those are constants.

A wrong guess of the usual answer only leaves that copy unused.
"""

from clscope.compiler.analysis.counting import builtin_name
from clscope.compiler.ir.control_flow import ControlFlow, reachable
from clscope.compiler.ir.model import Argument, Block, Instruction, Integer, Value
from clscope.compiler.ir.operations import Id, is_pure, memory_accesses
from clscope.compiler.ir.types import IntegerType

_MOST_TESTS = 16
_MOST_LEVELS = 8
"""Of operations between an id and its test."""
_WIDEST_BORDER = 32
"""A position is usually above a constant up to this, and below a larger one."""
_KEEPING_ORDER = ("add", "mul", "sext", "zext", "trunc", "mad24", "mul24")
_KEEPING_ORDER_OF_FIRST = ("sub", "shl", "ashr", "lshr", "sdiv", "udiv")


EdgeTests = dict[Instruction, bool]
"""Comparisons, each with its usual answer."""


def find_edge_tests(flow: ControlFlow) -> EdgeTests:
    """The comparisons of a position in the launch with a bound that arguments and sizes give."""
    found: EdgeTests = {}
    for comparison, home in flow.block_of.items():
        if comparison.op != "icmp" or len(found) == _MOST_TESTS:
            continue
        left, right = (_ids_in(operand, _MOST_LEVELS) for operand in comparison.operands)
        if left is None or right is None or _vary(left) == _vary(right):
            continue
        position = left if _vary(left) else right
        if any(each.field in ("global_id", "group_id") for each in position):
            found[comparison] = _usual(comparison, _vary(left), home)
    return found


def is_arithmetic(instruction: Instruction) -> bool:
    """Whether it computes an integer, and may be run early and for any operands."""
    is_known = instruction.op != "call" or bool(builtin_name(instruction))
    return isinstance(instruction.type, IntegerType) and is_pure(instruction) and is_known


def keeps_order(operation: Instruction, varying: list[int]) -> bool:
    """Whether it is monotonic, as long as it does not wrap, if these of its operands vary."""
    name = builtin_name(operation) or operation.op
    if len(varying) != 1:
        return not varying
    return name in _KEEPING_ORDER or (name in _KEEPING_ORDER_OF_FIRST and varying == [0])


def _vary(ids: set[Id]) -> bool:
    return any(each.varies_in_group for each in ids)


def _ids_in(value: Value, levels: int) -> set[Id] | None:
    """None unless the value is made of ids, arguments and constants, and is monotonic in the one
    id that varies. A remainder or a mask, for one, would not keep its answer through a group."""
    if not isinstance(value, Instruction):
        is_given = isinstance(value, Argument | Integer) and isinstance(value.type, IntegerType)
        return set() if is_given else None
    if value.op == "id":
        return {value.detail_as(Id)}
    if not levels or not is_arithmetic(value):
        return None
    parts = [ids for each in value.operands if (ids := _ids_in(each, levels - 1)) is not None]
    varying = [position for position, ids in enumerate(parts) if _vary(ids)]
    is_monotonic = len(parts) == len(value.operands) and keeps_order(value, varying)
    return set().union(*parts) if is_monotonic else None


def _usual(comparison: Instruction, is_on_left: bool, home: Block) -> bool:
    """A guess of what most work-items get. `is_on_left` says which operand is the position."""
    relation, bound = comparison.predicate[-2:], comparison.operands[is_on_left]
    if relation in ("eq", "ne"):
        return relation == "ne"
    holds_below = (relation[0] == "l") == is_on_left
    if isinstance(bound, Integer):
        return holds_below == (bound.value > _WIDEST_BORDER)
    if home.last.op == "br" and home.last.operands == [comparison]:
        if_true, if_false = map(_leads_to_work, home.successors)
        if if_true != if_false:
            return if_true
    return holds_below


def _leads_to_work(start: Block) -> bool:
    blocks = reachable([start], lambda block: block.successors)
    return any(memory_accesses(i) or i.op == "call" for b in blocks for i in b.instructions)
