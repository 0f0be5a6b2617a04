"""Runs a kernel called `test` on the executor, in this process."""

from functools import cache
from pathlib import Path

from compiler.builtins.pictures import Picture

from clscope.compiler.build import build
from clscope.executor.engine import Executor
from clscope.executor.launch import BufferArgument, ImageLayout, Launch
from clscope.executor.memory import Storage
from clscope.settings import ALL_CHECKS, Settings


class _Device:
    def __init__(self, checks):
        self.settings = Settings(checks=checks, specialise="never")
        self.findings = []
        self.executor = Executor(self.settings, self.findings.append)
        self.build = cache(self._build)

    def _build(self, source, options):
        return build(source.encode(), options, Path.cwd(), self.settings)

    def run(self, source, arguments, count, options, group=1):
        self.findings.clear()
        program, given = self.build(source, options), tuple(map(_argument, arguments))
        launch = Launch(program, program.kernels["test"], given, (count,), (group,), (0,))
        assert self.executor.run(launch).completed, self.findings
        return list(map(_take_contents, given))


_device = cache(_Device)


def run_kernel(source, arguments, count, options="", group=1):
    """The contents of each argument afterwards. Each is bytes, a Picture or a sampler's bits."""
    return _device(()).run(source, arguments, count, options, group)


def check_kernel(source, arguments, count, options=""):
    """The contents, and the findings of all checks."""
    device = _device(ALL_CHECKS)
    return device.run(source, arguments, count, options), list(device.findings)


def _argument(value):
    if isinstance(value, int):
        return value.to_bytes(8, "little")
    is_image = isinstance(value, Picture)
    data = value.data if is_image else value
    storage = Storage(len(data), initialized=True)
    storage.view(0, len(data))[:] = data
    return BufferArgument(
        storage, 0, len(data), image=ImageLayout(**value.layout) if is_image else None
    )


def _take_contents(argument):
    if not isinstance(argument, BufferArgument):
        return None
    contents = bytes(argument.storage.view(0, argument.size))
    argument.storage.free()
    return contents
