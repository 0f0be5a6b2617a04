"""Checks a session against its kernels' signatures, and makes the job that runs it."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clscope import records
from clscope.compiler.signature import KernelSignature
from clscope.files import write_atomically
from clscope.launcher.program import with_device
from clscope.sessions.data import contents
from clscope.sessions.data.datatypes import Array, Bytes, DataType
from clscope.sessions.file import model
from clscope.sessions.file.model import Configuration, Session, SessionLaunch
from clscope.sessions.file.tables import nearest
from clscope.sessions.host import job
from clscope.sessions.plan import building, shapes
from clscope.sessions.plan.binding import Binder, BoundMemory
from clscope.sessions.plan.building import SessionProgram, site_of
from clscope.sessions.plan.store import Store
from clscope.settings import Settings
from clscope.toolchain.tools import scratch_folder

MAX_TRIALS = 1000

_NEEDS_LOCAL_SIZE = re.compile(r"\b(local_size|groups)(_[xyz])?\b")


@dataclass(frozen=True)
class Expectation:
    """A `model.Expected` with its content made. `file` is in the store, or None for zeros."""

    variable: str
    file: str | None
    relative: float | None = None
    absolute: float | None = None
    ignored: Array | None = None
    """True for each byte that is not compared."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A configuration with one value for each define, and one local size for each launch."""

    index: int
    configuration: Configuration
    defines: dict[str, str]
    """Only the defines that are swept."""
    built: SessionProgram
    task: job.Task
    memory: dict[str, BoundMemory]
    values: dict[str, tuple[DataType, bytes]]
    expected: tuple[Expectation, ...]

    @property
    def choice(self) -> str:
        """Its swept defines and its local sizes, such as "TILE=8 local 64"."""
        sizes = [shapes.shown(step.local_size) or "default" for step in self.task.steps]
        local = f"local {sizes[0] if len(set(sizes)) == 1 else ', '.join(sizes)}"
        return " ".join([*(f"{name}={value}" for name, value in self.defines.items()), local])

    @property
    def label(self) -> str:
        return f"{self.configuration.name} ({self.choice})"

    def root_of(self, name: str) -> tuple[job.MemoryBlock, int]:
        """The block that holds a variable's bytes, and where they start."""
        block, offset = self.memory[name].block, 0
        while block.parent:
            block, offset = self.memory[block.parent].block, offset + block.offset
        return block, offset


@dataclass(frozen=True)
class Plan:
    session: Session
    store: Store
    trials: tuple[Trial, ...]

    @property
    def job_file(self) -> Path:
        return self.store.folder / "job.json"

    def data(self, trial: Trial, name: str, outputs: dict[str, str] | None = None) -> Bytes:
        """A variable's bytes: at the start, or in the outputs that the host saved."""
        root, offset = trial.root_of(name)
        data = self.store.load((outputs or {}).get(root.name, root.file), root.size)
        return data[offset : offset + trial.memory[name].block.size]


@contextlib.contextmanager
def planned(
    session: Session,
    kernels: Sequence[str] = (),
    configurations: Sequence[str] = (),
    *,
    settings: Settings | None = None,
    options: str = "",
    sweep: bool = False,
) -> Iterator[Plan]:
    """With `sweep`, a local size of "auto" becomes a trial for each likely size."""
    settings = with_device(settings or Settings(), session.device)
    with scratch_folder() as folder:
        planner = _Planner(session, Store(folder), settings, options, sweep)
        for configuration in picked(session, kernels, configurations):
            planner.add(configuration)
        plan = Plan(session, planner.store, tuple(planner.trials))
        tasks = job.HostJob(tuple(trial.task for trial in plan.trials))
        write_atomically(plan.job_file, json.dumps(records.to_data(tasks)))
        yield plan


def picked(session: Session, kernels: Sequence[str], names: Sequence[str]) -> list[Configuration]:
    known = [configuration.name for configuration in session.configurations]
    for name in names:
        if name not in known:
            raise session.place.error(f"there is no configuration `{name}`", nearest(name, known))
    chosen = [each for each in session.configurations if not names or each.name in names]
    launched = dict.fromkeys(launch.kernel for each in chosen for launch in each.launches)
    for kernel in kernels:
        if kernel not in launched:
            which = "none of these configurations" if names else "no configuration"
            raise session.place.error(f"{which} launches `{kernel}`", nearest(kernel, launched))
    return [c for c in chosen if not kernels or any(n.kernel in kernels for n in c.launches)]


class _Planner:
    def __init__(
        self, session: Session, store: Store, settings: Settings, options: str, sweep: bool
    ) -> None:
        self._session = session
        self._settings = settings
        self._options = options
        self._sweep = sweep
        self.store = store
        self.trials: list[Trial] = []
        self._builds: dict[tuple[object, ...], SessionProgram] = {}

    def add(self, configuration: Configuration) -> None:
        defines = self._session.defines | configuration.defines
        self._require_room(configuration, math.prod(map(len, defines.values())))
        for values in itertools.product(*defines.values()):
            chosen = dict(zip(defines, values, strict=True))
            built = self._build(configuration, chosen)
            kernels = [self._kernel(launch, built) for launch in configuration.launches]
            needed = self._needs_local_size(configuration, kernels)
            choices = [
                shapes.choices(launch, kernel, built.macros, sweep=self._sweep, needed=needed)
                for launch, kernel in zip(configuration.launches, kernels, strict=True)
            ]
            swept = {name: value for name, value in chosen.items() if len(defines[name]) > 1}
            for sizes in self._combinations(configuration, choices):
                self.trials.append(self._trial(configuration, swept, built, kernels, sizes))

    def _combinations(
        self, configuration: Configuration, choices: list[list[shapes.Shape]]
    ) -> Iterator[tuple[shapes.Shape, ...]]:
        """One shape for each launch, in every combination of their listed sizes.

        Launches with "auto" are not combined with each other: they step through their sizes
        together.
        """
        pairs = list(zip(configuration.launches, choices, strict=True))
        rounds = max((len(each) for launch, each in pairs if launch.auto), default=1)
        listed = math.prod(len(each) for launch, each in pairs if not launch.auto)
        self._require_room(configuration, rounds * listed)
        for n in range(rounds):
            yield from itertools.product(
                *([each[min(n, len(each) - 1)]] if launch.auto else each for launch, each in pairs)
            )

    def _require_room(self, configuration: Configuration, count: int) -> None:
        if len(self.trials) + count > MAX_TRIALS:
            raise configuration.place.error(
                f"the sweeps make {len(self.trials) + count} trials or more, "
                f"and the limit is {MAX_TRIALS}",
                "list fewer values, or pick a configuration with -c",
            )

    def _build(self, configuration: Configuration, defines: dict[str, str]) -> SessionProgram:
        options = " ".join((self._session.options, configuration.options, self._options))
        key = (options, *defines.items())
        if key not in self._builds:
            self._builds[key] = building.build(
                self._session, options, defines, self._settings, self.store.put
            )
        return self._builds[key]

    def _kernel(self, launch: SessionLaunch, built: SessionProgram) -> KernelSignature:
        kernels = built.program.kernels
        if launch.kernel not in kernels:
            raise launch.place.at("kernel").error(
                f"{self._session.source} has no kernel `{launch.kernel}`",
                nearest(launch.kernel, kernels),
            )
        return kernels[launch.kernel]

    def _needs_local_size(
        self, configuration: Configuration, kernels: list[KernelSignature]
    ) -> bool:
        """Whether a formula in the arguments uses the local size or the number of groups."""
        texts: list[object] = []
        for launch, kernel in zip(configuration.launches, kernels, strict=True):
            for parameter in kernel.parameters:
                given = launch.arguments.get(parameter.name, parameter.name)
                given = self._session.variables.get(given, given) if type(given) is str else given
                if isinstance(given, str):
                    texts.append(given)
                else:
                    texts += [*given.shape, given.size, getattr(given.content, "value", None)]
        return any(isinstance(text, str) and _NEEDS_LOCAL_SIZE.search(text) for text in texts)

    def _trial(
        self,
        configuration: Configuration,
        swept: dict[str, str],
        built: SessionProgram,
        kernels: list[KernelSignature],
        sizes: tuple[shapes.Shape, ...],
    ) -> Trial:
        binder, steps = Binder(self._session, built, self.store), []
        for launch, kernel, shape in zip(configuration.launches, kernels, sizes, strict=True):
            if not shape.local_size and self._needs_local_size(
                Configuration("", launch.place, (launch,)), [kernel]
            ):
                hint = 'add `local = 64` or `local = "auto"`'
                raise launch.place.error("a formula uses the local size, but there is none", hint)
            arguments = binder.arguments(launch, kernel, {**shape.names(), **built.macros})
            extents = (shape.global_size, shape.local_size, shape.offset)
            site = site_of(launch.place)
            steps.append(job.LaunchStep(kernel.name, arguments, *extents, site, kernel.symbol))
        memory = binder.memory
        expected = tuple(self._expectation(each, memory) for each in configuration.expected)
        outputs = []
        for name, bound in memory.items():
            block = bound.block
            while block.parent:
                block = memory[block.parent].block
            is_wanted = bound.is_output or any(each.variable == name for each in expected)
            if is_wanted and not block.released:
                outputs.append(block.name)
        task = job.Task(
            built.build,
            tuple(bound.block for bound in memory.values()),
            tuple(steps),
            tuple(dict.fromkeys(outputs)),
            configuration.iterations,
            configuration.warm_up,
        )
        index = len(self.trials)
        return Trial(index, configuration, swept, built, task, memory, binder.values, expected)

    def _expectation(self, expected: model.Expected, memory: dict[str, BoundMemory]) -> Expectation:
        name, place = expected.variable, expected.place
        if name not in memory:
            problem = f"`{name}` is not a buffer or image of this configuration"
            raise place.error(problem, nearest(name, memory))
        bound = memory[name]
        size = bound.block.size
        request = contents.ContentsRequest(name, bound.type, size, place, bound.image_format)
        file = self.store.content(expected.content, request)[0]
        ignored = contents.mask_of(expected.ignored, size, place) if expected.ignored else None
        return Expectation(name, file, expected.relative, expected.absolute, ignored)
