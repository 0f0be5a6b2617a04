"""x86 through iced, since capstone 5 lacks parts of AVX-512 that kernels are compiled to."""

from collections.abc import Iterator

import iced_x86 as iced

from clscope.binary.disassembly.instruction import MachineInstruction, as_data

_CALLS = (iced.FlowControl.CALL, iced.FlowControl.INDIRECT_CALL)


class X86Decoder:
    """Writes AT&T syntax, as gdb and objdump do."""

    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._formatter = formatter = iced.Formatter(iced.FormatterSyntax.GAS)
        formatter.uppercase_hex = False
        formatter.branch_leading_zeros = False
        formatter.rip_relative_addresses = True
        formatter.small_hex_numbers_in_decimal = False

    def __call__(self, code: bytes, address: int) -> Iterator[MachineInstruction]:
        for each in iced.Decoder(self._bits, code, ip=address):
            data = code[each.ip - address : each.ip - address + each.len]
            if each.is_invalid:
                yield as_data(each.ip, data)
                continue
            target = None
            if each.is_ip_rel_memory_operand:
                target = each.ip_rel_memory_address
            elif each.op0_kind in (iced.OpKind.NEAR_BRANCH32, iced.OpKind.NEAR_BRANCH64):
                target = each.near_branch_target
            text = self._formatter.format(each)
            yield MachineInstruction(each.ip, data, text, target, each.flow_control in _CALLS)
