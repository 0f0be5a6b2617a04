"""A launch in the form that the runtime takes: its objects, its arguments and its sizes."""

import ctypes
import math
from dataclasses import astuple

from clscope.compiler.ir.types import round_up
from clscope.compiler.tables import FIRST_PRIVATE, Variable
from clscope.compiler.targets.cpu.manifest import ARGUMENT_ALIGNMENT, Manifest
from clscope.compiler.variant import TRIALS, LaunchShape
from clscope.errors import ClscopeError
from clscope.executor.arguments import (
    accessible_bytes,
    overlapping,
    samplers_of,
    triple,
)
from clscope.executor.binding import Binding
from clscope.executor.forms import Specialisation
from clscope.executor.launch import Launch, LaunchArgument, LocalArgument
from clscope.executor.libraries import LoadedKernel, ProgramVariables
from clscope.native import layout
from clscope.native.layout import Fixed, Space

_LOCAL_ALIGNMENT = 128
_ALL_BITS = 2**64 - 1


class Job(Binding):
    """Builds the `layout.Job` that the runtime takes, and keeps alive all that it points at.

    A job can run again with other scalar arguments, for as long as `fits` holds. Unless its code
    is specialised, it can be given other sizes too.
    """

    kernel: LoadedKernel
    manifest: Manifest

    def __init__(
        self,
        launch: Launch,
        kernel: LoadedKernel,
        variables: ProgramVariables,
        threads: int,
    ) -> None:
        super().__init__(launch, kernel, manifest := kernel.manifest)
        self.items = math.prod(launch.global_size)
        self.sizes: tuple[tuple[int, ...], ...] = ()
        """Those that `native` holds, or () if they are not known."""
        self.threads = threads
        self.last_seconds = math.inf
        """How long its last run took, scaled to its present size."""
        self.speculates = manifest.race_mode == "speculate" or manifest.is_tentative
        """Whether its run may have to be undone."""
        self.is_trial = self.speculates or manifest.race_mode in TRIALS
        self.specialisation: Specialisation[LoadedKernel] | None = None
        self._samplers = list(samplers_of(launch))
        self._assumed_sizes: tuple[tuple[int, ...], ...] = ()
        self._assumed_values: list[tuple[int, LaunchArgument]] = []
        self.alias_checks = 0
        if manifest.looks_up_objects:
            for buffer in launch.indirect:
                self.buffers[len(self.variables)] = buffer
                self.variables.append(manifest.objects[self.svm_id])
        if len(self.variables) > FIRST_PRIVATE:
            raise ClscopeError(f"a launch can reach at most {FIRST_PRIVATE} SVM allocations")
        self.storages = {each.storage: each.storage.initialized for each in self.buffers.values()}
        """Whether each was wholly initialized, which the choice of code depends on."""
        self.shadowed = [b.storage for n, b in self.buffers.items() if self.needs_shadow(n)]
        """The storages whose shadow the kernel uses."""

        offsets = manifest.argument_offsets
        self._block = ctypes.create_string_buffer(offsets[-1] + ARGUMENT_ALIGNMENT)
        self._arguments = ctypes.addressof(self._block)
        self._bytes = memoryview(self._block).cast("B")
        self._values = [
            (position, slice(offsets[position], offsets[position] + len(argument)))
            for position, argument in enumerate(launch.arguments)
            if isinstance(argument, bytes)
        ]
        self.objects = (layout.Object * len(self.variables))()
        self.native = native = layout.Job(
            entry=kernel.entry,
            arguments=self._arguments,
            objects=ctypes.addressof(self.objects),
            object_count=len(self.variables),
            stack_bytes=manifest.stack_bytes,
            site_count=manifest.site_count,
            threads=threads,
            uses_fibers=manifest.uses_fibers,
            sub_group_size=manifest.sub_group_size,
            in_lock_step=manifest.in_lock_step,
            may_yield=manifest.may_yield,
            claims_work=manifest.claims_work,
            overlaps_groups=manifest.overlaps_groups,
            advances_clocks=manifest.advances_clocks,
            orders_by_atomics=manifest.orders_by_atomics,
            flushes_denormals=launch.program.options.flush_denormals,
        )
        self.address = ctypes.addressof(native)
        self.set_sizes(launch)
        for number, variable in enumerate(self.variables):
            self._bind(number, variable, launch, variables)
        if manifest.watched:
            self._place_cells()
        if self.is_trial:
            self._place_marks()

    @property
    def shape(self) -> LaunchShape | None:
        return self.specialisation.shape if self.specialisation else None

    def assume(self, launch: Launch, specialisation: Specialisation[LoadedKernel]) -> None:
        """Notes the launch that its specialised code was last found to be right for."""
        self.specialisation, self.audited_buffers = specialisation, specialisation.audited_buffers
        known = [*specialisation.shape.known_positions, *self._samplers]
        self._assumed_values = [(position, launch.arguments[position]) for position in known]
        # What is initialized must be looked at again for each launch.
        self._assumed_sizes = () if specialisation.looks_at_shadows else launch.sizes

    def fits(self, launch: Launch) -> bool:
        """Whether the job can be reused for a launch with the same buffers.

        The same buffers must be wholly initialized. Specialised code also needs the sizes and the
        arguments that it was last found to be right for.
        """
        if not self.fits_buffers():
            return False
        return not self.specialisation or (
            launch.sizes == self._assumed_sizes
            and all(launch.arguments[n] == value for n, value in self._assumed_values)
        )

    def fits_buffers(self) -> bool:
        for storage, was_initialized in self.storages.items():
            if storage.initialized != was_initialized:
                return False
        return True

    def prepare(self, launch: Launch) -> None:
        """Gives the job the launch's sizes and by-value arguments, and the buffers' shadows."""
        self.set_sizes(launch)
        if self.shadowed:
            self.use_shadows()
        self.set_values(launch)

    def set_values(self, launch: Launch) -> None:
        """Copies the launch's by-value arguments into the job."""
        arguments, block = launch.arguments, self._bytes
        for position, place in self._values:
            block[place] = arguments[position]  # type: ignore[assignment]

    def values(self) -> dict[int, bytes]:
        """The by-value arguments that it holds, by position."""
        return {position: bytes(self._bytes[place]) for position, place in self._values}

    def set_sizes(self, launch: Launch) -> None:
        if launch.sizes == self.sizes:
            return
        native, items = self.native, launch.items
        self.last_seconds *= items / self.items
        self.sizes, self.items = launch.sizes, items
        native.work_dim = len(launch.global_size)
        native.global_size = triple(launch.global_size, 1)
        native.local_size = triple(launch.local_size, 1)
        native.global_offset = triple(launch.global_offset, 0)
        padded_group = round_up(math.prod(launch.local_size), layout.Limit.SAVED_PADDING)
        native.saved_bytes = self.manifest.saved_bytes * padded_group

    def use_shadows(self) -> None:
        """Points the descriptors at the shadows, which may have moved since the last run."""
        for number, buffer in self.buffers.items():
            if buffer.storage in self.shadowed:
                self.objects[number].shadow = buffer.storage.use_shadow() + buffer.offset
                self.objects[number].shadow_mask = _ALL_BITS
                buffer.storage.initialized = False  # Until `release_shadow` finds otherwise.

    def string_at(self, address: int) -> bytes | None:
        """The C string at the address, if that is in constant memory, as `%s` requires."""
        for entry in self.objects:
            start = entry.base or 0
            if entry.space == Space.CONSTANT and start and 0 <= address - start < entry.size:
                return ctypes.string_at(address, start + entry.size - address).partition(b"\0")[0]
        return None

    def _bind(
        self, number: int, variable: Variable, launch: Launch, variables: ProgramVariables
    ) -> None:
        """Fills in the descriptor of one object."""
        entry, manifest = self.objects[number], self.manifest
        entry.id, entry.space, entry.first_cell = number, variable.space, -1
        size = readable = writable = variable.size
        position = number - Fixed.COUNT
        argument = launch.arguments[position] if variable.kind == "parameter" else None
        if buffer := self.buffers.get(number):
            size, (readable, writable) = buffer.size, accessible_bytes(buffer)
            entry.base = buffer.storage.address + buffer.offset
            entry.is_buffer, entry.bytes_before = True, buffer.offset
            entry.bytes_after = buffer.storage.size - buffer.offset - buffer.size
            if buffer.image:
                entry.image = astuple(buffer.image)
            if argument:
                start = manifest.argument_offsets[position]
                self._bytes[start : start + 8] = buffer.pointer_offset.to_bytes(8, "little")
        elif isinstance(argument, LocalArgument):
            size = readable = writable = argument.size
        elif isinstance(argument, bytes) and size:
            entry.base = self._arguments + manifest.argument_offsets[position]
        elif variable.kind == "program":
            entry.base = variables.addresses[variable.symbol]
        else:
            entry.base = self.kernel.object_addresses[number]
        entry.size, entry.read_size = size, readable
        entry.write_size = 0 if variable.space == Space.CONSTANT else writable
        if variable.space == Space.LOCAL:
            entry.slab_offset = round_up(self.native.local_bytes, variable.alignment)
            # The extra byte keeps a pointer just past this object's end out of the next one.
            self.native.local_bytes = entry.slab_offset + round_up(size + 1, _LOCAL_ALIGNMENT)
            entry.shadow_mask = _ALL_BITS if number in manifest.shadowed else 0
            entry.first_cell = 0 if number in manifest.watched else -1

    def _place_cells(self) -> None:
        """Gives each watched global object its race cells, one for every 4 bytes.

        Buffers that overlap share theirs. Those that are not written need none.
        """
        manifest, used = self.manifest, 0
        watched = [
            (n, buffer) for n, buffer in self.buffers.items() if self.is_listed(manifest.watched, n)
        ]
        for alias_set in overlapping(watched):
            if any(self.is_listed(manifest.written, n) for n, _ in alias_set):
                first = alias_set[0][1].offset
                for number, buffer in alias_set:
                    self.objects[number].first_cell = used + (buffer.offset - first) // 4
                used += max(buffer.offset + buffer.size - first for _, buffer in alias_set) // 4 + 1
        for number in manifest.watched:
            if manifest.objects[number].kind == "program":
                self.objects[number].first_cell = used
                used += manifest.objects[number].size // 4 + 1
        self.native.cell_count = used

    def _place_marks(self) -> None:
        """Gives each buffer that the race filter watches its planes: see runtime/checks/marks.c."""
        manifest, native, chunk = self.manifest, self.native, layout.Limit.MARK_CHUNK
        layouts = dict(manifest.marked)
        native.marks_chunks, native.mark_bytes = manifest.marks_chunks, chunk  # 0 means no trial.
        for alias_set in overlapping([each for each in self.buffers.items() if each[0] in layouts]):
            (leader, first), planes = alias_set[0], layouts[alias_set[0][0]]
            span = max(buffer.offset + buffer.size for _, buffer in alias_set) - first.offset
            plane_size = round_up(span // planes.element + 1, chunk)
            has_tags = planes.has_owners and manifest.uses_tags
            for number, buffer in alias_set:
                entry = self.objects[number]
                entry.plane_size = plane_size
                entry.mark_start = (buffer.offset - first.offset) // planes.element
                entry.first_mark = native.mark_bytes
                entry.first_tag = native.tag_count if has_tags else -1
            self.objects[leader].shared_planes = planes.shared_planes
            self.objects[leader].has_owners = planes.has_owners
            count = planes.shared_planes + (planes.has_owners and not has_tags)
            native.mark_bytes += count * plane_size + round_up(plane_size // chunk, chunk)
            native.tag_count += plane_size * has_tags
