"""The cure for an access outside its object, as far as the launch's numbers tell."""

import math

from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.native.layout import Space


def cure(context: LaunchContext, event: Event) -> str:
    offset, size = event.values.access.offset, event.values.access.size
    variable, buffer = context.variable(event.object), context.buffer(event.object)
    title, object_size = context.title(event.object), context.size(event.object)
    if offset < 0:
        return f"keep the index into {title} from going below 0: test it, or clamp it at the edge"
    if variable.kind != "parameter" and not buffer:
        return f"keep the index inside {title}, or declare it larger"
    items = math.prod(context.launch.local_size if not buffer else context.launch.global_size)
    setter = "clCreateBuffer" if buffer else "clSetKernelArg"
    if object_size == items and variable.element_size > 1 and _is_own_element(context, event):
        return (
            f"{title} has one byte for each work-item: {setter} takes a size in bytes, "
            f"so multiply it by sizeof({variable.element_type})"
        )
    if variable.space == Space.LOCAL:
        return f"keep the index inside {title}, or give it more bytes in {setter}"
    if object_size % variable.element_size:
        return (
            f"check that the host sizes {title} for {variable.element_type}, "
            f"which takes {variable.element_size} bytes in a kernel"
        )
    if offset < object_size < offset + size:
        return f"handle the last elements one at a time, or pad {title} to hold the whole access"
    count = object_size // variable.element_size
    if count < items and _is_own_element(context, event):
        # A work-item that returned would miss the barriers.
        how = "skip the access" if context.job.manifest.barriers else "return early"
        return (
            f"there are {items} work-items for {count} elements: "
            f"let the extra ones {how}, or make {title} larger"
        )
    return f"keep the index inside {title}, or have the host make it larger"


def _is_own_element(context: LaunchContext, event: Event) -> bool:
    """Whether the index is the work-item's linear id: its local one, for local memory."""
    variable, launch = context.variable(event.object), context.launch
    if context.site(event.site).builtin.startswith("async_"):  # It is the group's access.
        return False
    own = event.item
    if variable.space != Space.LOCAL:
        ids = context.work_item(event.group, event.item).global_id
        own = sum(each * math.prod(launch.global_size[:axis]) for axis, each in enumerate(ids))
    return bool(event.values.access.offset // variable.element_size == own)
