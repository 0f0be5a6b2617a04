"""The timeline in the Trace Event Format, which Perfetto and chrome://tracing open."""

import json
from collections.abc import Iterator
from dataclasses import replace

from clscope.errors import ClscopeError
from clscope.profiles.kernels import BUILD, IDLE, LAUNCH, OWN_WORK, TRANSFER, WAIT, TimelineEvent
from clscope.profiles.model import Profile

QUEUED, SUBMITTED = "queued", "submitted"
TRACKS = {
    WAIT: "Host waits",
    BUILD: "Builds",
    QUEUED: "Queued",
    SUBMITTED: "Submitted",
    LAUNCH: "Kernels",
    TRANSFER: "Transfers",
    IDLE: "Device idle",
    OWN_WORK: "Counting",
}


def stages(event: TimelineEvent) -> list[TimelineEvent]:
    """A command's time in its queue, and its time on the way to the device."""
    submitted = replace(
        event, category=SUBMITTED, start=event.start - event.submitted, duration=event.submitted
    )
    queued = replace(
        event, category=QUEUED, start=submitted.start - event.queued, duration=event.queued
    )
    return [each for each in (queued, submitted) if each.duration]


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
    for number, event in enumerate(timeline):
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
            "args": {"detail": event.detail, "host line": event.place},
        }
        # Thousands may be queued at once, so these slices are asynchronous: the viewer stacks them.
        for stage in stages(event):
            common = {"name": TRACKS[stage.category], "cat": stage.category, "id": number, **where}
            details = {"command": event.name, "host line": event.place}
            yield {"ph": "b", "ts": stage.start / 1000, **common, "args": details}
            yield {"ph": "e", "ts": (stage.start + stage.duration) / 1000, **common}
