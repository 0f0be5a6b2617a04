"""Tests that all work-items take a branch alike, in code that assumes so."""

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Value, zero
from clscope.compiler.ir.types import I32
from clscope.compiler.targets.cpu.counters import update_tally
from clscope.compiler.targets.cpu.loop_builder import LoopBuilder
from clscope.native.layout import Context, Failure


class Vote:
    """Collects the bits that are set in any work-item's condition, and those that are clear in
    any. Create it ahead of the loop over work-items."""

    def __init__(self, builder: LoopBuilder, type: types.Type) -> None:
        assert builder.facts.is_trial, "only a trial can be undone"
        self._builder, self._type = builder, type
        self._word = types.integer(max(type.bits, 32))
        self._set, self._clear = (builder.prologue.alloca(self._word) for _ in range(2))
        for tally in self._set, self._clear:
            builder.store(zero(self._word), tally)

    def cast(self, condition: Value) -> None:
        builder = self._builder
        for tally, bits in (self._set, condition), (self._clear, builder.invert(condition)):
            update_tally(builder, tally, "or", builder.resize(bits, self._word))

    def result(self) -> Value:
        """After the loop: the condition that all have. If they differ, the group ends here."""
        builder = self._builder
        ones, zeros = (builder.load(self._word, each) for each in (self._set, self._clear))
        with builder.when(builder.compare("ne", builder.binary("and", ones, zeros), 0)):
            place = builder.offset(builder.worker, Context.failures.offset)
            builder.store(
                builder.binary("or", builder.load(I32, place, 4), Failure.PARTED), place, 4
            )
            builder.emit("ret")
        return builder.resize(ones, self._type)
