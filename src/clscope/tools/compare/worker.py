"""The process in which a vendor's runtime runs launches, with its own code for them.

`python -m clscope.tools.compare.worker SOCKET SCRATCH PLATFORM DEVICE` answers each request with
("done", None), ("refused", why) or ("failed", why). It says ("built", None) in between.
"""

import contextlib
import os
import select
import sys
import threading
import warnings
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pyopencl as cl

from clscope.charsets import encode_bytewise
from clscope.compiler.builtins.image_rules import SamplerBits
from clscope.compiler.frontend.options import quoted
from clscope.compiler.recipes import CompileRecipe, LinkRecipe, Recipe
from clscope.executor.launch import ImageLayout
from clscope.files import is_spirv
from clscope.sessions.file.images import KINDS
from clscope.tools.compare.replay import NotComparable, Replay
from clscope.tools.compare.scratch import Data, Scratch

_KEPT_PROGRAMS = 256
_KEPT_BUFFERS = 12
_READS_AND_WRITES = cl.mem_flags.READ_WRITE
_ACCESS = {"read_only": cl.mem_flags.READ_ONLY, "write_only": cl.mem_flags.WRITE_ONLY}


class Runner:
    def __init__(self, platform: int, index: int) -> None:
        self._context = cl.Context([cl.get_platforms()[platform].get_devices()[index]])
        self._queue = cl.CommandQueue(self._context)
        self._programs: dict[tuple[str, str], Any] = {}
        self._kernels: dict[tuple[Any, str], Any] = {}
        self._spare: list[Any] = []
        self._in_use: list[Any] = []

    def kernel(self, replay: Replay, options: str) -> Any:
        """`options` are added to the program's."""
        if len(self._programs) > _KEPT_PROGRAMS:
            self._programs, self._kernels = {}, {}
        if (key := (replay.program, options)) not in self._programs:
            self._programs[key] = self._made(replay.recipe, options, is_whole=True)
        program, name = self._programs[key], replay.kernel.entry_point
        if (program, name) not in self._kernels:
            self._kernels[program, name] = cl.Kernel(program, name)
        return self._kernels[program, name]

    def _made(self, recipe: Recipe, added: str, *, is_whole: bool) -> Any:
        """PyOpenCL's own `Program` would add options, and keep binaries in a cache."""
        if isinstance(recipe, LinkRecipe):
            parts = [self._made(each, added, is_whole=False) for each in recipe.inputs]
            return cl._cl._Program.link(self._context, parts, recipe.options.encode(), None)
        os.chdir(recipe.directory)
        folders = [*recipe.include_paths, *filter(None, [os.path.dirname(recipe.path)])]
        words = recipe.options.replace("\n", " "), *(f"-I {quoted(f)}" for f in folders), added
        options, program = os.fsencode(" ".join(words).strip()), self._created(recipe.source)
        try:
            if is_whole:
                program._build(options, None)
            else:
                program.compile(options, None, self._headers(recipe))
        except cl.Error as error:
            log = program.get_build_info(self._context.devices[0], cl.program_build_info.LOG)
            raise NotComparable(f"{error}\n{log}") from None
        return program

    def _headers(self, recipe: CompileRecipe) -> list[tuple[str, Any]]:
        return [(name, self._created(text)) for name, text in recipe.headers.items()]

    def _created(self, text: str) -> Any:
        source = encode_bytewise(text)
        if is_spirv(source):
            return cl._cl._create_program_with_il(self._context, source)
        return cl._cl._Program(self._context, source.decode(errors="replace"))

    def enqueue(self, kernel: Any, replay: Replay) -> list[Any]:
        """Returns the arguments."""
        self._spare, self._in_use = [*self._in_use, *self._spare][:_KEPT_BUFFERS], []
        made: dict[object, Any] = {}
        values = []
        for position, argument in enumerate(replay.arguments):
            if argument.region is None:
                values.append(self._value(replay, position))
            else:
                values.append(made.get(argument) or self._memory(replay, position, made))
                made[argument] = values[-1]
            kernel.set_arg(position, values[-1])
        cl.enqueue_nd_range_kernel(self._queue, kernel, *replay.sizes)
        return values

    def _value(self, replay: Replay, position: int) -> Any:
        argument = replay.arguments[position]
        if argument.local_size is not None:
            return cl.LocalMemory(argument.local_size)
        if argument.value is None:
            return None
        data = bytes.fromhex(argument.value)
        if replay.kernel.parameters[position].kind != "sampler":
            return np.frombuffer(data, np.uint8)
        addressing = cl.addressing_mode.NONE + (data[0] & SamplerBits.ADDRESSING) // 2
        is_linear = data[0] & SamplerBits.FILTER_LINEAR
        filtering = cl.filter_mode.LINEAR if is_linear else cl.filter_mode.NEAREST
        return cl.Sampler(
            self._context, bool(data[0] & SamplerBits.NORMALIZED), addressing, filtering
        )

    def _memory(self, replay: Replay, position: int, made: dict[object, Any]) -> Any:
        argument = replay.arguments[position]
        assert argument.region is not None
        sharers = {each for each in replay.arguments if each.region == argument.region}
        if any(each.image for each in sharers) and len(sharers) > 1:
            raise NotComparable("an image shares its memory with another argument")
        if argument.image:
            return self._image(replay, position, argument.image)
        if len(sharers) == 1 and not argument.pointer_offset:
            return self._buffer(replay.content(position))
        if argument.region not in made:
            made[argument.region] = self._buffer(replay.regions[argument.region])
        start, size = argument.pointer_offset, argument.size - argument.pointer_offset
        return made[argument.region].get_sub_region(argument.offset + start, size)

    def _buffer(self, data: Data) -> Any:
        """One that an earlier launch has left, if there is one of this size."""
        spare = next((each for each in self._spare if each.size == len(data)), None)
        if spare:
            self._spare.remove(spare)
        self._in_use.append(spare or cl.Buffer(self._context, _READS_AND_WRITES, len(data)))
        cl.enqueue_copy(self._queue, self._in_use[-1], data)
        return self._in_use[-1]

    def _image(self, replay: Replay, position: int, layout: ImageLayout) -> Any:
        parameter, data = replay.kernel.parameters[position], replay.content(position)
        description: Any = cl.ImageDescriptor()
        description.image_type = KINDS[parameter.type_name][0]
        description.shape = layout.width, layout.height, layout.depth
        description.array_size, description.pitches = layout.array_size, (0, 0)
        description.num_mip_levels = description.num_samples = 0
        flags: Any = _ACCESS.get(parameter.access, _READS_AND_WRITES)
        is_over_buffer = parameter.type_name == "image1d_buffer_t"
        description.buffer = under = self._buffer(data) if is_over_buffer else None
        format = cl.ImageFormat(layout.channel_order, layout.channel_type)
        flags |= 0 if under else cl.mem_flags.COPY_HOST_PTR
        return cl.Image(
            self._context, flags, format, desc=description, hostbuf=None if under else data
        )

    def read(self, replay: Replay, values: list[Any], targets: dict[int, memoryview]) -> None:
        self._queue.finish()
        for position, data in targets.items():
            if layout := replay.arguments[position].image:
                sizes = {
                    "layers": layout.array_size,
                    "depth": layout.depth,
                    "height": layout.height,
                }
                extents = KINDS[replay.kernel.parameters[position].type_name][1][::-1]
                region = tuple(sizes.get(name, layout.width) for name in extents)
                cl.enqueue_copy(self._queue, data, values[position], origin=(0,), region=region)
            else:
                cl.enqueue_copy(self._queue, data, values[position])


def _reason(error: Exception) -> str:
    lines = str(error).splitlines() or [type(error).__name__]
    return next((line for line in lines if "error:" in line), lines[0]).strip()[:300]


def _answer(runner: Runner, connection: Connection, scratch: Scratch) -> tuple[str, Any]:
    replay, targets, options = connection.recv()
    replay = replace(replay, regions=tuple(map(scratch.view, replay.spans)))
    try:
        kernel = runner.kernel(replay, options)
    except (cl.Error, NotComparable, OSError) as error:
        return "refused", f"cannot build its program: {_reason(error)}"
    connection.send(("built", None))
    try:
        values = runner.enqueue(kernel, replay)
    except (cl.Error, NotComparable) as error:
        return "refused", f"cannot launch it: {_reason(error)}"
    try:
        runner.read(replay, values, {at: scratch.view(span) for at, span in targets.items()})
    except cl.Error as error:
        return "failed", f"fails ({_reason(error)})"
    return "done", None


def _end_with(socket: int) -> None:
    """A kernel that hangs must not outlive the device."""
    watcher = select.poll()
    watcher.register(socket, select.POLLHUP)
    watcher.poll()
    os._exit(0)  # Some runtimes hang or crash in their destructors.


def _main(socket: int, memory: int, platform: int, index: int) -> None:
    warnings.simplefilter("ignore")
    (watcher := threading.Thread(target=_end_with, args=(socket,), daemon=True)).start()
    runner, connection, scratch = Runner(platform, index), Connection(socket), Scratch(memory)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            connection.send(_answer(runner, connection, scratch))
    watcher.join()


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
