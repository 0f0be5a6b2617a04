"""Runs a launch again on our own device, on copies of its inputs, to learn why it differs."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clscope.compiler.extension import Extension
from clscope.executor import runtime
from clscope.executor.engine import Executor
from clscope.executor.explain.context import LaunchContext
from clscope.executor.hooks import ExecutorHooks
from clscope.executor.jobs import Job
from clscope.executor.launch import BufferArgument, Launch
from clscope.executor.memory import Storage
from clscope.native import c_header
from clscope.results.findings import Finding, Stack, WorkItem
from clscope.settings import Settings
from clscope.tools.compare.nudging import Nudging
from clscope.tools.compare.replay import Outputs, Replay


class WatchedStore(ctypes.Structure):
    """The addresses to watch, and the last store to them."""

    _fields_ = tuple(
        (n, ctypes.c_uint64) for n in ("start", "end", "site", "group", "item", "count")
    )


class Store(NamedTuple):
    stack: Stack
    work_item: WorkItem
    count: int  # type: ignore[assignment]


@cache
def _library() -> ctypes.CDLL:
    source = Path(__file__).with_name("stores.c")
    return runtime.load_tool("compare", [source], [c_header.struct(WatchedStore)])


class _Hooks(ExecutorHooks):
    """What the next rerun is to do."""

    def __init__(self, extensions: tuple[Extension, ...]) -> None:
        self._extensions = extensions
        self.watched: tuple[int, int, int] | None = None
        """An argument's position, and the offset and size of some of its bytes."""
        self.store: Store | None = None

    def extensions(self, is_debug: bool) -> tuple[Extension, ...]:
        return self._extensions

    def prepare(self, job: Job) -> None:
        if self.watched:
            job.native.hooks = runtime.address_of(_library(), "cs_store_hooks")
            job.native.threads = 1
            for number in job.buffers:
                job.objects[number].write_size = 0

    def before(self, launch: Launch) -> Launch:
        if self.watched:
            position, offset, size = self.watched
            buffer = launch.arguments[position]
            assert isinstance(buffer, BufferArgument)
            start = buffer.storage.address + buffer.offset + offset
            state = WatchedStore.in_dll(_library(), "cs_watched")
            state.start, state.end, state.count = start, start + size, 0
        return launch

    def after(self, launch: Launch, job: Job) -> None:
        if self.watched and (last := WatchedStore.in_dll(_library(), "cs_watched")).count:
            context = LaunchContext(launch, job)
            work_item = context.work_item(last.group, last.item)
            self.store = Store(context.stack(last.site), work_item, last.count)


class Reruns:
    """Call it only while the device runs no launch."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(
            settings, checks=("memory",), kernels=(), launches=(), specialise="never", plugin=None
        )
        self._findings: list[Finding] = []
        self._executor: Callable[..., tuple[Executor, _Hooks]] = cache(self._new_executor)

    def nudged(self, launch: Launch, replay: Replay, bits: int, seconds: int) -> Outputs | None:
        """With so many bits of each real result disturbed. None if it does not end."""
        return self._run(self._executor((Nudging(bits),), kernel_timeout=seconds), launch, replay)

    def with_other_sub_groups(self, launch: Launch, replay: Replay, seconds: int) -> Outputs | None:
        width = 8 if self._settings.sub_group_size != 8 else 16
        executor = self._executor((), kernel_timeout=seconds, sub_group_size=width, warp=0)
        return self._run(executor, launch, replay)

    def numerics(self, launch: Launch, replay: Replay, seconds: int) -> list[Finding]:
        """The findings of that optional check."""
        self._findings.clear()
        executor = self._executor((), kernel_timeout=seconds, checks=("memory", "numerics"))
        self._run(executor, launch, replay)
        return [each for each in self._findings if each.kind != "timeout"]

    def last_store(
        self, launch: Launch, replay: Replay, watched: tuple[int, int, int], seconds: int
    ) -> Store | None:
        executor, hooks = self._executor((), kernel_timeout=seconds)
        hooks.watched, hooks.store = watched, None
        self._run((executor, hooks), launch, replay)
        return hooks.store

    def _new_executor(
        self, extensions: tuple[Extension, ...], **changes: object
    ) -> tuple[Executor, _Hooks]:
        settings, hooks = replace(self._settings, **changes), _Hooks(extensions)  # type: ignore[arg-type]
        return Executor(settings, self._findings.append, hooks=hooks), hooks

    def _run(self, pair: tuple[Executor, _Hooks], launch: Launch, replay: Replay) -> Outputs | None:
        executor = pair[0]
        with _copies(replay) as storages:
            arguments = tuple(
                replace(given, storage=storages[dumped.region], offset=dumped.offset)
                if isinstance(given, BufferArgument) and dumped.region is not None
                else given
                for given, dumped in zip(launch.arguments, replay.arguments, strict=True)
            )
            try:
                outcome = executor.run(
                    replace(launch, arguments=arguments, indirect=(), on_ready=None)
                )
            finally:
                executor.forget(launch.program)
                runtime.runtime().cs_reset()  # A timeout may have come as it ended.
            regions = tuple(bytes(each.view(0, each.size)) for each in storages)
        return replay.outputs(regions) if outcome.completed else None


@contextmanager
def _copies(replay: Replay) -> Iterator[list[Storage]]:
    storages: list[Storage] = []
    try:
        for data in replay.regions:
            storages.append(Storage(len(data), initialized=True))
            storages[-1].view(0, len(data))[:] = data
        yield storages
    finally:
        for storage in storages:
            storage.free()
