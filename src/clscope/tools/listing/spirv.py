"""Reads the SPIR-V that LLVM writes, and corrects known faults in it."""

import shutil
import struct
import subprocess
from collections.abc import Iterator

from clscope.compiler.frontend.spirv.words import HEADER_BYTES, operations

PRINTF_EXTENSION = "SPV_EXT_relaxed_printf_string_address_space"

_BOUND_OFFSET = 12
_OP_EXTENSION, _OP_EXT_INST, _OP_TYPE_INT, _OP_TYPE_POINTER = 10, 12, 21, 32
_OP_CONSTANT_NULL, _OP_DECORATE, _OP_BITCAST = 46, 71, 124
_LINKAGE_ATTRIBUTES, _IMPORT, _UNIFORM_CONSTANT, _PRINTF = 41, 1, 0, 184


def repaired(module: bytes) -> bytes:
    """The module with three faults of LLVM 22's SPIR-V back end corrected.

    It gives a null event an operand too many. It gives printf an array where the specification
    wants a `char *`. And it takes the argument of a `%s` for a format outside constant memory, and
    so declares an extension that is not needed.
    """
    (bound,) = struct.unpack_from("<I", module, _BOUND_OFFSET)
    text_type = bound
    bound += 1
    pieces = []
    for opcode, operands, _ in operations(module):
        if opcode == _OP_EXTENSION and operands.startswith(PRINTF_EXTENSION.encode()):
            continue
        if opcode == _OP_CONSTANT_NULL:
            operands = operands[:8]
        elif opcode == _OP_EXT_INST and operands[12:16] == _words(_PRINTF):
            pieces.append(_encoded(_OP_BITCAST, _words(text_type, bound) + operands[16:20]))
            operands = operands[:16] + _words(bound) + operands[20:]
            bound += 1
        pieces.append(_encoded(opcode, operands))
        if opcode == _OP_TYPE_INT and operands[4:8] == _words(8):
            pointer = _words(text_type, _UNIFORM_CONSTANT) + operands[:4]
            pieces.append(_encoded(_OP_TYPE_POINTER, pointer))
    header = module[:_BOUND_OFFSET] + _words(bound) + module[_BOUND_OFFSET + 4 : HEADER_BYTES]
    return b"".join([header, *pieces])


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def _encoded(opcode: int, operands: bytes) -> bytes:
    return struct.pack("<HH", opcode, 1 + len(operands) // 4) + operands


def imports(module: bytes) -> Iterator[str]:
    """The functions that the module leaves to be linked.

    The `__spirv_` variables are left out, since every consumer provides them.
    """
    for opcode, operands, _ in operations(module):
        kinds = (
            struct.unpack("<II", operands[4:8] + operands[-4:]) if opcode == _OP_DECORATE else ()
        )
        if kinds == (_LINKAGE_ATTRIBUTES, _IMPORT) and not operands.startswith(b"__spirv_", 8):
            yield operands[8:].partition(b"\0")[0].decode(errors="replace")


def validation_errors(module: bytes) -> list[str]:
    """The first error that spirv-val finds in the module, if that tool is installed."""
    if not (validator := shutil.which("spirv-val")):
        return []
    done = subprocess.run([validator, "-"], input=module, capture_output=True)
    reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    return [f"LLVM's SPIR-V for this file fails spirv-val: {reason}"] if done.returncode else []
