"""Runs kernels on clscope, in this process. No other file of the fuzzer imports clscope."""

import functools
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from clscope.compiler.backend import compile_kernel
from clscope.compiler.build import build
from clscope.compiler.frontend.spirv import translator
from clscope.compiler.program import Program
from clscope.compiler.targets.cpu import codegen
from clscope.compiler.variant import KERNEL_CHECKS, Variant
from clscope.errors import ClscopeError
from clscope.executor import launch as device
from clscope.executor.engine import Executor
from clscope.executor.memory import Storage
from clscope.executor.offload.engine import DeviceExecutor
from clscope.executor.offload.link import Lost
from clscope.executor.offload.pending import Listeners
from clscope.results.findings import Finding
from clscope.settings import RealDevice, Settings
from clscope.toolchain import cache, tools
from clscope.vendors.imitating import real_device
from fuzz.launch import Argument, Buffer, Fault, Launch, Local, Observed, View
from fuzz.trials import CHECK_SETS, FORMS, Trial

_UNMODELLED = (
    "conversion-overflow",
    "not-a-number",
    "signed-overflow",
    "builtin-domain",
    "aliased-arguments",
)
"""The model predicts none of these. Their checks run to show that they change nothing else."""


class OnDevice:
    """Stands in for `Executor`, and runs launches as `check --device` does, but with no fallback.
    All for one device share a driver, which is slow to start."""

    def __init__(self, settings: Settings, report: Callable[[Finding], None]) -> None:
        self._report = report
        self._executor, self._findings = _connected(settings.device)
        self._executor._settings = self._executor._pending._settings = settings

    def run(self, launch: device.Launch) -> device.Outcome:
        for buffer in launch.buffers():  # The caller may have filled it anew.
            if not buffer.storage.is_stale:
                self._executor.twins.push(buffer.storage, 0, buffer.storage.size)
        self._findings.clear()
        try:
            outcome = self._executor.run(launch, waits=True)
        except Lost:
            _connected.cache_clear()
            raise
        for finding in self._findings:
            self._report(finding)
        return outcome

    def forget(self, program: Program) -> None:
        self._executor.forget(program)


def _fail(error: Exception) -> None:
    raise error


@functools.cache
def _connected(real: RealDevice) -> tuple[DeviceExecutor, list[Finding]]:
    findings: list[Finding] = []
    listeners = Listeners(findings.append, print, _fail)
    return DeviceExecutor(Settings().on(real), listeners, lambda *_: None), findings


installed = functools.cache(real_device)


class _Buffers:
    """Keeps buffers from one launch to the next where it can, as a host program would, since only
    then does clscope reuse what it prepared for a launch."""

    def __init__(self) -> None:
        self.storages: dict[int, Storage] = {}
        self._arguments: dict[tuple[Storage, View], device.BufferArgument] = {}
        self._made: list[Storage] = []

    def fill(self, number: int, buffer: Buffer) -> None:
        size, storage = len(buffer.contents), self.storages.get(number)
        if not storage or storage.size != size or buffer.is_unset:
            storage = self.storages[number] = Storage(size)
            self._made.append(storage)
        if not buffer.is_unset:
            storage.view(0, size)[:] = buffer.contents.tobytes()
            storage.mark_initialized(0, size)

    def argument(self, given: Argument) -> device.LaunchArgument:
        if isinstance(given, View):
            storage = self.storages[given.buffer]
            new = device.BufferArgument(storage, given.offset, given.size)
            return self._arguments.setdefault((storage, given), new)
        return device.LocalArgument(given.size) if isinstance(given, Local) else given.tobytes()

    def free(self) -> None:
        for storage in self._made:
            storage.free()


def run(source: str, launches: Sequence[Launch], trial: Trial, options: str = "") -> list[Observed]:
    """One executor makes all the launches, so that code can outlive the launch it was made for."""
    settings = Settings(CHECK_SETS[trial.checks], threads=trial.threads, **FORMS[trial.form])
    if trial.device:
        settings = settings.on(installed(trial.device))
    given = to_spirv(source, "-g", "-cl-std=CL1.2") if trial.as_spirv else source.encode()
    program = build(given, options, Path.cwd(), settings)
    (kernel,) = program.kernels.values()
    findings: list[Finding] = []
    executor = (OnDevice if trial.device else Executor)(settings, findings.append)
    buffers, observed = _Buffers(), []
    try:
        for number, launch in enumerate(launches, 1):
            for position, buffer in enumerate(launch.buffers):
                buffers.fill(position, buffer)
            arguments = tuple(map(buffers.argument, launch.arguments))
            executor.run(device.Launch(program, kernel, arguments, *launch.range, number))
            storages = [buffers.storages[position] for position in range(len(launch.buffers))]
            contents = [np.array(storage.view(0, storage.size), "u1") for storage in storages]
            observed.append(Observed(contents, frozenset(_faults(findings))))
            findings.clear()
    finally:
        executor.forget(program)
        buffers.free()
    return observed


def to_spirv(source: str | Path, *options: str) -> bytes:
    """Compiles OpenCL C with Debian's clang, which is another than clscope's own."""
    with tools.scratch_folder() as folder:
        if isinstance(source, str):
            (folder / "k.cl").write_text(source)
        file = source if isinstance(source, Path) else "k.cl"
        compiling = "clang-15", "-target", "spir64", "-emit-llvm", "-c", "-w", "-O0", *options, file
        translating = translator.program(), "--spirv-max-version=1.4", "k.bc"
        for command in (*compiling, "-o", "k.bc"), (*translating, "-o", "k.spv"):
            subprocess.run(command, cwd=folder, check=True)
        return (folder / "k.spv").read_bytes()


def compile_all(module: bytes) -> bool:
    """Builds SPIR-V, and compiles its kernels with all checks. False if that is refused."""
    try:
        program = build(module, "", Path.cwd(), Settings())
        for kernel in program.kernels:
            compile_kernel(program, kernel, Variant(KERNEL_CHECKS))
    except ClscopeError:
        return False
    return True


def _faults(findings: list[Finding]) -> Iterator[Fault]:
    for finding in findings:
        if finding.kind in _UNMODELLED:
            continue
        yield Fault(finding.kind, finding.stack[0].line if finding.stack else 0)
        if finding.kind == "data-race" and finding.other_stack:
            yield Fault(finding.kind, finding.other_stack[0].line)


def clear_cache() -> None:
    cache.clear()


def is_vectorised(source: str, launch: Launch, checks: str) -> bool:
    """Whether LLVM vectorises a loop of the general form, which must not be in the cache."""
    with mock.patch.object(codegen, "build_library", wraps=codegen.build_library) as spy:
        run(source, [launch], Trial("general", checks, 1))
    arguments = [*codegen.clang_arguments(True), "-Rpass=loop-vectorize", "-S", "-o", "-"]
    compiled = tools.checked_clang(arguments, stdin=spy.call_args.args[0].encode())
    return b"vectorized loop" in compiled.stderr
