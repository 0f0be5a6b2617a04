"""Picks the local and private arrays that a simulation can tell about, and adds what it proves."""

from clscope.compiler.analysis.convergence import assumed_branches
from clscope.compiler.analysis.footprints import index_terms
from clscope.compiler.analysis.pointers import Pointers
from clscope.compiler.analysis.proofs import AccessKey, Proofs
from clscope.compiler.analysis.ranges import Ranges
from clscope.compiler.analysis.uniformity import Uniformity
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Integer, Value
from clscope.compiler.ir.operations import memory_accesses
from clscope.compiler.unit import Unit
from clscope.compiler.variant import Variant
from clscope.native.layout import Fixed

_LARGEST_PRIVATE = 4096
_LARGEST_LOCAL = 256 << 10
"""In bytes. Larger objects are not simulated."""


def prove_arrays(
    proofs: Proofs, unit: Unit, pointers: Pointers, variant: Variant, ranges: Ranges
) -> None:
    """`proofs` has the races that algebra cannot rule out. `ranges` are those of the entry."""
    flow = ranges.flow
    keys, barriers = _plain_objects(unit, pointers), [i for i in flow.block_of if i.op == "barrier"]
    if barriers and any(not isinstance(root, Instruction) for root in keys):
        divergent = Uniformity(
            unit.entry,
            flow,
            lambda pointer: proofs.is_invariant(unit, variant, pointers.targets(pointer)),
            assumed_branches(flow, variant),
        ).divergent_blocks
        if any(flow.block_of[barrier] in divergent for barrier in barriers):
            keys = {root: own for root, own in keys.items() if isinstance(root, Instruction)}
    subscripts = {
        instruction: root
        for instruction in flow.block_of
        if instruction.op == "subscript"
        and instruction not in proofs.safe
        and (root := pointers.only(instruction)) in keys
    }
    # A private array that is always set before it is read need not be zeroed, whatever is checked.
    valued = {r for r in keys if "uninitialized" in variant.checks or isinstance(r, Instruction)}
    sizes = {
        root: length
        for root, own in keys.items()
        if (root in valued and _is_worth_following(root, own))
        or root in proofs.watched_objects
        or root in subscripts.values()
        or not proofs.in_bounds.issuperset(own)
        if (length := _size(root, unit, ranges))
    }
    if not sizes:
        return
    # Only now, since numpy takes long to import.
    from clscope.compiler.analysis.simulation.claims import ArrayAccess, Claims, surviving

    accesses: list[ArrayAccess] = []
    for root in sizes:
        for key in keys[root]:
            pointer, size, action = memory_accesses(key[0])[key[1]]
            terms = index_terms(pointer, root)
            assert isinstance(size, Integer) and terms
            may_race = key in proofs.conflicting
            accesses.append(ArrayAccess(key, root, size.value, action, *terms, may_race))
    claims = Claims(
        in_bounds={access.key for access in accesses} - proofs.in_bounds,
        subscripts={each for each, root in subscripts.items() if root in sizes},
        race_free=sizes.keys() & proofs.watched_objects,
        initialized=sizes.keys() & valued,
    )
    has_local = any(not isinstance(root, Instruction) for root in sizes)
    held = surviving(claims, unit.entry, ranges, accesses, sizes, barriers if has_local else ())
    proofs.in_bounds |= held.in_bounds
    proofs.safe |= held.subscripts
    proofs.watched_objects -= held.race_free
    for root in held.race_free:
        proofs.conflicting.difference_update(keys[root])
        proofs.watched.difference_update(keys[root])
    # In a race, which of a write and a read comes first is not for the simulation to say.
    proofs.initialized = held.initialized - proofs.watched_objects
    # A write past an array in a struct is skipped, and so sets nothing.
    proofs.initialized -= {root for each, root in subscripts.items() if each not in proofs.safe}


def _plain_objects(unit: Unit, pointers: Pointers) -> dict[Value, list[AccessKey]]:
    """The accesses to each local or private object, if all are in the entry, and each has a fixed
    size and reaches the object through indices alone."""
    found: dict[Value, list[AccessKey]] = {}
    others: set[Value] = set()
    for function in unit.functions:
        for instruction in function.instructions():
            for position, (pointer, size, _) in enumerate(memory_accesses(instruction)):
                root = pointers.only(pointer)
                is_plain = isinstance(size, Integer) and size.value > 0 and function is unit.entry
                if root and is_plain and index_terms(pointer, root):
                    found.setdefault(root, []).append((instruction, position))
                else:
                    others |= pointers.targets(pointer)
    return {
        root: keys
        for root, keys in found.items()
        if root not in others
        and (isinstance(root, Instruction) or unit.objects[root].space == types.LOCAL)
    }


def _is_worth_following(root: Value, keys: list[AccessKey]) -> bool:
    """LLVM keeps a private variable with only fixed offsets in registers, and its shadow too."""
    if not isinstance(root, Instruction):
        return True
    pointers = (memory_accesses(instruction)[position].pointer for instruction, position in keys)
    terms = (index_terms(pointer, root) or (0, []) for pointer in pointers)
    return any(not isinstance(index, Integer) for _, indices in terms for index, _ in indices)


def _size(root: Value, unit: Unit, ranges: Ranges) -> int:
    """0 if it is too large."""
    assert ranges.shape
    variable = unit.variable(root)
    if isinstance(root, Instruction):
        return variable.size if variable.size <= _LARGEST_PRIVATE else 0
    size = variable.size
    if variable.kind == "parameter":
        size = int(ranges.shape.readable[variable.id - Fixed.COUNT])
    return size if size <= _LARGEST_LOCAL else 0
