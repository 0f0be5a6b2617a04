"""Profiles kernels in this process, through the device's observer and the launcher's builder."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clscope.compiler.build import build
from clscope.device.commands.observers import LaunchActivity, observed
from clscope.executor.engine import Executor
from clscope.executor.launch import Launch
from clscope.profiles.model import Profile
from clscope.results import messages
from clscope.settings import Settings
from clscope.tools.profiler import builder
from clscope.tools.profiler.messages import HostProfiled, KernelProfiled
from clscope.tools.profiler.options import Profiling
from clscope.tools.profiler.plugin import ProfilerPlugin
from support.kernels import Buffer


@dataclass
class Observed:
    messages: list
    findings: list
    arrays: list
    printed: str
    profile: Profile | None = None

    @property
    def kernel(self):
        (only,) = self.profile.kernels
        return only

    def line(self, number):
        return next(line for line in self.kernel.lines if line.line == number)

    @property
    def hints(self):
        return [(hint.kind, hint.line) for hint in self.profile.hints]


def line_of(source, text):
    (number,) = (n for n, line in enumerate(source.splitlines(), 1) if text in line)
    return number


def _argument(value):
    if isinstance(value, int | float):
        value = np.int32(value) if isinstance(value, int) else np.float32(value)
    if isinstance(value, Buffer):
        return value.argument
    return value.tobytes() if isinstance(value, np.generic) else value


def observe(settings, source, total, local, *arguments, name=None, options="", launches=1, beat=1):
    """The arguments are as for `run_kernel`. Launches start at multiples of `beat` nanoseconds."""
    sent, findings, printed = [], [], b""
    program = build(source.encode(), options, Path.cwd(), settings)
    kernel = program.kernels[name] if name else next(iter(program.kernels.values()))
    held = [Buffer(value) if isinstance(value, np.ndarray) else value for value in arguments]
    total, local = ((size,) if isinstance(size, int) else size for size in (total, local))
    launch = Launch(program, kernel, tuple(map(_argument, held)), total, local, (0,) * len(total))
    *_, observer = settings.plugin.observers(
        settings, lambda m: sent.append(messages.decode(messages.encode(m)))
    )
    executor = Executor(settings, findings.append)
    for _ in range(launches):
        activity = LaunchActivity(launch)
        with observed([observer], activity):
            start = -(-time.monotonic_ns() // beat) * beat
            while time.monotonic_ns() < start:
                pass
            activity.outcome = executor.run(launch, observer.ready)
        printed += activity.outcome.printed
    observer.close()
    executor.forget(program)
    arrays = [value.array if isinstance(value, Buffer) else None for value in held]
    return Observed(sent, findings, arrays, printed.decode())


def profile_kernel(*launch, counts=False, warp=0, period=Profiling.period, **more):
    wanted = Profiling(period, counts, warp)
    run = observe(Settings(checks=(), plugin=ProfilerPlugin(wanted)), *launch, **more)
    recording = builder.Recording(0)
    recording.kernels = [each for each in run.messages if isinstance(each, KernelProfiled)]
    recording.hosts = [(1, each) for each in run.messages if isinstance(each, HostProfiled)]
    run.profile = builder.build("test", recording, wanted)
    return run
