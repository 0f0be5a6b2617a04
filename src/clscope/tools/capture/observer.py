"""Dumps launches with their memory, for `launch.convert` to turn into sessions.

Each launch gets a folder. Its manifest is written last, so a folder with one is whole even if the
device was killed at its first finding.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path

from clscope import records
from clscope.compiler.build import Program, to_binary
from clscope.compiler.recipes import with_permanent_options
from clscope.device.commands.observers import Activity, LaunchActivity, Observer
from clscope.errors import ClscopeError
from clscope.executor.launch import BufferArgument, ImageLayout, Launch, LocalArgument
from clscope.executor.memory import Storage
from clscope.files import write_atomically
from clscope.results.findings import Finding
from clscope.results.merging import identity
from clscope.results.messages import Failure, Message
from clscope.settings import is_picked
from clscope.tools.capture.options import Capture

MANIFEST, PROGRAM, SKIPPED = "launch.json", "program", "skipped"
MOST_REPEATS = 10
"""How many launches are saved for one finding."""

_LARGEST_WHOLE_PARENT = 64 << 20


@dataclass(frozen=True)
class DumpedArgument:
    """An argument of a dumped launch. With no field set, it is a null pointer."""

    value: str | None = None
    """The bytes of an argument that is passed by value, in hexadecimal."""
    local_size: int | None = None
    region: int | None = None
    """For a buffer or image, the number of the dumped region of memory that holds it."""
    offset: int = 0
    """Where the buffer starts in its region."""
    size: int = 0
    pointer_offset: int = 0
    """How far into the buffer an SVM pointer points."""
    readable: bool = True
    writable: bool = True
    released: bool = False
    image: ImageLayout | None = None


@dataclass(frozen=True)
class DumpManifest:
    """Describes one dumped launch.

    Region N of its memory is in the files N.before and N.after. Beside each is a .shadow file,
    unless the storage is known to be all initialized.
    """

    process: int
    number: int
    kernel: str
    arguments: tuple[DumpedArgument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    global_offset: tuple[int, ...]
    allocations: tuple[tuple[int, int], ...]
    """The address and size of each SVM allocation that it may reach through pointers."""
    is_first_of_program: bool
    findings: tuple[Finding, ...] = ()
    has_outputs: bool = False


Files = dict[str, bytes | memoryview]
StorageSpan = tuple[Storage, int, int]
"""A storage, and the start and size of a part of it."""


def _regions(launch: Launch) -> list[StorageSpan]:
    """The memory to dump: each argument's whole storage or, if that is large, the part in use."""
    spans: dict[Storage, tuple[int, int]] = {}
    for argument in launch.arguments:
        if isinstance(argument, BufferArgument) and argument.released_at is None:
            storage, start, end = argument.storage, argument.offset, argument.offset + argument.size
            if storage.size <= _LARGEST_WHOLE_PARENT:
                start, end = 0, storage.size
            known = spans.get(storage, (start, end))
            spans[storage] = min(start, known[0]), max(end, known[1])
    return [(storage, start, end - start) for storage, (start, end) in spans.items()]


def _describe(argument: object, regions: list[StorageSpan]) -> DumpedArgument:
    if isinstance(argument, bytes):
        return DumpedArgument(value=argument.hex())
    if isinstance(argument, LocalArgument):
        return DumpedArgument(local_size=argument.size)
    if not isinstance(argument, BufferArgument):
        return DumpedArgument()
    dumped = DumpedArgument(
        size=argument.size,
        readable=argument.readable,
        writable=argument.writable,
        image=argument.image,
    )
    if argument.released_at is not None:
        return replace(dumped, released=True)
    index = [storage for storage, _, _ in regions].index(argument.storage)
    offset = argument.offset - regions[index][1]
    return replace(dumped, region=index, offset=offset, pointer_offset=argument.pointer_offset)


def _contents(regions: list[StorageSpan], moment: str) -> Files:
    """Views of the memory itself."""
    files: Files = {}
    for index, (storage, start, size) in enumerate(regions):
        files[f"{index}.{moment}"] = storage.view(start, size)
        if not storage.initialized:
            files[f"{index}.{moment}.shadow"] = storage.shadow_view(start, size)
    return files


class Capturer(Observer):
    def __init__(self, options: Capture, send: Callable[[Message], None]) -> None:
        self._options, self._send = options, send
        self._saved = 0
        self._repeats: Counter[Hashable] = Counter()
        self._programs: set[str] = set()
        self._manifest: DumpManifest | None = None
        self._folder: Path | None = None

    def before(self, activity: Activity) -> None:
        if not isinstance(activity, LaunchActivity):
            return
        launch, options = activity.launch, self._options
        is_first = launch.program.key not in self._programs
        self._programs.add(launch.program.key)
        self._manifest = self._folder = None
        if not is_picked(options.kernels, options.launches, launch.kernel.name, launch.number):
            return
        if self._saved >= options.limit:
            if not options.only_findings:
                self._note_skipped()
            return
        self._launch, self._regions = launch, _regions(launch)
        self._inputs = self._copied(_contents(self._regions, "before"))
        self._manifest = DumpManifest(
            process=os.getpid(),
            number=launch.number,
            kernel=launch.kernel.name,
            arguments=tuple(_describe(each, self._regions) for each in launch.arguments),
            global_size=launch.global_size,
            local_size=launch.local_size,
            global_offset=launch.global_offset,
            allocations=tuple((a.storage.address + a.offset, a.size) for a in launch.indirect),
            is_first_of_program=is_first,
        )
        if not options.only_findings:
            self._save({})

    def _copied(self, files: Files) -> Files:
        return {name: bytes(data) for name, data in files.items()}

    def found(self, finding: Finding) -> None:
        manifest, key = self._manifest, identity(finding)
        if manifest is None or key in map(identity, manifest.findings):
            return
        self._repeats[key] += 1
        self._manifest = replace(manifest, findings=(*manifest.findings, finding))
        if self._folder or self._repeats[key] <= MOST_REPEATS:
            self._save({})
        else:
            self._note_skipped()

    def after(self, activity: Activity) -> None:
        if not isinstance(activity, LaunchActivity):
            return
        if self._manifest and self._folder and activity.outcome and activity.outcome.completed:
            self._manifest = replace(self._manifest, has_outputs=True)
            self._save(_contents(self._regions, "after"))
        self._manifest, self._inputs = None, {}

    def _note_skipped(self) -> None:
        self._write(Path(self._options.folder), {SKIPPED: b""})

    def _save(self, files: Files) -> None:
        if self._folder is None:
            self._folder = Path(self._options.folder, f"{os.getpid()}-{self._launch.number}")
            self._saved += 1
            files = {PROGRAM: _binary_of(self._launch.program), **self._inputs, **files}
            self._inputs = {}
        manifest = json.dumps(records.to_data(self._manifest)).encode()
        self._write(self._folder, {**files, MANIFEST: manifest})

    def _write(self, folder: Path, files: Files) -> None:
        try:
            folder.mkdir(exist_ok=True)
            for name, data in files.items():
                write_atomically(folder / name, bytes(data))
        except (OSError, ClscopeError) as error:
            self._manifest = None
            self._send(Failure(f"a launch could not be saved: {error}"))


def _binary_of(program: Program) -> bytes:
    """A capture is replayed without this run's `--build-options`, yet must run the same code."""
    if program.recipe:
        program = replace(program, recipe=with_permanent_options(program.recipe))
    return to_binary(program)
