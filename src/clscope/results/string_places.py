"""Where a finding's frames lie in the source string, once they have been matched with files.

A run that does not find the files names those places, as `program-1a2b3c4d.cl:12`. So do the
suppressions that it generates, and the debug info of a vendor's runtime.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from clscope.results.findings import Finding, Frame, Stack

_KEY = "string_places"
_PLACE = re.compile(r"(\S*)@(\S+):(\d{1,9})")


def added(finding: Finding, frames: Iterable[Frame]) -> Finding:
    places = dict.fromkeys(f"{frame.function}@{frame.file}:{frame.line}" for frame in frames)
    if not places:
        return finding
    return replace(finding, details=finding.details | {_KEY: " ".join(places)})


def of(finding: Finding) -> Stack:
    places = map(_PLACE.fullmatch, str(finding.details.get(_KEY, "")).split())
    return tuple(Frame(place[1], place[2], int(place[3])) for place in places if place)
