"""Looks for the reason why a launch gives different results on two devices."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from clscope.executor.launch import Launch
from clscope.results.findings import Finding, Frame
from clscope.settings import OWN_DEVICE
from clscope.tools.compare.elements import Judge, Mismatch
from clscope.tools.compare.peers import Failed, PeerRunner
from clscope.tools.compare.replay import NotComparable, Outputs, Replay
from clscope.tools.compare.reruns import Reruns
from clscope.tools.compare.traits import Traits

CHECK, ATOMICS, ROUNDING, SUB_GROUPS, RUNTIME = (
    "check",
    "atomics",
    "rounding",
    "sub-groups",
    "runtime",
)
_NUDGES = ((3, 0.1), (6, 1.0))
"""How many bits to disturb, and the share of the differing elements that must then change."""
_UNDEFINED_NUMERICS = ("signed-overflow", "builtin-domain")


class Cause(NamedTuple):
    name: str
    verdict: str
    help: str

    @property
    def is_fault(self) -> bool:
        """Otherwise both results may be right."""
        return self.name in (CHECK, RUNTIME)


@dataclass
class Difference:
    """One launch on which the devices disagree."""

    launch: Launch
    replay: Replay
    traits: Traits
    judge: Judge
    outputs: dict[str, Outputs]
    """By device, for those that gave any. clscope's are always there."""
    failures: dict[str, str]
    mismatches: list[Mismatch]
    findings: Sequence[Finding]
    seconds: int
    """How long any further run may take."""


def _place(frame: Frame | None) -> str:
    return f" at {PurePath(frame.file).name}:{frame.line}" if frame and frame.line else ""


def _explained_by(finding: Finding) -> Cause:
    what = f"{finding.kind}{_place(next(iter(finding.stack), None))}"
    verdict = f"a check explains it: {what}: {finding.message}"
    return Cause(CHECK, verdict, "fix that first: each device may do what it likes there")


def cause_of(difference: Difference, reruns: Reruns) -> Cause | None:
    """None if nothing in the kernel explains it."""
    launch, replay, traits = difference.launch, difference.replay, difference.traits
    errors = [each for each in difference.findings if each.severity == "error"]
    if errors:
        return _explained_by(errors[0])
    if not difference.failures:
        if atomic := traits.ordered_atomic:
            is_same = all(each.is_permutation for each in difference.mismatches)
            verdict = "the order of atomics " + (
                "explains it: both have the same elements" if is_same else "may explain it"
            )
            verdict += f", and the one{_place(atomic)} depends on which work-item comes first"
            return Cause(ATOMICS, verdict, "this is no fault, unless the host counts on one order")
        if traits.has_reals and _is_sensitive(difference, reruns):
            return Cause(
                ROUNDING,
                "rounding explains it: these results change as much when the last bits of the "
                "kernel's real numbers do",
                "this is no fault, unless the host counts on equal results",
            )
        if traits.has_sub_groups:
            other = reruns.with_other_sub_groups(launch, replay, difference.seconds)
            if other and difference.judge.mismatches(other, difference.outputs[OWN_DEVICE]):
                verdict = "the results depend on the size of sub-groups, which a device chooses"
                return Cause(SUB_GROUPS, verdict, "ask get_sub_group_size(), and assume no size")
    numerics = reruns.numerics(launch, replay, difference.seconds)
    undefined = [each for each in numerics if each.kind in _UNDEFINED_NUMERICS]
    warnings = [each for each in difference.findings if each.kind != "data-race"]
    return next(map(_explained_by, [*warnings, *undefined]), None)


def _is_sensitive(difference: Difference, reruns: Reruns) -> bool:
    for bits, share in _NUDGES:
        nudged = reruns.nudged(difference.launch, difference.replay, bits, difference.seconds)
        changes = (
            difference.judge.mismatches(nudged, difference.outputs[OWN_DEVICE]) if nudged else []
        )
        changed = {each.position: each.count for each in changes}
        if all(changed.get(m.position, 0) >= share * m.count for m in difference.mismatches):
            return True
    return False


def suspect(difference: Difference, peers: Sequence[PeerRunner]) -> Cause:
    """For a difference that nothing in the kernel explains: which runtime is wrong."""
    own, judge = difference.outputs[OWN_DEVICE], difference.judge
    odd = [
        each
        for each in peers
        if each.name in difference.failures or judge.mismatches(difference.outputs[each.name], own)
    ]
    help = "send the saved session to its vendor"
    if len(odd) != 1:
        names = " or ".join(each.name for each in peers)
        return Cause(RUNTIME, f"{names} is the suspect, and clscope agrees with neither", help)
    (peer,) = odd
    evidence = ["no check finds a fault"]
    evidence += [f"{each.name} agrees with clscope" for each in peers if each is not peer]
    with contextlib.suppress(Failed, NotComparable):
        if not judge.mismatches(
            peer.run(difference.replay, difference.seconds, "-cl-opt-disable"), own
        ):
            evidence.append(f"with -cl-opt-disable {peer.name} agrees with clscope")
    if len(evidence) == 1:
        verdict = f"{peer.name} or clscope itself is the suspect: {evidence[0]}"
        return Cause(RUNTIME, verdict, "a second --device would tell which")
    return Cause(RUNTIME, f"{peer.name} is the suspect: {', and '.join(evidence)}", help)
