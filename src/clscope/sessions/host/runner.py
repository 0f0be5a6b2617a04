"""Runs and times tasks on one device."""

import functools
import hashlib
import math
import os
import re
import time
from pathlib import Path
from typing import Any

from clscope.charsets import is_encodable
from clscope.compiler.frontend.options import quoted
from clscope.errors import ClscopeError
from clscope.sessions.host.job import (
    BuildRequest,
    LaunchStep,
    ProgressCallback,
    StepArgument,
    Task,
    Times,
)
from clscope.sessions.host.memory import HostMemory, call_at, cl

_WARM_SECONDS = 0.1
"""A GPU leaves its idle clocks, and a CPU's threads settle, only after some work."""


def find_device(name: str) -> Any:
    """By a part of its name or its platform's, or else as $PYOPENCL_CTX says, or else the first."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    places: dict[str, Any] = {}
    for number, platform in enumerate(platforms):
        try:
            places |= {f"{number}:{n}": each for n, each in enumerate(platform.get_devices())}
        except cl.Error:
            continue
    for device in places.values():
        names = f"{device.platform.name} {device.platform.version} {device.name}"
        if name.lower() in names.lower():
            return device if name else places.get(os.environ.get("PYOPENCL_CTX", ""), device)
    raise ClscopeError(f"no OpenCL device is called `{name}`" if name else "no OpenCL device")


def describe(device: Any) -> dict[str, str]:
    return {
        "Platform": device.platform.name.strip(),
        "Device": device.name.strip(),
        "Version": device.version.strip(),
        "Driver": device.driver_version.strip(),
        "Compute units": str(device.max_compute_units),
        "Clock": f"{device.max_clock_frequency} MHz",
        "Global memory": f"{device.global_mem_size >> 20:,} MiB",
        "Local memory": f"{device.local_mem_size >> 10:,} KiB",
        "Largest work-group": str(device.max_work_group_size),
    }


def _seconds(event: Any) -> float:
    return float(event.profile.end - event.profile.start) * 1e-9


@functools.cache
def _descriptor_path(folder: str) -> str:
    """A path to the folder with no special characters, valid for as long as this process lives."""
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_PATH)}"


class TaskRunner:
    def __init__(self, device: Any, folder: Path, *, timed: bool) -> None:
        self._device, self._folder, self._timed = device, folder, timed
        self._is_ours = "clscope" in device.platform.version  # Its name may be imitated.
        properties = cl.command_queue_properties.PROFILING_ENABLE if timed else 0
        # It is kept because in Intel's runtime a queue does not keep its context valid.
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context, properties=properties)
        self._programs: dict[BuildRequest, tuple[Any, float]] = {}
        self._busy_seconds = 0.0

    def run(
        self, task: Task, progress: ProgressCallback, keep: bool
    ) -> tuple[dict[str, str], Times]:
        """Returns the files of the outputs, which are saved only with `keep`, and the times."""
        if not self._is_ours and any(block.released for block in task.blocks):
            raise ClscopeError("it uses a released buffer, which only clscope's device survives")
        progress("building", 0)
        program, build_time = self._program(task.build)
        progress("allocating", 0)
        memory = HostMemory(self._queue, task.blocks, self._folder)
        samplers: list[Any] = []
        kernels = [call_at(s.site, self._kernel, program, s, memory, samplers) for s in task.steps]
        if not self._timed:
            progress("running", 0)
            self._iterate(task, memory, kernels)
            return {n: self._save(memory.read(n)[0]) for n in task.outputs if keep}, Times()
        warmed = 0
        while warmed < task.warm_up or (task.warm_up and self._busy_seconds < _WARM_SECONDS):
            progress("running", 0)
            started, warmed = time.perf_counter(), warmed + 1
            self._iterate(task, memory, kernels)
            for name in task.outputs:
                memory.read(name)
            self._busy_seconds += time.perf_counter() - started
        steps, writes, reads = [], [], []
        for done in range(task.iterations):
            progress("running", done / task.iterations)
            written, launched = self._iterate(task, memory, kernels)
            read = {name: memory.read(name) for name in task.outputs}
            steps.append(tuple(map(_seconds, launched)))
            writes.append(float(sum(map(_seconds, written))))
            reads.append(float(sum(_seconds(event) for _, event in read.values())))
        outputs = {name: self._save(data) for name, (data, _) in read.items() if keep}
        return outputs, Times(build_time, tuple(steps), tuple(writes), tuple(reads))

    def _iterate(
        self, task: Task, memory: HostMemory, kernels: list[Any]
    ) -> tuple[list[Any], list[Any]]:
        """Runs the task once. Returns the events of the writes, and those of the launches."""
        written = memory.write(everything=self._timed or not self._is_ours)
        memory.release_early()
        pairs = zip(kernels, task.steps, strict=True)
        events = [call_at(step.site, self._launch, kernel, step) for kernel, step in pairs]
        try:
            call_at(task.steps[-1].site, self._queue.finish)
        except cl.Error as error:
            # NVIDIA's driver answers a bad address with CL_INVALID_COMMAND_QUEUE.
            raise ClscopeError(f"a kernel crashed on the device ({error})") from None
        for step, event in zip(task.steps, events, strict=True):
            if (status := event.command_execution_status) < 0:
                code = cl.status_code.to_string(status, "error %d")
                how = "was stopped" if self._is_ours else f"failed with {code}"
                raise ClscopeError(f"`{step.kernel}` {how}")
        return written, events

    def _save(self, data: Any) -> str:
        name = f"{hashlib.sha256(data).hexdigest()[:32]}.bin"
        if not (self._folder / name).exists():
            data.tofile(self._folder / f"{name}.part")
            os.replace(self._folder / f"{name}.part", self._folder / name)
        return name

    def _program(self, build: BuildRequest) -> tuple[Any, float]:
        if build not in self._programs:
            content, context = (self._folder / build.file).read_bytes(), self._queue.context
            if build.is_binary and not self._is_ours:
                raise ClscopeError("its program is a binary, which only clscope's device can run")
            if os.path.isdir(build.directory):
                os.chdir(build.directory)
            options = [build.options, *map(self._include_option, build.include_paths)]
            given = ([self._device], [content]) if build.is_binary else (content,)
            program, started = call_at(build.site, cl.Program, context, *given), time.perf_counter()
            call_at(build.site, program.build, options)
            self._programs[build] = program, time.perf_counter() - started
        return self._programs[build]

    def _include_option(self, path: str) -> str:
        """Runtimes disagree on quoting, so a path that would need it is replaced by a plain one."""
        if not is_encodable(path):  # PyOpenCL takes no other options.
            path = os.path.relpath(os.path.realpath(path))
        if re.fullmatch(r"[\w/.+-]+", path, re.ASCII):
            return f"-I {path}"
        if self._is_ours and is_encodable(path):
            return f"-I {quoted(path)}"
        return f"-I {_descriptor_path(os.path.abspath(path))}" if os.path.isdir(path) else ""

    def _kernel(
        self, program: Any, step: LaunchStep, memory: HostMemory, samplers: list[Any]
    ) -> Any:
        kernel = cl.Kernel(program, step.symbol or step.kernel)
        for index, argument in enumerate(step.arguments):
            kernel.set_arg(index, self._argument(argument, memory, samplers))
        if not self._is_ours:  # clscope's device explains its own refusals.
            self._require_fit(kernel, step)
        return kernel

    def _argument(self, argument: StepArgument, memory: HostMemory, samplers: list[Any]) -> Any:
        if argument.block is not None:
            return memory.objects[argument.block]
        if argument.value is not None:
            return bytes.fromhex(argument.value)
        if argument.local_size is not None:
            return cl.LocalMemory(argument.local_size)
        if argument.sampler:
            samplers.append(cl.Sampler(self._queue.context, *argument.sampler))
            return samplers[-1]
        return None

    def _require_fit(self, kernel: Any, step: LaunchStep) -> None:
        """Refuses a launch that is past the device's limits, on which some runtimes would abort."""
        device, name = self._device, step.kernel
        needed = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
        if needed > device.local_mem_size:
            raise ClscopeError(
                f"`{name}` needs {needed} bytes of local memory, and the device has "
                f"{device.local_mem_size}"
            )
        limits = device.max_work_item_sizes
        if math.prod(step.local_size) > device.max_work_group_size or any(
            size > limit for size, limit in zip(step.local_size, limits, strict=False)
        ):
            raise ClscopeError(
                f"the local size is too large: the device allows {device.max_work_group_size} "
                f"work-items, and {limits} in each dimension"
            )

    def _launch(self, kernel: Any, step: LaunchStep) -> Any:
        sizes = (step.global_size, step.local_size or None, step.offset or None)
        try:
            return cl.enqueue_nd_range_kernel(self._queue, kernel, *sizes)
        except cl.Error as error:
            query = cl.kernel_work_group_info.WORK_GROUP_SIZE
            codes = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.OUT_OF_RESOURCES)
            largest = kernel.get_work_group_info(query, self._device) if error.code in codes else 0
            if 0 < largest < math.prod(step.local_size):
                raise ClscopeError(
                    f"the local size is too large: the device allows `{step.kernel}` {largest} "
                    "work-items"
                ) from None
            raise
