"""Specialises a kernel to its images' formats and its samplers, where the variant gives them.

An image builtin has an access for each size of pixel, and chooses among them as it runs. With the
format known, only one is left to be checked. LLVM then folds the conversions and the addressing.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from clscope.compiler.builtins import images, pixels
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.control_flow import ControlFlow
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Function, Instruction, Integer, Module, Value, number
from clscope.compiler.ir.operations import calls_defined
from clscope.compiler.passes.library import plain_name
from clscope.compiler.passes.simplify import simplify
from clscope.compiler.unit import Unit
from clscope.compiler.variant import ImageFormat, Variant

T = TypeVar("T")

_MOST_UNROLLED_FILTERS = 8
"""In one function. Each costs up to eight copies of a checked read."""


def specialise_images(unit: Unit, variant: Variant) -> None:
    if not variant.image_formats:
        return
    formats = _by_parameter(unit, dict(variant.image_formats))
    samplers = _by_parameter(unit, dict(variant.samplers))
    for function in unit.functions:
        if any(each in formats or each in samplers for each in function.parameters):
            rewrite(unit.module, function, partial(_answer_query, formats, samplers))
            simplify(function)
            rewrite(unit.module, function, _evaluate_size)
            simplify(function)
            _unroll_filters(unit.module, function)


def _by_parameter(unit: Unit, by_position: Mapping[int, T]) -> dict[Value, T]:
    """Passes what is known of the kernel's parameters on to those of the functions that it calls,
    wherever all calls of a function agree."""
    known: dict[Value, T] = {unit.entry.parameters[n]: each for n, each in by_position.items()}
    calls: dict[Function, list[Instruction]] = defaultdict(list)
    for function in reversed(unit.functions):
        for position, parameter in enumerate(function.parameters):
            passed = {known.get(call.operands[position]) for call in calls[function]}
            if len(passed) == 1 and (only := passed.pop()) is not None:
                known[parameter] = only
        for call in filter(calls_defined, function.instructions()):
            calls[call.callee].append(call)
    return known


def _answer_query(
    formats: Mapping[Value, ImageFormat],
    samplers: Mapping[Value, int],
    builder: Builder,
    query: Instruction,
) -> Value:
    if query.op == "ptrtoint" and query.operands[0] in samplers:
        return number(query.type, samplers[query.operands[0]])
    if query.op == "image_field" and query.operands[0] in formats:
        name = images.FIELDS[query.detail_as(int)]
        if name in ImageFormat._fields:
            return number(query.type, getattr(formats[query.operands[0]], name))
    return query


def _evaluate_size(builder: Builder, call: Instruction) -> Value:
    """LLVM would fold these calls too, but only after the checks have gone in."""
    if call.op == "call" and (size_of := pixels.SIZE_FUNCTIONS.get(plain_name(call.callee))):
        codes = [each.value for each in call.operands if isinstance(each, Integer)]
        if len(codes) == len(call.operands) and not call.callee.defined:
            return number(call.type, size_of(*codes))
    return call


def _unroll_filters(module: Module, function: Function) -> None:
    """Asks LLVM to unroll the loop over a filter's taps, which then share their arithmetic."""
    branches = [
        latch.last
        for latches in ControlFlow(function).latches.values()
        for latch in latches
        if latch.last.notes.builtin.startswith("read_image")
    ]
    if len(branches) <= _MOST_UNROLLED_FILTERS:
        for branch in branches:
            fully = module.metadata.add('!{!"llvm.loop.unroll.full"}')
            branch.attach("!llvm.loop", module.metadata.add(f"distinct !{{!self, {fully}}}"))
