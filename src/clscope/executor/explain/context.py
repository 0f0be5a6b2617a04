"""The launch in which events happened, in the terms of the source and the host."""

import ctypes
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TypedDict, Unpack

from clscope.compiler.frontend.libraries import is_library_header
from clscope.compiler.ir.types import SPACE_NAMES
from clscope.compiler.tables import FIRST_PRIVATE, Site, SourcePlace, Variable
from clscope.executor.binding import Binding
from clscope.executor.explain import source_strings
from clscope.executor.launch import BufferArgument, Launch, LocalArgument
from clscope.native import layout
from clscope.native.events import Event
from clscope.native.layout import Action, Fixed
from clscope.results.findings import (
    Access,
    Finding,
    Frame,
    LaunchInfo,
    MemoryObject,
    Stack,
    WorkItem,
)


def action_name(action: int) -> str:
    if action & Action.ATOMIC:
        return "atomic"
    return "write" if action & Action.WRITES else "read"


def point(ids: Iterable[int]) -> str:
    return f"({', '.join(map(str, ids))})"


def _unflatten(number: int, sizes: Iterable[int]) -> tuple[int, ...]:
    """The coordinates of a linear index. The first dimension varies fastest."""
    ids = []
    for size in sizes:
        number, rest = divmod(number, size)
        ids.append(rest)
    return tuple(ids)


class FindingFields(TypedDict, total=False):
    """The fields of `Finding` that differ between kinds."""

    stack: Stack
    work_item: WorkItem | None
    label: str
    access: Access | None
    object: MemoryObject | None
    other_stack: Stack
    other_work_item: WorkItem | None
    other_label: str
    other_access: Access | None
    notes: tuple[str, ...]
    help: str
    details: dict[str, int | str]


class LaunchContext:
    """Translates the numbers in events into source lines, work-items and variables.

    A `group` or an `item` is a linear id, and a `number` is an object's id unless it is a site's.
    """

    def __init__(self, launch: Launch, job: Binding) -> None:
        self.launch = launch
        self.job = job
        self.explanations = job.kernel.compiled.explanations
        self._lines: dict[str, list[str]] = {}

    @cached_property
    def info(self) -> LaunchInfo:
        launch = self.launch
        return LaunchInfo(launch.number, launch.global_size, launch.local_size, launch.host_stack())

    def site(self, number: int) -> Site:
        return self.explanations.sites.find(number)

    def frame(self, place: SourcePlace) -> Frame:
        function, file, line, column = place
        if file not in self._lines:
            self._lines[file] = self.launch.program.sources.get(file, "").split("\n")
        lines = self._lines[file]
        return Frame(
            function, file, line, column, lines[line - 1] if 0 < line <= len(lines) else None
        )

    def stack(self, site: int) -> Stack:
        """The frames in a library's headers are left out, unless there are no others."""
        places = self.site(site).places or self.site(0).places
        return tuple(map(self.frame, [p for p in places if not is_library_header(p[1])] or places))

    def _group(self, group: int) -> tuple[tuple[int, ...], list[int]]:
        """The group's id, and its size: the last group of a dimension may be smaller."""
        pairs = list(zip(self.launch.global_size, self.launch.local_size, strict=True))
        ids = _unflatten(group, (-(-total // local) for total, local in pairs))
        return ids, [
            min(local, total - n * local) for n, (total, local) in zip(ids, pairs, strict=True)
        ]

    def work_item(self, group: int, item: int) -> WorkItem:
        group_id, sizes = self._group(group)
        local_id = _unflatten(item, sizes)
        parts = zip(
            group_id, self.launch.local_size, local_id, self.launch.global_offset, strict=True
        )
        return WorkItem(
            tuple(g * size + n + offset for g, size, n, offset in parts), local_id, group_id
        )

    def positions(self, event: Event) -> list[layout.Position]:
        """Where each work-item of the event's group was, if that was kept."""
        if not event.positions:
            return []
        array = layout.Position * self.group_size(event.group)
        return list(array.from_buffer_copy(ctypes.string_at(event.positions, ctypes.sizeof(array))))

    def group_size(self, group: int) -> int:
        return math.prod(self._group(group)[1])

    def name_items(self, group: int, items: list[int]) -> str:
        """Such as "4 work-items, local ids (12) to (15)"."""
        runs: list[list[int]] = []
        for item in items:
            if runs and runs[-1][1] == item - 1:
                runs[-1][1] = item
            else:
                runs.append([item, item])
        names = [
            " to ".join(point(self.work_item(group, n).local_id) for n in dict.fromkeys(run))
            for run in runs[:4]
        ]
        if len(runs) > len(names):
            names.append("…")
        if len(items) == 1:
            return f"1 work-item, local id {names[0]}"
        return f"{len(items)} work-items, local ids {', '.join(names)}"

    def variable(self, number: int) -> Variable:
        if number >= FIRST_PRIVATE:
            return self.explanations.privates[number - FIRST_PRIVATE]
        variable, buffer = self.job.variables[number], self.job.buffers.get(number)
        if variable.kind == "indirect" and buffer:
            return replace(variable, name=buffer.noun)
        return variable

    def buffer(self, number: int) -> BufferArgument | None:
        is_parameter = self.variable(number).kind == "parameter"
        given = (
            self.launch.arguments[number - Fixed.COUNT]
            if is_parameter
            else self.job.buffers.get(number)
        )
        return given if isinstance(given, BufferArgument) else None

    def size(self, number: int) -> int:
        if buffer := self.buffer(number):
            return buffer.size
        variable = self.variable(number)
        given = variable.kind == "parameter" and self.launch.arguments[number - Fixed.COUNT]
        return given.size if isinstance(given, LocalArgument) else variable.size

    def title(self, number: int) -> str:
        """How a message names the object."""
        variable = self.variable(number)
        return f"`{variable.name}`" if variable.named else variable.name

    def element(self, number: int, offset: int) -> str:
        """Names the element at a byte offset, such as "tile[1][2]"."""
        variable, buffer = self.variable(number), self.buffer(number)
        if buffer and (image := buffer.image):
            z, rest = divmod(offset, image.slice_pitch or buffer.size)
            of_slice = f" of slice {z}" if z else ""
            return f"row {rest // image.row_pitch}{of_slice} of `{variable.name}`"
        if not variable.named:
            return f"byte {offset} of {variable.name}"
        if variable.kind != "parameter" and not variable.extents and 0 <= offset < variable.size:
            return variable.name
        index = (offset - (buffer.pointer_offset if buffer else 0)) // variable.element_size
        inner = _unflatten(index, reversed(variable.extents[1:]))
        indices = (index // math.prod(variable.extents[1:]), *reversed(inner))
        return variable.name + "".join(f"[{each}]" for each in indices)

    def memory_object(self, number: int) -> MemoryObject | None:
        variable, buffer = self.variable(number), self.buffer(number)
        if not variable.named and not buffer:
            return None
        return MemoryObject(
            variable.name,
            SPACE_NAMES[variable.space],
            self.size(number),
            variable.element_type,
            variable.element_size,
            number - Fixed.COUNT if variable.kind == "parameter" else None,
            buffer.created_at() if buffer else (),
        )

    def finding(
        self, event: Event, kind: str, message: str, **fields: Unpack[FindingFields]
    ) -> Finding:
        """A finding at the event's site and in its work-item, unless `fields` say otherwise."""
        stack, work_item = self.stack(event.site), self.work_item(event.group, event.item)
        plain = Finding(kind, self.launch.kernel.name, message, event.count, stack)
        made = replace(replace(plain, work_item=work_item, launch=self.info), **fields)
        return source_strings.annotate(made, self.launch.program)
