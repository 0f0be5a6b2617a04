"""Carrying lines over from code that was generated again."""

from clscope.binary.disassembly.instruction import Instruction
from clscope.runtimes.pocl import matching


def listing(values):
    return [Instruction(at, bytes([value]), f"op{value}") for at, value in enumerate(values)]


def test_only_long_runs_of_equal_instructions_are_paired():
    ran = listing([*range(10), 90, 50, 51, 91, *range(20, 30)])
    again = listing([*range(10), 50, 51, *range(20, 30)])
    pairs = [(one.address, other.address) for one, other in matching(ran, again)]
    assert pairs == [(at, at) for at in range(10)] + [(at, at - 2) for at in range(14, 24)]
