"""Tests, in an audit, the claims that the compiler makes about a kernel and that no check covers.

An audit also keeps each check that a proof would have removed. Its site then names the proof, so
that `executor.explain.audit` can tell a wrong proof from a fault of the kernel.
"""

from clscope.compiler.analysis.proofs import MANY_TRIPS
from clscope.compiler.checks.emitter import REPORTS, Emitter
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Value


def _refuted_if(emitter: Emitter, condition: Value, claim: str) -> None:
    with emitter.when(condition):
        emitter.runtime("refuted", REPORTS, site=emitter.site("claim", proven=[claim]))


def no_wrap(emitter: Emitter, arithmetic: Instruction) -> None:
    """The sum, difference or product was proven to fit its type, read as signed."""
    wide = types.integer(2 * arithmetic.type.bits)
    left, right, result = (
        emitter.resize(value, wide, signed=True) for value in (*arithmetic.operands, arithmetic)
    )
    exact = emitter.binary(arithmetic.op, left, right)
    _refuted_if(emitter, emitter.compare("ne", exact, result), "no-wrap")


def trips(emitter: Emitter, iteration: Value, most: int) -> None:
    """The loop was proven to repeat no more than `most` times."""
    if most < MANY_TRIPS:
        _refuted_if(emitter, emitter.compare("ugt", iteration, most), "trips")


def uniform(emitter: Emitter, value: Value, place: Value, item: Value) -> None:
    """The value was proven to be the same in the whole group. `place` holds the previous
    work-item's, unless this `item` is the first."""
    if not emitter.facts.variant.audit or isinstance(
        value.type, types.StructType | types.ArrayType
    ):
        return
    bits = types.integer(value.type.bits * value.type.lanes)
    with emitter.when(emitter.compare("ne", item, 0)):
        mine, theirs = (
            emitter.reinterpret(v, bits) for v in (value, emitter.load(value.type, place))
        )
        with emitter.when(emitter.compare("ne", mine, theirs)):
            site = emitter.site_word(emitter.site("claim", proven=["uniform"]))
            number = emitter.resize(item, types.I32)
            emitter.external(
                "cs_refuted", types.VOID, emitter.worker, number, site, attributes=REPORTS
            )
