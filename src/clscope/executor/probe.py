"""Runs a launch again, only to learn which bytes it touches: see runtime/checks/probes.c.

A probe changes nothing. Its stores are dropped, except those to the buffers that decide its
addresses and branches, which it gets copies of.
"""

import ctypes
import mmap
import struct
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clscope.executor.footprints import Footprint, Runs
from clscope.executor.jobs import Job
from clscope.executor.launch import BufferArgument, Launch, LaunchArgument
from clscope.executor.memory import Storage
from clscope.executor.runtime import runtime
from clscope.native.layout import Fixed, Touch

_BOUNDS = struct.Struct("2q")
"""The planes start with how far from the buffer's end the first mark lies, and where the last
ends. Both are rounded outwards."""


class Probed(NamedTuple):
    footprints: dict[int, Footprint]
    """By the positions of the arguments. Those past the last stand for SVM that is no argument."""
    is_cut_short: bool


def probe(
    launch: Launch,
    storage: Storage,
    contents: Mapping[Storage, bytes | memoryview],
    make_job: Callable[[Launch], Job],
    seconds: float,
    *,
    is_brief: bool,
) -> Probed:
    """What the launch touches of a storage within so many seconds.

    It gets a copy of each storage in `contents`, with those bytes. If it `is_brief`, only its first
    and its last group run.
    """
    given = [each for each in launch.arguments if isinstance(each, BufferArgument)]
    copied = contents.keys() & {each.storage for each in given}
    copies = {each: Storage(each.size, initialized=True) for each in copied}
    try:
        for original, copy in copies.items():
            copy.view(0, len(contents[original]))[:] = contents[original]
        stand_ins: dict[LaunchArgument, BufferArgument] = {
            each: replace(each, storage=copies[each.storage])
            for each in given
            if each.storage in copies
        }
        arguments = tuple(stand_ins.get(each, each) for each in launch.arguments)
        indirect = tuple(each for each in launch.indirect if each.storage.address)
        launch = replace(launch, arguments=arguments, indirect=indirect)
        job = make_job(launch)
        job.prepare(launch)
        job.native.is_probe, job.native.first_and_last_group = True, is_brief
        originals = {stand_ins[each]: each for each in given if each in stand_ins}
        planes = _add_planes(job, storage, originals)
        is_cut_short = _run_and_undo(job, seconds)
        footprints = {
            n - Fixed.COUNT: _footprint(job.buffers[n], each) for n, each in planes.items()
        }
        return Probed(footprints, is_cut_short)
    finally:
        for copy in copies.values():
            copy.free()


def _add_planes(
    job: Job, storage: Storage, originals: dict[BufferArgument, BufferArgument]
) -> dict[int, mmap.mmap]:
    planes = {}
    for number, buffer in job.buffers.items():
        entry, given = job.objects[number], originals.get(buffer, buffer)
        entry.is_scratch, entry.write_size = buffer in originals, 0
        if given.storage is storage:
            planes[number] = mmap.mmap(-1, _BOUNDS.size + len(Touch) * given.size, mmap.MAP_PRIVATE)
            entry.read_size = 0
            entry.touches = ctypes.addressof(ctypes.c_char.from_buffer(planes[number]))
    return planes


def _run_and_undo(job: Job, seconds: float) -> bool:
    """Returns whether its time ran out, as it does for a kernel that waits for the host."""
    variables = [
        (entry.base, ctypes.string_at(entry.base, entry.size))
        for entry, variable in zip(job.objects, job.variables, strict=True)
        if variable.kind == "program"
    ]
    timer = threading.Timer(seconds, runtime().cs_request_stop)
    timer.start()
    try:
        start = time.monotonic()
        runtime().cs_run(job.address)
        return time.monotonic() - start >= seconds
    finally:
        timer.cancel()
        timer.join()
        runtime().cs_reset()
        for address, before in variables:
            if ctypes.string_at(address, len(before)) != before:  # Some are in read-only pages.
                ctypes.memmove(address, before, len(before))


def _footprint(buffer: BufferArgument, planes: mmap.mmap) -> Footprint:
    from_end, end = _BOUNDS.unpack_from(planes)
    start = max(buffer.size - from_end, 0)
    marks = np.frombuffer(planes, np.bool_, offset=_BOUNDS.size).reshape(len(Touch), buffer.size)
    return Footprint(*(Runs.where(plane[start:end], buffer.offset + start) for plane in marks))
