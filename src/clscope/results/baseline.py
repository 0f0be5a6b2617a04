"""What has changed between two runs, whose source may have been edited or moved in between."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from clscope.results.findings import Finding, Stack
from clscope.results.host_frames import INNERMOST_FRAMES
from clscope.results.merging import identity, signature
from clscope.results.run import Results


@dataclass(frozen=True)
class Changes:
    new: tuple[Finding, ...]
    unchanged: tuple[Finding, ...]
    fixed: tuple[Finding, ...]


def _frames_by_text(stack: Stack) -> tuple[tuple[str, str], ...]:
    """Each frame's function and source text without spaces; its place if it has no text."""
    frames = []
    for frame in stack:
        if frame.text:
            frames.append((frame.function, "".join(frame.text.split())))
        else:
            frames.append((frame.function, f"{os.path.basename(frame.file)}:{frame.line}"))
    return tuple(frames)


def fingerprint(finding: Finding) -> Hashable:
    """Like `identity`, but by the text of each line and not by its place."""
    # A host's stack may end with the user's frame from far out. Older baselines lack that one.
    depth = None if finding.kernel else INNERMOST_FRAMES
    stacks = finding.stack[:depth], finding.other_stack[:depth]
    return signature(finding), *sorted(map(_frames_by_text, stacks))


def _unmatched(findings: Iterable[Finding], others: Iterable[Finding]) -> tuple[Finding, ...]:
    """The `findings` that have no counterpart in `others`.

    Different lines may have the same text, so each of `others` matches one finding only. Findings
    whose place has not changed are matched first.
    """
    places = {identity(other) for other in others}
    available = Counter(map(fingerprint, others))
    left = []
    for finding in sorted(findings, key=lambda finding: identity(finding) not in places):
        available[fingerprint(finding)] -= 1
        if available[fingerprint(finding)] < 0:
            left.append(finding)
    return tuple(left)


def compare(results: Results, baseline: Results) -> Changes:
    new = _unmatched(results.findings, baseline.findings)
    new_ones = set(map(identity, new))
    unchanged = tuple(f for f in results.findings if identity(f) not in new_ones)
    return Changes(new, unchanged, _unmatched(baseline.findings, results.findings))
