"""The opcodes: LLVM's own, and those that clscope adds. `operations` describes the added ones."""

from typing import Literal, get_args

Cast = Literal[
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast",
]  # fmt: skip
Binary = Literal[
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem",
]  # fmt: skip
Terminator = Literal["br", "switch", "ret", "unreachable"]
DebugRecord = Literal["#dbg_declare", "#dbg_value", "#dbg_label"]
LlvmOp = Literal[
    Cast, Binary, Terminator, DebugRecord,
    "icmp", "fcmp", "fneg", "freeze", "select", "phi", "call",
    "shufflevector", "extractelement", "insertelement", "extractvalue", "insertvalue",
    "alloca", "getelementptr", "load", "store", "atomicrmw", "cmpxchg", "fence",
]  # fmt: skip

SourceOp = Literal[
    "subscript", "derive", "declare", "uninitialized", "spill", "reload", "space_of",
    "image_field", "image_fault", "image_use", "site", "annotation",
]  # fmt: skip
"""These tell the checks what the source meant. None is left once the checks are in."""

NeutralOp = Literal[
    "id", "atomic", "copy", "fill", "mem_fence", "printf", "trap", "assembly",
    "barrier", "collective", "async_copy", "wait_events",
    "object", "object_field", "private_object", "link_objects", "unlink_objects",
    "watch", "stamp", "tag", "claim", "item", "local_time", "suspect", "runtime", "stop_requested",
]  # fmt: skip
"""These mean the same on every device. Each target lowers them in its own way."""

Op = Literal[LlvmOp, SourceOp, NeutralOp]

CASTS: frozenset[Op] = frozenset(get_args(Cast))
BINARY: frozenset[Op] = frozenset(get_args(Binary))
TERMINATORS: frozenset[Op] = frozenset(get_args(Terminator))
DEBUG_RECORDS: frozenset[Op] = frozenset(get_args(DebugRecord))
LLVM_OPS: frozenset[Op] = frozenset(get_args(LlvmOp))
NEUTRAL_OPS: frozenset[Op] = frozenset(get_args(NeutralOp))
ALL_OPS: frozenset[Op] = frozenset(get_args(Op))

LLVM_OPS_BY_NAME: dict[str, Op] = {op: op for op in LLVM_OPS}
"""Narrows a word that was read or computed to an opcode."""
