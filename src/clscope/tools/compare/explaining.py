"""Puts a difference into words, as a finding."""

from dataclasses import replace

from clscope.executor.launch import BufferArgument, ImageLayout
from clscope.results.findings import Access, Finding, Frame, LaunchInfo, MemoryObject
from clscope.settings import OWN_DEVICE
from clscope.tools.compare.causes import Cause, Difference
from clscope.tools.compare.elements import Mismatch
from clscope.tools.compare.reruns import Reruns

KIND = "results-differ"
_MOST_OTHERS = 3


def finding_for(
    difference: Difference, cause: Cause, devices: tuple[str, str], reruns: Reruns
) -> Finding:
    launch = difference.launch
    kernel = launch.kernel
    lines = launch.program.sources.get(kernel.file, "").split("\n")
    text = lines[kernel.line - 1] if 0 < kernel.line <= len(lines) else None
    plain = Finding(
        KIND,
        kernel.name,
        " and ".join(f"on {name} the launch {how}" for name, how in difference.failures.items()),
        1,
        (Frame(kernel.name, kernel.file, kernel.line, 0, text),),
        severity="error" if cause.is_fault else "warning",
        launch=LaunchInfo(
            launch.number, launch.global_size, launch.local_size, launch.host_stack()
        ),
        notes=(cause.verdict,),
        help=cause.help,
        details={"cause": cause.name, "first_device": devices[0], "second_device": devices[1]},
    )
    return _with_element(plain, difference, devices, reruns) if difference.mismatches else plain


def _with_element(
    plain: Finding, difference: Difference, devices: tuple[str, str], reruns: Reruns
) -> Finding:
    launch, (first, *others) = difference.launch, difference.mismatches
    parameter, buffer = launch.kernel.parameters[first.position], launch.arguments[first.position]
    assert isinstance(buffer, BufferArgument)
    size = difference.judge.layout(first.position).size
    element, offset = (
        f"{parameter.name}[{first.offset // size}]",
        first.offset + buffer.pointer_offset,
    )
    if buffer.image:
        element, offset = _pixel(parameter.name, buffer.image, first, size)
    store = reruns.last_store(
        launch, difference.replay, (first.position, offset, first.size), difference.seconds
    )
    notes = [
        f"`{launch.kernel.parameters[m.position].name}` differs too, {_extent(m)}" for m in others
    ]
    if not store:
        notes.insert(0, f"on {OWN_DEVICE}, no work-item stores this element")
    elif store.count > 1:
        notes.insert(
            0, f"on {OWN_DEVICE}, this is the last of {store.count:,} stores to this element"
        )
    values = " and ".join(
        f"{value} on {name}" for value, name in zip(first.values, devices, strict=True)
    )
    facts: dict[str, int | str] = {"element": element + first.part, "differing": first.count}
    facts |= {"first_value": first.values[0], "second_value": first.values[1]}
    return replace(
        plain,
        message=f"`{parameter.name}` differs between {' and '.join(devices)}, {_extent(first)}",
        stack=store.stack if store else plain.stack,
        work_item=store.work_item if store else None,
        label=f"{element}{first.part} is {values}",
        access=Access("write", first.size, offset),
        object=MemoryObject(
            parameter.name,
            parameter.space,
            buffer.size,
            parameter.element_type,
            parameter.element_size,
            first.position,
            buffer.created_at(),
        ),
        notes=(*plain.notes, *notes[: _MOST_OTHERS + 1]),
        details=plain.details | facts,
    )


def _extent(mismatch: Mismatch) -> str:
    return f"in {mismatch.count:,} of its {mismatch.total:,} elements"


def _pixel(name: str, image: ImageLayout, mismatch: Mismatch, size: int) -> tuple[str, int]:
    """Its name, and its offset in an image whose rows may be padded."""
    row, byte = divmod(mismatch.offset, size * image.width)
    z, y = divmod(row, image.height)
    extents = (image.width, image.height, image.depth * image.array_size)
    place = [at for n, at in enumerate((byte // size, y, z)) if n == 0 or extents[n] > 1]
    return (
        f"{name}({', '.join(map(str, place))})",
        z * image.slice_pitch + y * image.row_pitch + byte,
    )
