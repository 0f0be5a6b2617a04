"""What a launch's arguments are like: its buffers, which of them overlap, and their sizes."""

from clscope.compiler.variant import ImageFormat, Triple, Variant
from clscope.executor.launch import BufferArgument, Launch, LaunchArgument, LocalArgument
from clscope.native.layout import Fixed


def triple(values: tuple[int, ...], missing: int) -> Triple:
    """Pads a size or an offset to three dimensions, with `missing`."""
    x, y, z = (*values, missing, missing)[:3]
    return x, y, z


def buffers_of(launch: Launch) -> list[tuple[int, BufferArgument]]:
    """Each buffer that is not released, with its object's id, or -1 for an indirect SVM one."""
    numbered = [
        *enumerate(launch.arguments, Fixed.COUNT),
        *((-1, each) for each in launch.indirect),
    ]
    return [(n, a) for n, a in numbered if isinstance(a, BufferArgument) and not a.released_at]


def samplers_of(launch: Launch) -> dict[int, int]:
    """The `CLK_` bits of each sampler, by its position."""
    return {
        position: int.from_bytes(argument, "little")
        for position, argument in enumerate(launch.arguments)
        if isinstance(argument, bytes) and launch.kernel.parameters[position].kind == "sampler"
    }


def with_images_of(launch: Launch, variant: Variant) -> Variant:
    """The variant that takes the launch's image formats and samplers for granted."""
    formats = [
        (number - Fixed.COUNT, ImageFormat(image.channel_order, image.channel_type))
        for number, buffer in buffers_of(launch)
        if (image := buffer.image)
    ]
    if not formats:
        return variant
    samplers = tuple(samplers_of(launch).items())
    return variant._replace(image_formats=tuple(formats), samplers=samplers)


def overlapping(
    buffers: list[tuple[int, BufferArgument]],
) -> list[list[tuple[int, BufferArgument]]]:
    """Groups the buffers into alias sets: those that overlap, directly or through others.

    Each set is sorted by address. A buffer that overlaps no other is a set by itself.
    """
    sets: list[list[tuple[int, BufferArgument]]] = []
    end = 0
    for entry in sorted(buffers, key=lambda each: each[1].storage.address + each[1].offset):
        start = entry[1].storage.address + entry[1].offset
        if start >= end:
            sets.append([])
        sets[-1].append(entry)
        end = max(end, start + entry[1].size)
    return sets


def accessible_bytes(argument: LaunchArgument) -> tuple[int, int]:
    """The bytes that a kernel may read through the argument, and those that it may write."""
    if isinstance(argument, LocalArgument):
        return argument.size, argument.size
    if isinstance(argument, BufferArgument) and argument.is_declared and not argument.released_at:
        return (
            argument.size if argument.readable else 0,
            argument.size if argument.writable else 0,
        )
    return 0, 0
