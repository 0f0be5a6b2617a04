"""The timeline in the Trace Event Format, which Perfetto and chrome://tracing open."""

import json
from collections.abc import Iterator

from clscope.errors import ClscopeError
from clscope.profiles.kernels import BUILD, LAUNCH, OWN_WORK, TRANSFER, TimelineEvent
from clscope.profiles.model import Profile

TRACKS = {LAUNCH: "Kernels", TRANSFER: "Transfers", BUILD: "Builds", OWN_WORK: "Counting"}


def to_trace(profile: Profile) -> str:
    if not profile.host:
        raise ClscopeError("this profile has no timeline", "--trace is for clscope profile")
    data = {
        "traceEvents": list(_events(profile.program, profile.host.timeline)),
        "displayTimeUnit": "ms",
        "otherData": {"omitted_events": profile.host.omitted_events},
    }
    return json.dumps(data, separators=(",", ":")) + "\n"


def _events(program: str, timeline: tuple[TimelineEvent, ...]) -> Iterator[dict[str, object]]:
    """Slices of one track must not overlap, so those that do go to a further track."""
    ends: dict[tuple[int, str], list[int]] = {}
    tracks: dict[tuple[int, str, int], int] = {}
    for process in dict.fromkeys(event.process for event in timeline):
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": program}}
    for event in timeline:
        lanes = ends.setdefault((event.process, event.category), [])
        lane = next((n for n, end in enumerate(lanes) if end <= event.start), len(lanes))
        if lane == len(lanes):
            lanes.append(0)
        lanes[lane] = event.start + event.duration
        key = (event.process, event.category, lane)
        is_new = key not in tracks
        where = {"pid": event.process, "tid": tracks.setdefault(key, len(tracks) + 1)}
        if is_new:
            name = TRACKS.get(event.category, event.category)
            yield {"ph": "M", "name": "thread_name", **where, "args": {"name": name}}
        yield {
            "ph": "X",
            "name": event.name,
            "cat": event.category,
            "ts": event.start / 1000,
            "dur": event.duration / 1000,
            **where,
            "args": {"detail": event.detail},
        }
