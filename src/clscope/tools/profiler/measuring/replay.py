"""Runs a launch a second time, with a tallying form of its kernel, and leaves no trace of that.

The second run comes after the real one. Whatever it writes is copied before the real one.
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
_PATIENCE_SECONDS, _PATIENCE_FACTOR = 5, 50
"""A kernel that waits may wait for the host, which does not answer a second run."""


@dataclass
class _Span:
    """A run of memory that the second run writes, and the objects that lie in it."""

    address: int
    size: int
    objects: dict[int, int]
    """The offset of each, by its number."""
    copy: int = 0


class _Scratch:
    """Room for copies, kept from launch to launch, since fresh pages are slow."""

    def __init__(self) -> None:
        self._pages: mmap.mmap | None = None

    def place(self, spans: list[_Span]) -> None:
        """Each copy is aligned as its original is, and has a margin for stray accesses."""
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
    """It serves all launches with the same sizes and buffers. `sums` is where it is tallied."""

    def __init__(self, job: Job, code: TallyCode, sums: T, scratch: _Scratch) -> None:
        self.job = self._real = job
        self.code = code
        self.sums = sums
        self._scratch = scratch
        self._spans = _written_spans(job)
        # A pointer that is kept in memory leads to the original, so that is what must be used.
        self._is_in_place = job.manifest.looks_up_objects

    @property
    def writes_shared_memory(self) -> bool:
        return bool(self._spans)

    def prepare(self, launch: Launch, real: Job) -> None:
        """Call it before the real run."""
        self._real = real
        self.job.native.threads = real.native.threads
        self.job.native.first_and_last_group = real.native.first_and_last_group
        self.job.set_values(launch)
        if self._spans:
            self._scratch.place(self._spans)
        for span in self._spans:
            ctypes.memmove(span.copy, span.address, span.size)
            for number, offset in () if self._is_in_place else span.objects.items():
                self.job.objects[number].base = span.copy + offset

    def run(self, entry: int, totals: "ctypes.Array[c_uint64]", finish: int | None = None) -> bool:
        """Adds to `totals` and says so, unless the run ends early. See tally.c for the rest."""
        swapped = self._spans if self._is_in_place else []
        results = [ctypes.string_at(span.address, span.size) for span in swapped]
        for span in swapped:
            ctypes.memmove(span.address, span.copy, span.size)
        library().cs_begin_tally(self.job.kernel.entry, len(totals))
        self.job.native.entry = entry
        status = self._run_watched() if self.job.manifest.may_yield else self._run()
        for span, result in zip(swapped, results, strict=True):
            ctypes.memmove(span.address, result, span.size)
        is_whole = status == Status.CLEAN
        if not is_whole:
            ended = any(map(ends_launch, runtime.read_events()[0]))
            is_whole = status != Status.NO_MEMORY and not ended
            runtime.runtime().cs_reset()
        library().cs_end_tally(totals if is_whole else None, finish)
        return is_whole

    def _run(self) -> int:
        return int(runtime.runtime().cs_run(self.job.address))

    def _run_watched(self) -> int:
        limit = _PATIENCE_SECONDS + _PATIENCE_FACTOR * self._real.last_seconds
        watchdog = threading.Timer(limit, runtime.runtime().cs_request_stop)
        watchdog.start()
        status = self._run()
        watchdog.cancel()
        watchdog.join()
        # The request may have come just too late, and must not reach the next launch.
        return max(status, Status.HAS_OUTPUT)


def _written_spans(job: Job) -> list[_Span]:
    spans, written = [], job.written()
    for family in overlapping(list(job.buffers.items())):
        if any(buffer in written for _, buffer in family):
            starts = {number: job.objects[number].base or 0 for number, _ in family}
            first = min(starts.values())
            end = max(starts[number] + buffer.size for number, buffer in family)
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
            code, loaded = self._code(launch)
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

    def _code(self, launch: Launch) -> tuple[TallyCode, LoadedKernel]:
        program, name = launch.program, launch.kernel.name
        variant = self._variant(launch)
        key = (program.key, name, variant)
        if key not in self._loaded:
            if len(self._loaded) >= _MOST_KEPT:
                self._replays.clear()
                self._loaded.pop(next(iter(self._loaded)))[1].close()
            library()  # The kernel calls its functions.
            code = compile_tally(program, name, variant, self._kind)
            self._loaded[key] = code, LoadedKernel(code.kernel, code.kernel.library)
        return self._loaded[key]

    def _variant(self, launch: Launch) -> Variant:
        variant = variant_for(launch, Variant(self._checks))
        if math.prod(launch.global_size) >= MANY_ITEMS and has_regular_groups(launch):
            sizes = self._fixed_sizes.setdefault((launch.program.key, launch.kernel.name), set())
            if len(sizes) < _MOST_FIXED_SIZES:
                sizes.add(launch.local_size)
            if launch.local_size in sizes:
                return variant._replace(local_size=triple(launch.local_size, 1))
        return variant
