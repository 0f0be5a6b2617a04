"""Carrying lines over from code that was generated again."""

from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.vendors.pocl import matching


def listing(values):
    return [MachineInstruction(at, bytes([value]), f"op{value}") for at, value in enumerate(values)]


def test_only_long_runs_of_equal_instructions_are_paired():
    ran = listing([*range(10), 90, 50, 51, 91, *range(20, 30)])
    again = listing([*range(10), 50, 51, *range(20, 30)])
    pairs = [(one.address, other.address) for one, other in matching(ran, again)]
    assert pairs == [(at, at) for at in range(10)] + [(at, at - 2) for at in range(14, 24)]


def test_other_registers_and_stack_slots_do_not_part_instructions():
    def code(register, slot, extra=()):
        texts = [f"add ${n},%{register}" for n in range(8)]
        texts += [f"mov %{register},{slot}(%rsp)", f"vmovss (%{register},%rax,4),%xmm0", *extra]
        return [MachineInstruction(at, text.encode(), text) for at, text in enumerate(texts)]

    ran, again = (
        code("r12", "0x8", ["vmovaps %xmm0,%xmm1"]),
        code("r13", "0x10", ["vmovaps %ymm0,%ymm1"]),
    )
    assert list(matching(ran, again)) == list(zip(ran, again, strict=True))[:10]
