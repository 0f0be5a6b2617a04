"""Runs kernels in this process, with no host program and no device: quick, for many small tests."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from clscope.compiler.build import build
from clscope.executor.engine import Executor
from clscope.executor.launch import BufferArgument, Launch, LocalArgument
from clscope.executor.memory import Storage
from clscope.settings import Settings, parse_checks
from fuzz.adapter import OnDevice, installed

DTYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
}  # fmt: skip


FORMS = {
    "general": {"specialise": "never"},
    "specialised": {"specialise": "always", "threads": 1},
    "audited": {"specialise": "always", "audit": True},
    "debug": {"debug": True},
}
"""Settings for the ways in which a kernel is compiled."""


class Buffer:
    """From an array, or from a count of unset elements."""

    def __init__(self, contents, dtype="i4", **flags):
        is_unset = isinstance(contents, int)
        data = np.zeros(contents, dtype) if is_unset else np.ascontiguousarray(contents)
        self.dtype = data.dtype
        self.storage = Storage(data.nbytes, initialized=not is_unset)
        self.storage.view(0, data.nbytes)[:] = data.tobytes()
        self.argument = BufferArgument(self.storage, 0, data.nbytes, **flags)

    @property
    def array(self):
        return np.frombuffer(bytes(self.storage.view(0, self.storage.size)), self.dtype)

    def __del__(self):
        self.storage.free()


@dataclass
class Run:
    findings: list = field(default_factory=list)
    arrays: list = field(default_factory=list)
    """The contents of each buffer argument afterwards; None for other arguments."""
    printed: str = ""
    completed: bool = True

    @property
    def kinds(self):
        return sorted(finding.kind for finding in self.findings)

    @property
    def lines(self):
        stacks = [stack for f in self.findings for stack in (f.stack, f.other_stack) if stack]
        return {stack[0].line for stack in stacks}


def argument_of(value):
    if isinstance(value, Buffer):
        return value.argument
    if isinstance(value, int | float):
        value = np.int32(value) if isinstance(value, int) else np.float32(value)
    return value.tobytes() if isinstance(value, np.generic) else value


def sizes_of(value):
    return (value,) if isinstance(value, int) else tuple(value)


def run_kernel(
    source, global_size, local_size, *arguments, name=None, options="", offset=None, **settings
):
    """Arrays become buffers, and Python numbers int or float. `settings` go to `Settings`, but
    for `on`, the name of a real device. $CLSCOPE_TEST_DEVICE gives its default."""
    on = settings.pop("on", None if settings.get("debug") else os.getenv("CLSCOPE_TEST_DEVICE"))
    chosen, run = Settings(**settings).on(installed(on) if on else None), Run()
    program = build(
        source if isinstance(source, bytes) else source.encode(), options, Path.cwd(), chosen
    )
    kernel = program.kernels[name] if name else next(iter(program.kernels.values()))
    held = [Buffer(value) if isinstance(value, np.ndarray) else value for value in arguments]
    total = sizes_of(global_size)
    offsets = sizes_of(offset) if offset else (0,) * len(total)
    launch = Launch(
        program, kernel, tuple(map(argument_of, held)), total, sizes_of(local_size), offsets
    )
    executor = (OnDevice if on else Executor)(chosen, run.findings.append)
    outcome = executor.run(launch)
    executor.forget(program)
    run.arrays = [value.array if isinstance(value, Buffer) else None for value in held]
    run.printed, run.completed = outcome.printed.decode(), outcome.completed
    return run


@dataclass
class Case:
    """A kernel with a header that says how to run it: see tests/cases/README.md."""

    path: Path

    def __post_init__(self):
        self.source = self.path.read_text()
        self.header = {}
        for key, value in re.findall(r"^// (\w+): (.*)", self.source, re.M):
            self.header.setdefault(key, []).append(value.strip())
        self.expected = self.header["expect"][0]
        lines = enumerate(self.source.splitlines(), 1)
        self.marked = {number for number, line in lines if "<- here" in line}

    def run(self, module=None, **settings):
        """`module` is SPIR-V that stands in for the source."""
        sizes = [tuple(map(int, self.header[key][0].split())) for key in ("global", "local")]
        arguments = map(_case_argument, self.header.get("arg", ()))
        options = " ".join(self.header.get("options", ()))
        name = self.header["kernel"][0]
        if "flags" in self.header:
            checks = self.header["flags"][0].removeprefix("--checks ")
            settings = {"checks": parse_checks(checks), **settings}
        return run_kernel(
            module or self.source, *sizes, *arguments, name=name, options=options, **settings
        )

    def sums(self):
        pairs = (result.split(" sum=") for result in self.header.get("result", ()))
        return {int(position): float(total) for position, total in pairs}


def _case_argument(spec):
    match spec.split():
        case ["null"]:
            return None
        case ["local", size]:
            return LocalArgument(int(size))
        case ["buffer", scalar, count, start, *access]:
            flags = {"readable": access != ["write_only"], "writable": access != ["read_only"]}
            return Buffer(_contents(DTYPES[scalar], int(count), start), DTYPES[scalar], **flags)
        case [type_name, values]:
            values += ",0" * type_name.endswith("3")
            return np.array(values.split(","), DTYPES[type_name.rstrip("0123456789")]).tobytes()
    raise ValueError(f"unknown argument: {spec}")


def _contents(dtype, count, start):
    if start == "uninit":
        return count
    if start == "iota":
        return np.arange(count).astype(dtype)
    return np.resize(np.array((start.partition("=")[2] or "0").split(","), dtype), count)
