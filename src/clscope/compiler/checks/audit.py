"""Tests, in an audit, the claims that the compiler makes about a kernel and that no check covers.

An audit also keeps each check that a proof would have removed. Its site then names the proof, so
that `executor.explain.audit` can tell a wrong proof from a fault of the kernel.
"""

from clscope.compiler.analysis.proofs import MANY_TRIPS
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Instruction, Value
from clscope.compiler.tables import Claim, Site
from clscope.native import functions as runtime


def _refuted_if(emitter: Emitter, condition: Value, claim: Claim) -> None:
    with emitter.when(condition):
        emitter.runtime(runtime.REFUTED, emitter.site(Site("claim", proven=(claim,))))


def no_wrap(emitter: Emitter, arithmetic: Instruction) -> None:
    """Tests the proof that a sum, difference or product fits its type, read as signed."""
    wide = types.integer(2 * arithmetic.type.bits)
    left, right, result = (
        emitter.resize(value, wide, signed=True) for value in (*arithmetic.operands, arithmetic)
    )
    exact = emitter.binary(arithmetic.op, left, right)
    _refuted_if(emitter, emitter.compare("ne", exact, result), "no-wrap")


def trips(emitter: Emitter, iteration: Value, most: int) -> None:
    """Tests the proof that a loop repeats no more than `most` times."""
    if most < MANY_TRIPS:
        _refuted_if(emitter, emitter.compare("ugt", iteration, most), "trips")
