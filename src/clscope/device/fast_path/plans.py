"""A kernel as the fast path sees it: its arguments, and plans for launching it."""

import ctypes
from collections.abc import Iterable, Sequence
from ctypes import addressof, c_uint64, c_void_p
from itertools import starmap

from clscope.compiler.ir.types import round_up
from clscope.compiler.predicates import needed_steps
from clscope.device.api.kernel import Kernel
from clscope.device.fast_path.predicates import translate
from clscope.device.info import ulong
from clscope.executor.arguments import triple
from clscope.executor.job_cache import JobCache, size_class
from clscope.executor.jobs import Job
from clscope.executor.launch import HostStack, Launch
from clscope.native import fast_path_layout as layout

NANOSECONDS = 1e9
_SIZES = slice(0, 8 * layout.Capacity.SIZE_WORDS)
_LONGEST_SECONDS = 1.0


class KnownKernel:
    """Owns a `layout.KernelRecord`, and all that it points at."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.plans: list[Plan] = []
        self.places: list[slice] = []
        """Where each argument lies in the block."""
        self._parameters = (layout.ParameterRecord * len(kernel.parameters))()
        end = _SIZES.stop
        for record, parameter in zip(self._parameters, kernel.parameters, strict=True):
            record.offset, record.size = end, parameter.size
            record.is_local = parameter.kind == "local"
            self.places.append(slice(end, end + parameter.size))
            end += round_up(parameter.size, 8)
        self._words = (c_uint64 * (end // 8))()
        self.block = memoryview(self._words).cast("B")
        self.record = layout.KernelRecord(
            block=addressof(self._words),
            block_words=len(self._words),
            parameters=addressof(self._parameters),
            parameter_count=len(self._parameters),
            required_local_size=kernel.signature.required_local_size or (0, 0, 0),
        )
        self.copy_arguments()

    def copy_arguments(self) -> None:
        for place, given in zip(self.places, self.kernel.given, strict=True):
            if given:
                self.block[place] = given
        self.kernel.is_changed = False

    def set_plans(self, plans: Iterable["Plan"]) -> None:
        """The fast path takes the first that fits, so specialised code goes first."""
        self.plans = sorted(plans, key=lambda plan: plan.job.shape is None)
        self._addresses = (c_void_p * len(self.plans))(*(addressof(p.record) for p in self.plans))
        self.record.plans, self.record.plan_count = addressof(self._addresses), len(self.plans)


class Plan:
    """Lets the fast path use `job` for those launches for which `jobs.find` would give it.

    `launch` is one of them, and was made from the arguments that the kernel has now.
    """

    def __init__(
        self, known: KnownKernel, launch: Launch, jobs: JobCache, job: Job, is_checked: bool
    ) -> None:
        self.jobs = jobs
        self.job = job
        self.is_checked = is_checked
        self._launch = launch
        self.handles = {
            int.from_bytes(given or b"", "little")
            for given, parameter in zip(known.kernel.given, known.kernel.parameters, strict=True)
            if parameter.kind not in ("value", "local")
        }
        """Of the objects that are its arguments. It lapses when one is released."""

        self._samplers: list[ctypes.Array[ctypes.c_char]] = []
        self._form = job.specialisation and job.specialisation.form
        self._steps, compared = _test_of(known, job)
        offsets = job.manifest.argument_offsets
        moves = []
        for position, place in enumerate(known.places):
            is_value = known.kernel.parameters[position].kind == "value"
            if is_value:
                source = known.record.block + place.start
                moves.append((source, offsets[position], place.stop - place.start))
            elif isinstance(bits := launch.arguments[position], bytes):
                # The block has a sampler's handle, and the job takes its bits.
                self._samplers.append(ctypes.create_string_buffer(bits, len(bits)))
                moves.append((addressof(self._samplers[-1]), offsets[position], len(bits)))
            if not is_value:
                compared.append(place)
        known.copy_arguments()
        known.block[_SIZES] = _packed_sizes(launch)
        self._pattern, self._mask = _selection(known.block, compared)
        self._moves = (layout.ValueMove * len(moves))(*starmap(layout.ValueMove, moves))
        items = range(1, 1 << 63) if job.shape else size_class(launch.items)
        self.record = layout.Plan(
            pattern=addressof(self._pattern),
            mask=addressof(self._mask),
            fewest_items=items[0],
            most_items=items[-1],
            is_specialised=bool(job.shape),
            steps=addressof(self._steps) if self._steps else None,
            step_count=len(self._steps or ()),
            job=job.address,
            moves=addressof(self._moves),
            move_count=len(moves),
            saved_bytes=job.manifest.saved_bytes,
            last_time=int(NANOSECONDS * min(job.last_seconds, _LONGEST_SECONDS)),
            last_items=job.items,
        )

    def is_like(self, other: "Plan") -> bool:
        is_same_code = self.job is other.job and self._form is other._form
        return is_same_code and self._pattern[:] == other._pattern[:]

    def last_launch(self, site: HostStack) -> Launch:
        """The one that its job ran last."""
        native = self.job.native
        size, group, offset = (
            tuple(each[: native.work_dim])
            for each in (native.global_size, native.local_size, native.global_offset)
        )
        first, values = self._launch, self.job.values()
        arguments = tuple(values.get(n, each) for n, each in enumerate(first.arguments))
        launch = Launch(first.program, first.kernel, arguments, size, group, offset, 0, site)
        launch.effects = self.job.manifest.effects
        launch.seconds = self.record.last_time / NANOSECONDS
        return launch

    def take_runs(self) -> int:
        """Returns how often it has run since the last time, and tells the executor how long."""
        record, job, forms = self.record, self.job, self.jobs.forms
        runs: int = record.runs
        job.sizes, job.items = (), record.last_items
        job.last_seconds = record.last_time / NANOSECONDS
        forms.note_runs(record.total_time / NANOSECONDS, job.last_seconds, job.items, not job.shape)
        record.runs = record.total_time = 0
        return runs


def _test_of(
    known: KnownKernel, job: Job
) -> tuple[ctypes.Array[layout.PredicateStep] | None, list[slice]]:
    """What specialised code needs of a launch: the steps that it must pass, and the places in the
    block that must be as they are now."""
    if not job.specialisation:
        return None, []
    shape, steps = job.specialisation.shape, job.specialisation.form.proved.steps
    words = [slice(8 * word, 8 * word + 8) for word in range(layout.Capacity.SIZE_WORDS)]
    dimensions, local_sizes = words[0], words[4:7]
    places = dict(enumerate([*words[1:4], *words[7:]]))
    places |= {shape.position_of_integer(n): known.places[n] for n in shape.known_positions}
    inputs = {left for operation, left, _ in steps if operation == "input"}
    translated = translate(needed_steps(steps), shape.numbers(), places)
    fixed = [place for n, place in places.items() if n not in inputs or translated is None]
    return translated, [dimensions, *local_sizes, *fixed]


def can_plan(kernel: Kernel, job: Job, is_checked: bool) -> bool:
    """Whether the job needs no work from Python before or after a run."""
    memories = kernel.memories.values()
    if job.is_trial:
        return False
    # Memory with a host pointer is either copied from and to the host's, or is SVM.
    if (
        kernel.indirect
        or kernel.indirect_types
        or any(each.host_pointer or not each.references for each in memories)
    ):
        return False
    # Only Python can record that a storage is no longer wholly initialized.
    if any(job.storages[storage] for storage in job.shadowed):
        return False
    return is_checked or all(buffer.storage.initialized for buffer in job.written())


def _packed_sizes(launch: Launch) -> bytes:
    return ulong(
        len(launch.global_size),
        *triple(launch.global_size, 1),
        *triple(launch.local_size, 1),
        *triple(launch.global_offset, 0),
    )


def _selection(
    block: memoryview, places: Sequence[slice]
) -> tuple[ctypes.Array[c_uint64], ctypes.Array[c_uint64]]:
    """The pattern and the mask that match blocks which equal this one in those places."""
    pattern, mask = bytearray(len(block)), bytearray(len(block))
    for place in places:
        pattern[place] = block[place]
        mask[place] = b"\xff" * (place.stop - place.start)
    words = c_uint64 * (len(block) // 8)
    return words.from_buffer(pattern), words.from_buffer(mask)
