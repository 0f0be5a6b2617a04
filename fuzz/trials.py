"""The ways in which clscope runs a case, and how an outcome is compared with the model's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fuzz.case import CHECK_OF_KIND, Case
from fuzz.launch import Fault, Observed
from fuzz.model.interpreter import Expected

FORMS: dict[str, dict[str, Any]] = {
    "general": {"specialise": "never"},
    "specialised": {"specialise": "always"},
    "audited": {"specialise": "always", "audit": True},
    "draft": {"specialise": "draft"},
    "debug": {"debug": True},
    "vectorised-256": {"specialise": "always", "vector_bits": 256},
    "vectorised-512": {"specialise": "always", "vector_bits": 512},
}
"""The settings that select each form of a kernel."""

CHECK_SETS = {
    "none": (),
    "memory": ("memory",),
    "races": ("races",),
    "uninitialized": ("uninitialized", "numerics"),
    "all": ("memory", "races", "uninitialized", "barriers", "values"),
}
"""`numerics` rides along with another check, so that `all` stays what users run."""

_FAVOURED = ("all", "none", "memory", "all", "none", "races", "all", "memory", "uninitialized")
"""For the specialised form, which is what large launches run and what LLVM changes most."""

_UNOPTIMISED = ("draft", "debug")
"""They take turns, to save time: with no optimiser, least can go wrong in them."""
VECTORISED = ("vectorised-256", "vectorised-512")
"""These take turns too. Each runs on any processor, and vectorises every loop that it can."""


class Trial(NamedTuple):
    form: str
    checks: str
    threads: int
    device: str = ""
    """The name of a real device, if the kernel is to be checked there."""
    as_spirv: bool = False
    """Whether it is to arrive as SPIR-V, from another compiler."""

    def __str__(self) -> str:
        where = f"on {self.device}" if self.device else f"threads {self.threads}"
        return f"{self.form}, checks {self.checks}, {where}"


def trials_for(case: Case, forms: Sequence[str], exhaustive: bool, device: str = "") -> list[Trial]:
    """Each form with every set of checks, or with one set that rotates with the seed."""
    if device:
        forms = [form for form in forms if form not in _UNOPTIMISED + VECTORISED]
    for pair in _UNOPTIMISED, VECTORISED:
        if not exhaustive and set(pair) <= set(forms):
            forms = [form for form in forms if form != pair[case.seed % 2]]
    trials = []
    for position, form in enumerate(FORMS):
        turn = case.seed + position
        rotation = _FAVOURED if form in ("specialised", *VECTORISED) else tuple(CHECK_SETS)
        checks = rotation[turn % len(rotation)]
        # Most often, a planted bug meets the check that should find it.
        if case.bug and case.bug.check not in CHECK_SETS[checks] and turn % 7 > 1:
            checks = case.bug.check if case.bug.check in CHECK_SETS and turn % 3 else "all"
        if form in forms:
            for each in CHECK_SETS if exhaustive else [checks]:
                trials.append(Trial(form, each, 1 + turn // len(rotation) % 3, device))
    return trials


def runnable(case: Case, trial: Trial) -> list[int]:
    """The launches to make. With no check at all, an access out of bounds would corrupt memory."""
    return [
        position
        for position, expected in enumerate(case.expected)
        if trial.checks != "none" or not any("bounds" in kind for kind, _ in expected.faults)
    ]


def mismatch(expected: Expected, observed: Observed, checks: Sequence[str]) -> str | None:
    """What is wrong, if anything. After a fault, the results are not compared."""
    faults = {fault for fault in expected.faults if CHECK_OF_KIND[fault.kind] in checks}
    if faults != observed.faults:
        return f"findings: expected {_listed(faults)}, got {_listed(set(observed.faults))}"
    if expected.faults:
        return None
    for number, (wanted, known) in enumerate(expected.buffers):
        got = observed.buffers[number]
        wrong = np.flatnonzero((wanted != got) & known)
        if len(wrong):
            span = slice(wrong[0] // 4 * 4, wrong[0] // 4 * 4 + 8)
            return (
                f"result: {len(wrong)} bytes of buffer {number} differ; at {span.start}, expected "
                f"{wanted[span].tobytes().hex(' ', -4)}, got {got[span].tobytes().hex(' ', -4)}"
            )
    return None


def _listed(faults: set[Fault]) -> str:
    return ", ".join(f"{kind} on line {line}" for kind, line in sorted(faults)) or "none"
