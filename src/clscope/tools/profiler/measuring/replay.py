"""Replays a launch with an instrumented form of its kernel, which adds to counters (a tally).

The replay comes after the real run, and leaves no trace. It works on a snapshot, taken before the
real run, of the memory that the kernel writes.
"""

import ctypes
import math
import mmap
import threading
from collections.abc import Callable
from ctypes import c_uint64
from dataclasses import dataclass
from typing import Generic, TypeVar

from clscope.compiler.variant import Variant
from clscope.errors import ClscopeError
from clscope.executor import runtime
from clscope.executor.arguments import overlapping, triple
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.libraries import LoadedKernel, ProgramVariables
from clscope.executor.selection import (
    MANY_ITEMS,
    has_regular_groups,
    variant_for,
)
from clscope.native.events import ends_launch
from clscope.native.layout import Space, Status
from clscope.tools.profiler.library import library
from clscope.tools.profiler.tally.build import TallyCode, compile_tally

T = TypeVar("T")

_MOST_KEPT = 64
_MOST_FIXED_SIZES = 4
_MARGIN = mmap.PAGESIZE
_TIMEOUT_SECONDS, _TIMEOUT_FACTOR = 5, 50
"""A replay's timeout: these seconds, plus this many times the real run's. A kernel that spins may
be waiting for the host, which will not answer a second time."""


@dataclass
class _Span:
    """A run of memory that the second run writes, and the objects that lie in it."""

    address: int
    size: int
    objects: dict[int, int]
    """The offset of each, by its number."""
    copy: int = 0
    """The address of its snapshot."""


class _Scratch:
    """Memory for snapshots. It is kept from launch to launch, since fresh pages are slow."""

    def __init__(self) -> None:
        self._pages: mmap.mmap | None = None

    def place(self, spans: list[_Span]) -> None:
        """Sets each span's `copy`: aligned as the original is, with a margin for overruns."""
        sizes = [(span.size // _MARGIN + 3) * _MARGIN for span in spans]
        if self._pages is None or len(self._pages) < _MARGIN + sum(sizes):
            try:
                self._pages = mmap.mmap(-1, _MARGIN + sum(sizes), flags=mmap.MAP_PRIVATE)
            except OSError:
                raise MemoryError from None
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._pages)) + _MARGIN
        for span, size in zip(spans, sizes, strict=True):
            span.copy, start = start + span.address % _MARGIN, start + size


class Replay(Generic[T]):
    """The replay of all launches with the same sizes and buffers. `sums` collects its counts."""

    def __init__(self, job: Job, code: TallyCode, sums: T, scratch: _Scratch) -> None:
        self.job = self._real = job
        self.code = code
        self.sums = sums
        self._scratch = scratch
        self._spans = _written_spans(job)
        # Pointers that are kept in memory lead to the original buffers. So such a kernel replays
        # in those, with the snapshot swapped in, and the real results are put back afterwards.
        self._is_in_place = job.manifest.looks_up_objects

    @property
    def writes_shared_memory(self) -> bool:
        return bool(self._spans)

    def prepare(self, launch: Launch, real: Job) -> None:
        """Takes the snapshot, so call it before the real run."""
        self._real = real
        self.job.native.threads = real.native.threads
        self.job.native.first_and_last_group = real.native.first_and_last_group
        self.job.set_values(launch)
        if self._spans:
            self._scratch.place(self._spans)
        for span in self._spans:
            ctypes.memmove(span.copy, span.address, span.size)
            if not self._is_in_place:
                for number, offset in span.objects.items():
                    self.job.objects[number].base = span.copy + offset

    def run(self, entry: int, totals: "ctypes.Array[c_uint64]", finish: int | None = None) -> bool:
        """Adds the replay's counters to `totals`. Returns False, and adds none, if it ends early.

        `entry` and `finish` are addresses of C functions: see native/tally.c.
        """
        swapped = self._spans if self._is_in_place else []
        results = [ctypes.string_at(span.address, span.size) for span in swapped]
        for span in swapped:
            ctypes.memmove(span.address, span.copy, span.size)
        library().cs_begin_tally(self.job.kernel.entry, len(totals))
        self.job.native.entry = entry
        status = self._run_with_timeout() if self.job.manifest.may_yield else self._run()
        for span, result in zip(swapped, results, strict=True):
            ctypes.memmove(span.address, result, span.size)
        completed = status == Status.CLEAN
        if not completed:
            ended = any(map(ends_launch, runtime.read_events()[0]))
            completed = status != Status.NO_MEMORY and not ended
            runtime.runtime().cs_reset()
        library().cs_end_tally(totals if completed else None, finish)
        return completed

    def _run(self) -> int:
        return int(runtime.runtime().cs_run(self.job.address))

    def _run_with_timeout(self) -> int:
        limit = _TIMEOUT_SECONDS + _TIMEOUT_FACTOR * self._real.last_seconds
        watchdog = threading.Timer(limit, runtime.runtime().cs_request_stop)
        watchdog.start()
        status = self._run()
        watchdog.cancel()
        watchdog.join()
        # The request to stop may have come just after the end. With this status `run` resets the
        # runtime, so that the request does not reach the next launch.
        return max(status, Status.HAS_OUTPUT)


def _written_spans(job: Job) -> list[_Span]:
    spans, written = [], job.written()
    for alias_set in overlapping(list(job.buffers.items())):
        if any(buffer in written for _, buffer in alias_set):
            starts = {number: job.objects[number].base or 0 for number, _ in alias_set}
            first = min(starts.values())
            end = max(starts[number] + buffer.size for number, buffer in alias_set)
            spans.append(_Span(first, end - first, {n: at - first for n, at in starts.items()}))
    for number in job.manifest.written:
        variable = job.manifest.objects[number]
        if variable.kind == "program" and variable.space == Space.GLOBAL:
            spans.append(_Span(job.objects[number].base, variable.size, {number: 0}))
    return spans


class Replays(Generic[T]):
    """Compiles and keeps the tallying forms of one kind.

    `sums_for` gives what a launch's tallies are added to. With `guards`, a faulty access is
    skipped, as in a run with checks.
    """

    def __init__(self, kind: str, sums_for: Callable[[Launch, TallyCode], T], guards: bool) -> None:
        self._kind = kind
        self._sums_for = sums_for
        self._checks = ("memory",) if guards else ()
        self._scratch = _Scratch()
        self._loaded: dict[object, tuple[TallyCode, LoadedKernel]] = {}
        self._replays: dict[object, Replay[T]] = {}
        self._fixed_sizes: dict[tuple[str, str], set[tuple[int, ...]]] = {}

    def prepare(self, launch: Launch, real: Job, variables: ProgramVariables) -> Replay[T]:
        objects = [argument for argument in launch.arguments if type(argument) is not bytes]
        sizes = (launch.global_size, launch.local_size, launch.global_offset)
        key = (variables, launch.kernel.name, sizes, launch.indirect, *objects)
        replay = self._replays.get(key)
        if replay is None:
            code, loaded = self._code(launch, real.manifest.sub_group_size)
            if len(self._replays) >= _MOST_KEPT:
                self._replays.clear()
            job, sums = Job(launch, loaded, variables, real.threads), self._sums_for(launch, code)
            replay = self._replays[key] = Replay(job, code, sums, self._scratch)
        try:
            replay.prepare(launch, real)
        except MemoryError:
            raise ClscopeError(
                f"there is not enough memory to copy the buffers of `{launch.kernel.name}`"
            ) from None
        return replay

    def _code(self, launch: Launch, sub_group_size: int) -> tuple[TallyCode, LoadedKernel]:
        program, name = launch.program, launch.kernel.name
        variant = self._variant(launch, sub_group_size)
        key = (program.key, name, variant)
        if key not in self._loaded:
            if len(self._loaded) >= _MOST_KEPT:
                self._replays.clear()
                self._loaded.pop(next(iter(self._loaded)))[1].close()
            library()  # The kernel calls its functions.
            code = compile_tally(program, name, variant, self._kind)
            self._loaded[key] = code, LoadedKernel(code.kernel, code.kernel.library)
        return self._loaded[key]

    def _variant(self, launch: Launch, sub_group_size: int) -> Variant:
        variant = variant_for(launch, Variant(self._checks, sub_group_size=sub_group_size))
        if math.prod(launch.global_size) >= MANY_ITEMS and has_regular_groups(launch):
            sizes = self._fixed_sizes.setdefault((launch.program.key, launch.kernel.name), set())
            if len(sizes) < _MOST_FIXED_SIZES:
                sizes.add(launch.local_size)
            if launch.local_size in sizes:
                return variant._replace(local_size=triple(launch.local_size, 1))
        return variant
