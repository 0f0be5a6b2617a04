"""A launch with its inputs, as plain data that another process can run."""

import re
from dataclasses import dataclass

import numpy as np

from clscope.compiler.builtins.pixels import PIXEL_SIZES
from clscope.compiler.recipes import Recipe, with_permanent_options
from clscope.compiler.signature import KernelSignature
from clscope.executor.launch import ImageLayout, Launch
from clscope.tools.capture.observer import DumpedArgument
from clscope.tools.compare.scratch import Data, Scratch, Span

_VARIABLE = re.compile(rb"addrspace\(1\) (externally_initialized )?global ")

Outputs = dict[int, Data]
"""By the positions of the arguments. An image has no padding between its rows."""


class NotComparable(Exception):
    """Its text goes on from "it was not compared, because"."""


@dataclass(frozen=True)
class Replay:
    program: str
    """The same for the same program."""
    recipe: Recipe
    kernel: KernelSignature
    arguments: tuple[DumpedArgument, ...]
    regions: tuple[Data, ...]
    """The memory before the launch."""
    spans: tuple[Span, ...]
    """Where that lies in the `Scratch`."""
    sizes: tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]
    """The global size, the local size and the offset."""
    written: tuple[int, ...]
    """The arguments that the kernel may write. Of several that are the same, only the first."""

    def content(self, position: int, regions: tuple[Data, ...] = ()) -> Data:
        """An argument's bytes in these regions, or before the launch."""
        argument = self.arguments[position]
        assert argument.region is not None
        start, end = argument.offset + argument.pointer_offset, argument.offset + argument.size
        data = (regions or self.regions)[argument.region][start:end]
        return _without_pitch(data, argument.image) if argument.image else data

    def outputs(self, regions: tuple[Data, ...]) -> Outputs:
        return {position: self.content(position, regions) for position in self.written}


def _without_pitch(data: Data, layout: ImageLayout) -> bytes:
    row = layout.width * PIXEL_SIZES[layout.channel_order, layout.channel_type]
    shape = layout.depth * layout.array_size, layout.height, row
    return np.ndarray(shape, np.uint8, data, 0, (layout.slice_pitch, layout.row_pitch, 1)).tobytes()


def replay_of(
    launch: Launch, arguments: tuple[DumpedArgument, ...], scratch: Scratch, spans: tuple[Span, ...]
) -> Replay:
    """For a launch that has run."""
    program, effects = launch.program, launch.effects
    if not (program.recipe and effects):
        raise NotComparable("its program is a binary of an earlier clscope")
    if _VARIABLE.search(program.ir_bytes):
        raise NotComparable("its program has variables that last from one launch to the next")
    if launch.indirect and (effects.indirect.reads or effects.indirect.writes):
        raise NotComparable("it may follow pointers that are kept in memory")
    if any(argument.released for argument in arguments):
        raise NotComparable("one of its arguments was released")
    written = {
        argument: position
        for position, argument in reversed(list(enumerate(arguments)))
        if argument.region is not None and effects.arguments[position].writes
    }
    return Replay(
        program.key,
        with_permanent_options(program.recipe),
        launch.kernel,
        arguments,
        tuple(map(scratch.view, spans)),
        spans,
        (launch.global_size, launch.local_size, launch.global_offset),
        tuple(sorted(written.values())),
    )
