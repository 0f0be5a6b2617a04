"""`aliased-arguments`: two arguments share bytes that OpenCL wants them to keep apart.

One buffer may be given for two plain pointers. That is undefined if one is `restrict`, or if they
are different memory objects, such as a sub-buffer and its parent. An image must not be both read
and written through two arguments, whichever pixels those are.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

from clscope.executor.binding import Binding
from clscope.executor.explain.context import LaunchContext
from clscope.executor.footprints import Footprint, clash_of
from clscope.executor.launch import BufferArgument, Launch
from clscope.executor.memory import Storage
from clscope.native.layout import Fixed
from clscope.results.findings import Finding

_REASONS = {
    "image": (
        "a device reads images through a cache, which does not see what the kernel writes",
        "write to a second image, or declare one argument `read_write`",
    ),
    "restrict": (
        "`restrict` lets the compiler keep a value that it has loaded, or reorder the accesses",
        "pass separate buffers, or remove `restrict` from both",
    ),
    "objects": (
        "they are different memory objects, and a device may keep a copy of each",
        "pass the same buffer for both, with an offset for the part",
    ),
}


def suspects(launch: Launch) -> Iterator[tuple[int, int, str]]:
    """The positions of each pair of arguments that must not share a written byte, and why."""
    buffers = [each for each in launch.buffers_with_effects() if each[0] >= 0]
    for (first, one, own), (second, other, others) in combinations(buffers, 2):
        overlaps = one.offset < other.offset + other.size and other.offset < one.offset + one.size
        if one.storage is not other.storage or not overlaps or not (own.writes or others.writes):
            continue
        parameters = launch.kernel.parameters[first], launch.kernel.parameters[second]
        if one.image and other.image and "read_only" in (each.access for each in parameters):
            yield first, second, "image"
        elif any("restrict" in each.qualifiers for each in parameters):
            yield first, second, "restrict"
        elif one is not other and not (one.pointer_offset or other.pointer_offset):
            yield first, second, "objects"


def findings(
    launch: Launch, job: Binding, probe: Callable[[Storage], dict[int, Footprint]]
) -> Iterator[Finding]:
    """`probe` gives what the launch touches of a storage, by the positions of its arguments."""
    probed: dict[Storage, dict[int, Footprint]] = {}
    for first, second, cause in suspects(launch):
        buffer = launch.arguments[first]
        assert isinstance(buffer, BufferArgument)
        if buffer.storage not in probed:
            probed[buffer.storage] = probe(buffer.storage)
        one, other = (probed[buffer.storage][each] for each in (first, second))
        if not one.changed.size:
            first, second, one, other = second, first, other, one
        shared = clash.bytes if (clash := clash_of(one, other)) else None
        if cause == "image" and one.changed.size and other.reads.size:
            shared = one.changed
        if shared:
            yield _explain(LaunchContext(launch, job), first, second, cause, int(shared.starts[0]))


def _explain(context: LaunchContext, written: int, other: int, cause: str, start: int) -> Finding:
    kernel, number = context.launch.kernel, written + Fixed.COUNT
    buffer = context.buffer(number)
    assert buffer
    names = [f"`{kernel.parameters[each].name}`" for each in (written, other)]
    message = f"{names[0]} and {names[1]} overlap, and the kernel writes bytes that both reach"
    if cause == "image":
        message = f"one image is written as {names[0]} and read as {names[1]}"
    element = context.element(number, start - buffer.offset)
    note, help = _REASONS[cause]
    return Finding(
        "aliased-arguments",
        kernel.name,
        message,
        1,
        context.stack(0),
        f"{element} is written, and {names[1]} is used for the same memory",
        launch=context.info,
        object=context.memory_object(number),
        notes=(note,),
        help=help,
        details={"cause": cause},
    )
