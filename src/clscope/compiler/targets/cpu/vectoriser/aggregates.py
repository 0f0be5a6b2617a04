"""Turns copies and fills into loads and stores, and private structs into their fields."""

from collections import defaultdict
from itertools import pairwise

from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Instruction, Integer, Value, number
from clscope.compiler.passes.split_structs import Fields, fields_of
from clscope.compiler.targets.cpu.vectoriser.body import Body, NotVectorisable

_MOST_PIECES = 128
_WORD = 4


def root_of(pointer: Value) -> Value:
    while isinstance(pointer, Instruction) and pointer.op == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


def accessed_type(access: Instruction) -> types.Type:
    return access.operands[0].type if access.op == "store" else access.type


def element_sizes(body: Body) -> defaultdict[Value, set[int]]:
    """For each root, the sizes of the scalars that are loaded from it or stored to it."""
    sizes: defaultdict[Value, set[int]] = defaultdict(set)
    for access in body.function.instructions():
        if access.op in ("load", "store"):
            sizes[root_of(access.operands[-1])].add(accessed_type(access).scalar.size)
    return sizes


def expand_copies(body: Body) -> None:
    """The pieces are those in which a private variable on either side is accessed otherwise."""
    sizes = element_sizes(body)

    def pieces(pointers: list[Value], length: Value) -> Fields:
        if not isinstance(length, Integer) or length.value > _MOST_PIECES * _WORD:
            raise NotVectorisable("it copies or fills many bytes")
        size = 1 if length.value % _WORD else _WORD
        for pointer in pointers:
            root = root_of(pointer)
            if not isinstance(root, Instruction) or root.op != "alloca":
                continue
            type = root.element_type
            if pointer is root and isinstance(type, types.StructType) and type.size == length.value:
                return fields_of(type)
            if len(sizes[root]) == 1 and length.value % min(sizes[root]) == 0:
                size = min(sizes[root])
        return dict.fromkeys(range(0, length.value, size), types.integer(8 * size))

    def rule(builder: Builder, instruction: Instruction) -> Value | None:
        if instruction.op not in ("copy", "fill"):
            return instruction
        to, source, length = instruction.operands
        values: dict[int, Value] = {}  # All is read first, since the two places may overlap.
        for offset, type in pieces([source, to], length).items():
            if instruction.op == "copy":
                values[offset] = builder.load(type, builder.offset(source, offset))
            elif isinstance(source, Integer):
                pattern = int.from_bytes(bytes([source.value % 256]) * type.stored)
                word = number(types.integer(8 * type.stored), pattern)
                values[offset] = builder.reinterpret(word, type)
            else:
                raise NotVectorisable("it fills memory with a value that is not constant")
        for offset, value in values.items():
            builder.store(value, builder.offset(to, offset))
        return None

    rewrite(body.module, body.function, rule)


def split_variables(body: Body) -> None:
    """Splits those that are accessed only at constant offsets, in pieces that do not overlap."""
    instructions = body.function.instructions()
    fields: dict[Value, Fields] = {i: {} for i in instructions if i.op == "alloca"}
    places: dict[Instruction, tuple[Value, int]] = {}
    for user in instructions:
        for position, pointer in enumerate(user.operands):
            if (root := root_of(pointer)) not in fields or user.op == "getelementptr":
                continue
            is_access = user.op in ("load", "store") and position == len(user.operands) - 1
            offset = _constant_offset(pointer, root) if is_access else None
            type = accessed_type(user)
            if offset is not None and _fits(fields[root].setdefault(offset, type), type):
                places[user] = root, offset
            else:
                del fields[root]
    entry = Builder(body.module, [])
    variables = {
        (root, offset): entry.alloca(type)
        for root, own in fields.items()
        if _are_apart(own)
        for offset, type in own.items()
    }
    body.function.blocks[0].instructions[:0] = entry.out

    def rule(builder: Builder, access: Instruction) -> Value | None:
        if access not in places or not (variable := variables.get(places[access])):
            return access
        held = variable.element_type
        if access.op == "load":
            return builder.reinterpret(builder.load(held, variable), access.type)
        builder.store(builder.reinterpret(access.operands[0], held), variable)
        return None

    rewrite(body.module, body.function, rule)


def _constant_offset(pointer: Value, root: Value) -> int | None:
    terms = index_terms(pointer, root)
    if not terms:
        return None
    known = [index.value * stride for index, stride in terms[1] if isinstance(index, Integer)]
    return terms[0] + sum(known) if len(known) == len(terms[1]) else None


def _fits(held: types.Type, accessed: types.Type) -> bool:
    """Whether a `bitcast` turns one into the other."""
    are_numbers = all(
        isinstance(each.scalar, types.IntegerType | types.FloatType) for each in (held, accessed)
    )
    is_same_size = held.bits * held.lanes == accessed.bits * accessed.lanes
    return held.flat == accessed.flat or (are_numbers and is_same_size)


def _are_apart(fields: Fields) -> bool:
    offsets = sorted(fields)
    return all(a + fields[a].stored <= b for a, b in pairwise(offsets))
