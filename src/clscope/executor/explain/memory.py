"""Findings of the memory check."""

import math
from typing import Unpack

from clscope.executor.explain import bounds_advice
from clscope.executor.explain.context import FindingFields, LaunchContext, action_name, point
from clscope.native.events import Event, Kind
from clscope.native.layout import Action, Fixed, Space
from clscope.results.findings import Access, Finding


def _phrase(action: int, size: int) -> str:
    name = "atomic access" if action & Action.ATOMIC else action_name(action)
    return f"{name} of {size} {'byte' if size == 1 else 'bytes'}"


def _out_of_bounds(action: int) -> str:
    return "out-of-bounds-write" if action & Action.WRITES else "out-of-bounds-read"


def fault(context: LaunchContext, event: Event) -> Finding:
    """For an access that failed its guard: bounds, permission or alignment."""
    values = event.values.access
    offset, size, action = values.offset, values.size, values.action
    number, phrase = event.object, _phrase(action, size)
    variable, buffer = context.variable(number), context.buffer(number)
    title = context.title(number)
    site = context.site(event.site)
    notes = [f"the access is made by {site.builtin}"] if site.builtin else []

    def finding(kind: str, message: str, **fields: Unpack[FindingFields]) -> Finding:
        fields["access"] = Access(action_name(action), size, offset)
        fields["object"], fields["notes"] = context.memory_object(number), tuple(notes)
        return context.finding(event, kind, message, **fields)

    if buffer and buffer.released_at and variable.kind == "indirect":
        return finding(
            "use-after-release",
            f"{phrase} in {title} that the host has freed",
            label=f"this pointer leads to byte {offset} of it",
            other_stack=buffer.released_at(),
            other_label="freed here",
            help="free it only when no kernel will use it again, or point elsewhere first",
        )
    if buffer and buffer.released_at:
        return finding(
            "use-after-release",
            f"{phrase} in {title}, which the host has released",
            label=context.element(number, offset),
            other_stack=buffer.released_at(),
            other_label="released here",
            help="keep the buffer until the launch is enqueued, or set the argument again",
        )
    if variable.kind == "null" or (
        variable.kind == "parameter" and not buffer and not context.size(number)
    ):
        label = f"{title} is null" if variable.named else "this pointer is null"
        setting = f"pass a buffer for {title}" if variable.named else "point it at an object"
        help = f"{setting}, or test the pointer before this access"
        return finding("null-access", f"{phrase} through a null pointer", label=label, help=help)
    if variable.kind == "wild":
        label = f"address {offset % 2**64:#x} is in no buffer or live variable"
        return finding(
            _out_of_bounds(action),
            f"{phrase} through a stray pointer",
            label=label,
            help="take the pointer from an argument or from a variable that still exists: "
            "the host's addresses hold in a kernel only for shared virtual memory",
            details={"cause": "stray"},
        )
    label = context.element(number, offset)
    if event.kind == Kind.ALIGNMENT:
        align = site.alignment
        label = f"byte {offset} of {title} is not a multiple of {align}"
        help = f"keep the offset a multiple of {align}"
        if not action & Action.ATOMIC and not site.builtin:
            help += ", or use vloadn and vstoren, which need only the alignment of one element"
        message = f"{phrase} at an address that is not aligned to {align} bytes"
        return finding("misaligned-access", message, label=label, help=help)
    if event.kind == Kind.PERMISSION and buffer and not buffer.is_declared:
        return finding(
            "undeclared-svm",
            f"{phrase} in {buffer.noun} that the kernel was not given",
            label="this pointer leads there",
            help="name the allocation in clSetKernelExecInfo, with CL_KERNEL_EXEC_INFO_SVM_PTRS: "
            "a device with memory of its own may not have it otherwise",
        )
    if event.kind == Kind.PERMISSION:
        is_read_only = variable.space == Space.CONSTANT or (buffer and not buffer.writable)
        if action & Action.WRITES and is_read_only:
            why, cure = "was created with CL_MEM_READ_ONLY", "create it with CL_MEM_READ_WRITE"
            if variable.space == Space.CONSTANT:
                why, cure = "is constant memory", "keep the data in global memory"
            return finding(
                "read-only-write",
                f"{phrase} to {title}, which is read-only",
                label=f"{label}, but {title} {why}",
                help=f"if the kernel is meant to change {title}, {cure}",
            )
        return finding(
            "write-only-read",
            f"{phrase} {'in' if action & Action.ATOMIC else 'from'} {title}, which is write-only",
            label=f"{label}, but {title} was created with CL_MEM_WRITE_ONLY",
            help=f"create {title} with CL_MEM_READ_WRITE: the flag says what kernels may do",
        )

    object_size = context.size(number)
    if offset >= 0 and (last := context.element(number, offset + size - 1)) != label:
        label += f" to {last}"
    count, rest = divmod(
        object_size - (buffer.pointer_offset if buffer else 0), variable.element_size
    )
    shape = " by ".join(map(str, variable.extents)) if math.prod(variable.extents) == count else ""
    holds = (
        f"{shape or count} {variable.element_type}" if variable.named else f"{object_size} bytes"
    )
    if rest:
        notes.append(
            f"its {object_size} bytes are not a whole number of {variable.element_type}, "
            f"which takes {variable.element_size}"
        )
    where = "before the start" if offset < 0 else "past the end"
    return finding(
        _out_of_bounds(action),
        f"{phrase} {where} of {title}",
        label=f"{label}, but {title} holds {holds}",
        help=bounds_advice.cure(context, event),
    )


def subscript(context: LaunchContext, event: Event) -> Finding:
    offset, index = event.values.subscript.offset, event.values.subscript.index
    site, variable = context.site(event.site), context.variable(event.object)
    is_row = len(variable.extents) > 1 or variable.element_type.endswith("]")
    part = "row" if is_row else "array"
    where = "before the start" if index < 0 else "past the end"
    whole = (
        f"a row of {context.title(event.object)}"
        if is_row
        else f"an array inside {context.title(event.object)}"
    )
    return context.finding(
        event,
        _out_of_bounds(site.action),
        f"{_phrase(site.action, site.size)} {where} of {whole}",
        label=f"index {index}, but the {part} holds {site.length}",
        access=Access(action_name(site.action), site.size, offset),
        object=context.memory_object(event.object),
        help=f"keep this index from 0 to {site.length - 1}, or declare the {part} longer",
        details={"cause": "row", "index": index, "length": site.length},
    )


def image(context: LaunchContext, event: Event) -> Finding:
    values = event.values.image
    coordinates, writes = (values.x, values.y, values.z), values.writes
    buffer, title = context.buffer(event.object), context.title(event.object)
    extents: list[int] = []
    if buffer and (layout := buffer.image):
        kind = context.launch.kernel.parameters[event.object - Fixed.COUNT].type_name
        dimensions = int(kind.removeprefix("image")[0])  # As in "image2d_t".
        extents = [layout.width, layout.height, layout.depth][:dimensions]
        if "array" in kind:
            extents.append(layout.array_size)
    shape = " by ".join(map(str, extents))
    label = f"pixel {point(coordinates[: len(extents)])}, but {title} is {shape}"
    return context.finding(
        event,
        _out_of_bounds(bool(writes)),
        f"{action_name(bool(writes))} outside the image {title}",
        label=label,
        object=context.memory_object(event.object),
        help="test the coordinates against the image's size before writing"
        if writes
        else "use a sampler that clamps, or test the coordinates",
        details={"cause": "image"},
    )


def division(context: LaunchContext, event: Event) -> Finding:
    name = "remainder" if context.site(event.site).is_remainder else "division"
    return context.finding(
        event,
        "division-by-zero",
        f"integer {name} by zero",
        label="the divisor is 0",
        help="test the divisor first: a CPU may trap here, and a GPU gives any value",
    )
