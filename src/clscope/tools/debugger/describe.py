"""A launch, as gdb needs to know it and `cl info` shows it."""

import struct

from clscope.compiler.signature import Parameter
from clscope.compiler.targets.cpu.manifest import Manifest
from clscope.device.api import formats
from clscope.executor.explain.context import point
from clscope.executor.launch import BufferArgument, Launch, LaunchArgument, LocalArgument
from clscope.results.findings import Frame
from clscope.results.host_frames import host_place
from clscope.sessions.file import images
from clscope.views import wording
from clscope.views.text import counted, printable


def describe_launch(launch: Launch, manifest: Manifest) -> dict[str, object]:
    kernel = launch.kernel
    sizes = f"global size {point(launch.global_size)}, local size {point(launch.local_size)}"
    if any(launch.global_offset):
        sizes += f", offset {point(launch.global_offset)}"
    host = launch.host_stack()
    return {
        "kernel": kernel.name,
        "number": launch.number,
        "global_size": launch.global_size,
        "local_size": launch.local_size,
        "global_offset": launch.global_offset,
        "sizes": sizes,
        "waits": bool(manifest.barriers or manifest.advances_clocks or manifest.may_yield),
        "arguments": [
            (parameter.name, _declaration(parameter), printable(_given(parameter, argument)))
            for parameter, argument in zip(kernel.parameters, launch.arguments, strict=True)
        ],
        "values": [p.name for p in kernel.parameters if p.kind == "value"],
        "images": [
            _image(parameter, argument)
            for parameter, argument in zip(kernel.parameters, launch.arguments, strict=True)
            if isinstance(argument, BufferArgument) and argument.image and not argument.released_at
        ],
        "host": [printable(_host_frame(frame)) for frame in host],
    }


def _image(parameter: Parameter, argument: BufferArgument) -> dict[str, object]:
    """`extents` and `pitches` have an entry for each coordinate of a pixel."""
    image = argument.image
    assert image
    format = image.channel_order, image.channel_type
    decoding = formats.decoding(format)
    axes = {
        "width": (image.width, struct.calcsize(decoding.codes)),
        "height": (image.height, image.row_pitch),
        "depth": (image.depth, image.slice_pitch),
        "layers": (image.array_size, image.slice_pitch),
    }
    names = reversed(images.KINDS[parameter.type_name][1])
    extents, pitches = zip(*(axes[name] for name in names), strict=True)
    size = " x ".join(map(str, extents))
    return {
        "address": argument.storage.address + argument.offset,
        "type": parameter.type_name,
        "title": f"{parameter.type_name} of {size} pixels, {formats.name(format)}",
        "extents": extents,
        "pitches": pitches,
        "format": decoding._asdict(),
    }


def _declaration(parameter: Parameter) -> str:
    space = f"__{parameter.space} " if parameter.kind in ("buffer", "local") else ""
    const = "const " if space and "const" in parameter.qualifiers else ""
    return f"{space}{const}{parameter.type_name} {parameter.name}".replace("* ", " *")


def _given(parameter: Parameter, argument: LaunchArgument) -> str:
    if argument is None:
        return "a null pointer"
    if isinstance(argument, bytes):
        return "a sampler" if parameter.kind == "sampler" else counted(len(argument), "byte")
    text = counted(argument.size, "byte")
    if isinstance(argument, BufferArgument) and (image := argument.image):
        extents = (image.width, image.height, max(image.depth, image.array_size))
        shape = " x ".join(str(n) for at, n in enumerate(extents) if n > 1 or not at)
        text = f"{shape} pixels, {text}"
    elif parameter.element_size:
        text += f", {argument.size // parameter.element_size} {parameter.element_type}"
    if isinstance(argument, LocalArgument):
        return text
    if not (argument.readable and argument.writable):
        text += ", read-only" if argument.readable else ", write-only"
    if argument.released_at:
        text += ", released"
    if created := argument.created_at():
        text += f", created at {host_place(created, wording.place)}"
    return text


def _host_frame(frame: Frame) -> str:
    return f"{frame.function} at {wording.place(frame)}" if frame.function else wording.place(frame)
