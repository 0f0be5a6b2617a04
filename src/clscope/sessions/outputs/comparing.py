"""Compares outputs with what they should be, number by number. Padding never counts."""

import numpy as np

from clscope.sessions.data.datatypes import Array, Bytes, Field
from clscope.sessions.outputs.comparison import OutputComparison
from clscope.sessions.plan.binding import BoundMemory
from clscope.sessions.plan.planning import Expectation, Plan, Trial

_DEFAULT_RTOL = {2: 1e-2, 4: 1e-5, 8: 1e-12}
"""By the size in bytes of a floating-point type."""
_LOOSE_RTOL = {2: 5e-2, 4: 1e-3, 8: 1e-9}
"""For a comparison with another trial or device, which may sum in another order."""
_MEDIAN_SAMPLE_SIZE = 100_000


def compare_expected(
    plan: Plan, trial: Trial, outputs: dict[str, str]
) -> tuple[OutputComparison, ...]:
    return tuple(
        compare(
            trial.memory[each.variable],
            plan.data(trial, each.variable, outputs),
            plan.store.load(each.file, trial.memory[each.variable].block.size),
            each,
        )
        for each in trial.expected
    )


def compare(
    bound: BoundMemory, found: Bytes, wanted: Bytes, rule: Expectation, against: str = "expected"
) -> OutputComparison:
    type = bound.type
    total = differing = 0
    tolerance = ""
    first: tuple[int, int, str] | None = None
    worst: tuple[float, str, str, str, str] | None = None
    for field in type.fields:
        got, expected = type.view(found, field), type.view(wanted, field)
        counted = np.ones(got.shape, bool)
        if rule.ignored is not None:
            as_bits = Field("", field.offset, np.dtype(f"u{field.dtype.itemsize}"), field.count)
            counted = type.view(rule.ignored.view(np.uint8), as_bits) == 0
        total += int(counted.sum())
        relative, absolute = _tolerances(rule, expected, against != "expected")
        if relative or absolute:
            tolerance = tolerance or f"rtol {relative:.3g}, atol {absolute:.3g}"
        rows, lanes = np.nonzero((got != expected) & counted)
        errors, wrong = _judge(got[rows, lanes], expected[rows, lanes], relative, absolute)
        if not wrong.any():
            continue
        differing += int(wrong.sum())
        rows, lanes, errors = rows[wrong], lanes[wrong], errors[wrong]
        earliest = (int(rows[0]), field.offset, _element_name(bound, field, rows[0], lanes[0]))
        first = min(first or earliest, earliest)
        ranks = np.nan_to_num(errors, nan=np.inf)
        n = int(np.argmax(ranks))
        if worst is None or ranks[n] > worst[0]:
            pair = (str(got[rows[n], lanes[n]]), str(expected[rows[n], lanes[n]]))
            place = _element_name(bound, field, rows[n], lanes[n])
            worst = (float(ranks[n]), place, *pair, f"{errors[n]:.3g}")
    details = (first[2], *worst[1:]) if first and worst else ()
    return OutputComparison(rule.variable, total, differing, against, tolerance, *details)


def _tolerances(rule: Expectation, expected: Array, is_loose: bool) -> tuple[float, float]:
    """The relative and absolute tolerance: the rule's, or else the defaults.

    A sum that cancels to near zero keeps the error of its terms, so the default `atol` is in
    proportion to the median magnitude.
    """
    if expected.dtype.kind != "f" or (rule.relative, rule.absolute) != (None, None):
        return rule.relative or 0, rule.absolute or 0
    relative = (_LOOSE_RTOL if is_loose else _DEFAULT_RTOL)[expected.dtype.itemsize]
    sample = np.abs(expected[:: len(expected) // _MEDIAN_SAMPLE_SIZE + 1])
    sample = sample[np.isfinite(sample) & (sample > 0)].astype(np.float64)
    return relative, relative * float(np.median(sample)) if sample.size else 0


def _judge(got: Array, expected: Array, relative: float, absolute: float) -> tuple[Array, Array]:
    """For numbers that are not equal: the size of each error, and whether it is too large."""
    with np.errstate(all="ignore"):
        if got.dtype.kind == "f":
            errors = np.abs(got.astype(np.float64) - expected)
            both_nan = np.isnan(got) & np.isnan(expected)
        else:
            unsigned = f"u{got.dtype.itemsize}"
            gaps = np.maximum(got, expected) - np.minimum(got, expected)
            errors, both_nan = gaps.view(unsigned).astype(np.float64), np.zeros(got.shape, bool)
        allowed = absolute + relative * np.abs(expected.astype(np.float64))
        return errors, ~((np.isfinite(errors) & (errors <= allowed)) | both_nan)


def _element_name(bound: BoundMemory, field: Field, element: int, lane: int) -> str:
    indices = np.unravel_index(element, bound.shape) if len(bound.shape) > 1 else (element,)
    member = field.label(int(lane))
    is_vector = bound.type.item is not None and bound.type.item.dtype is not None
    if is_vector and bound.type.length <= 4:
        member = "." + "xyzw"[lane]
    return bound.block.name + "".join(f"[{index}]" for index in indices) + member
