"""Runs launches on the device. They are queued, and waited for when their results are needed."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from clscope.compiler.program import Program
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.executor.binding import Binding
from clscope.executor.launch import Launch, Outcome
from clscope.executor.monitor import Monitor
from clscope.executor.offload import slots
from clscope.executor.offload.buffers import Buffers
from clscope.executor.offload.jobs import DeviceJob
from clscope.executor.offload.link import Link, Lost, Refused
from clscope.executor.offload.pending import Listeners, Pending, Queued
from clscope.executor.offload.programs import PrintedCode, vendor_options
from clscope.executor.offload.records import Bases
from clscope.executor.offload.twins import Twins
from clscope.executor.selection import KernelForms, base_variant
from clscope.native.opencl_layout import Room
from clscope.settings import Settings

_SETTLE_SECONDS = 0.1
"""After so long, launches are waited for even though the program has not asked."""
_MOST_SAVED_BYTES = 256 << 20
"""Up to so much is fetched before a build, so that a compiler that crashes loses nothing."""
_SEARCHING_ITEMS = 1 << 18
_ASSEMBLY = "the accesses and barriers in the inline assembly of `{}`"


class DeviceExecutor:
    def __init__(
        self,
        settings: Settings,
        listeners: Listeners,
        check_aliases: Callable[[Launch, Binding, int], None],
    ) -> None:
        """`check_aliases` is the CPU executor's, since that check needs a probe."""
        self._settings, self._listeners, self._check_aliases = settings, listeners, check_aliases
        self._lock = threading.RLock()
        self._forms: dict[Program, dict[tuple[str, bool], KernelForms[PrintedCode] | str]] = {}
        """By a kernel's name and whether it is checked. A text says why it cannot be printed."""
        self._aliased: Counter[str] = Counter()
        self._connect()
        self._monitor = Monitor(self._poll)

    def _connect(self) -> None:
        assert self._settings.device
        self._link = Link(self._settings.device, self._watch)
        self._pending = Pending(self._link, self._settings, self._listeners)
        self.twins = Twins(Buffers(self._link), self._lock, self.settle)
        self._bases = Bases()

    @property
    def is_busy(self) -> bool:
        return bool(self._pending.launches)

    def await_driver(self) -> None:
        """A program that times its first launch should not count the driver's start."""
        with self._lock:
            if not self._link.has_answered:
                self._link.require("finish")

    def run(self, launch: Launch, *, waits: bool) -> Outcome:
        """Raises `Unsupported` if the launch cannot run here, and has then changed nothing.

        Unless it `waits`, it may return as soon as the launch is queued.
        """
        with self._lock:
            self._pending.is_interrupted &= self.is_busy
            if len(self._pending.launches) == slots.COUNT:
                self.settle()
            is_checked = self._settings.picks(launch.kernel.name, launch.number)
            forms = self._forms_of(launch, is_checked)
            job, is_specialised = self._job_for(launch, forms, is_checked)
            program = self._built(job)
            launch.effects, printed = job.manifest.effects, job.manifest
            if launch.on_ready:
                launch.on_ready(False)
            if printed.has_assembly:
                self._listeners.not_checked(_ASSEMBLY.format(launch.kernel.name))
            elif job.has_aliases and is_checked and "values" in self._settings.checks:
                self._aliased[launch.kernel.name] += 1
                self._check_aliases(launch, job, self._aliased[launch.kernel.name])
            for storage, start, size in launch.shared_with_host:
                self.twins.push(storage, start, size)

            def note_time(seconds: float) -> None:
                forms.note_runs(seconds, seconds, launch.items, not is_specialised)

            queued = Queued(job, note_time)
            self._enqueue(queued, program, is_checked)
            if waits or job.printed_buffer or launch.shared_with_host:
                self.settle()
                for storage, start, size in launch.shared_with_host:
                    storage.fetch(start, size)
            return queued.outcome

    def settle(self) -> None:
        """Waits for all launches, and reports their findings."""
        with self._lock:
            try:
                self._pending.settle()
            finally:
                self._monitor.started = None

    def interrupt(self) -> None:
        """Stops what has been queued. Call it from any thread."""
        self._pending.is_interrupted = True

    def forget(self, program: Program) -> None:
        with self._lock:
            for forms in self._forms.pop(program, {}).values():
                if not isinstance(forms, str):
                    forms.close()

    def close(self) -> None:
        self._link.close()
        self._pending.slots.close()

    def _watch(self) -> None:
        self._pending.watch()

    def _poll(self, seconds: float) -> None:
        if seconds >= _SETTLE_SECONDS:
            try:
                self.settle()
            except Lost as error:
                self._listeners.fail(error)

    # Code

    def _forms_of(self, launch: Launch, is_checked: bool) -> KernelForms[PrintedCode]:
        known, key = self._forms.setdefault(launch.program, {}), (launch.kernel.name, is_checked)
        if key not in known:
            base = base_variant(self._settings, is_checked)._replace(target="opencl")
            load = partial(PrintedCode, forget=partial(self._link.post, "forget"))
            policy = self._settings.specialise
            known[key] = KernelForms(launch.program, launch.kernel, base, policy, (), load)
        if isinstance(forms := known[key], str):
            raise Unsupported(forms)
        return forms

    def _job_for(
        self, launch: Launch, forms: KernelForms[PrintedCode], is_checked: bool
    ) -> tuple[DeviceJob, bool]:
        # A buffer that a queued launch fills spares the next one its shadow, and so a build.
        searched = {twin.storage for each in self._pending.launches for twin, _ in each.searches}
        if not searched.isdisjoint(each.storage for each in launch.buffers()):
            self.settle()
        try:
            found = forms.specialise(launch, False, None)
            code = found.form.code(found.checks) if found else forms.general(launch)
        except Unsupported as reason:
            forms.close()
            self._forms[launch.program][launch.kernel.name, is_checked] = reason.message
            raise
        job = DeviceJob(launch, code, self.twins, bool(found))
        job.audited_buffers = found.audited_buffers if found else ()
        return job, bool(found)

    def _built(self, job: DeviceJob) -> int:
        programs, key = job.kernel.programs, (job.options, *job.macros)
        if key not in programs:
            programs[key] = self._build(job)
        if isinstance(number := programs[key], str):
            raise Unsupported(number)
        return number

    def _build(self, job: DeviceJob) -> int | str:
        launch, number = job.launch, self._link.new_number()
        options = vendor_options(launch.program.options, self._link.device.imitation) + job.options
        self.settle()
        self.twins.fetch_all(_MOST_SAVED_BYTES)
        try:
            self._link.ask("build", number, "".join([*job.macros, job.manifest.source]), options)
        except Refused as refusal:
            return f"the vendor's compiler rejects its checked form: {refusal}"
        except Lost:
            if self._pending.is_interrupted or not self.twins.abandon():
                raise
            reason = f"the vendor's compiler {self._link.loss}"
            self._start_again()
            self._forms[launch.program] = {
                (launch.kernel.name, each): reason for each in (False, True)
            }
            return reason
        return number

    def _start_again(self) -> None:
        self.close()
        reasons = {
            program: {key: each for key, each in known.items() if isinstance(each, str)}
            for program, known in self._forms.items()
        }
        self._forms = {program: dict(known) for program, known in reasons.items()}
        self._connect()

    # Launches

    def _enqueue(self, queued: Queued, program: int, is_checked: bool) -> None:
        job, link, pending = queued.job, self._link, self._pending
        launch, printed, slot = job.launch, job.manifest, len(pending.launches)
        for id in filter(job.buffers.__contains__, printed.exposed):
            job.mark_initialized(job.buffers[id])
        link.post("begin_launch")
        arguments = job.arguments(pending.slots.buffer, slot, self._bases)
        request = "run", program, printed.name, arguments, *job.sizes
        needs = program, launch.local_size, *(each for each in arguments if isinstance(each, tuple))
        if needs in job.kernel.accepted:
            link.post(*request)
        else:
            try:
                link.ask(*request)
            except Refused as refusal:
                link.post("cancel_launch")
                raise Unsupported(f"the device refuses its checked form: {refusal}") from None
            job.kernel.accepted.add(needs)
        pending.launches.append(queued)
        self._note_writes(queued, program, slot, is_checked)
        link.post("end_launch")
        pending.slots.reflect_start(slot)
        link.flush()
        self._monitor.started = self._monitor.started or time.monotonic()

    def _note_writes(self, queued: Queued, program: int, slot: int, is_checked: bool) -> None:
        """Ever fewer launches that write a buffer are followed by a search for a gap in it."""
        job, slots = queued.job, self._pending.slots
        for id, buffer in job.buffers.items():
            if not job.is_listed(job.manifest.written, id):
                continue
            twin, size = job.twins[id], buffer.storage.size
            twin.note_change(buffer.offset, buffer.size)
            twin.version += id in job.manifest.may_unset
            if not (is_checked and "uninitialized" in self._settings.checks):
                job.mark_initialized(buffer)  # It keeps no shadows, so assume that it wrote all.
            elif not buffer.storage.initialized:
                twin.writes += 1
                if twin.writes.bit_count() == 1 and len(queued.searches) < Room.GAPS:
                    answer = slots.gap_word(slot, len(queued.searches))
                    given = [twin.shadow, _word(size), slots.buffer, _word(answer)]
                    items = min(1 << max(size // 8, 8).bit_length(), _SEARCHING_ITEMS)
                    self._link.post("run", program, "cs_find_gap", given, (items,), (), ())
                    queued.searches.append((twin, twin.version))


def _word(number: int) -> bytes:
    return number.to_bytes(8, "little")
