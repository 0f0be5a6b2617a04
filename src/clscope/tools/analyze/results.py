"""The results of running and timing a session. Times are in seconds."""

from dataclasses import dataclass, field
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.results.documents import require_format
from clscope.results.run import Results
from clscope.sessions.outputs.comparison import OutputComparison
from clscope.tools.listing.model import Row

FORMAT = 1


@dataclass(frozen=True)
class TimeSpread:
    median: float
    lower_quartile: float
    upper_quartile: float
    minimum: float
    maximum: float


@dataclass(frozen=True)
class TimedLaunch:
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    """Empty if the device chose."""


@dataclass(frozen=True)
class Measurement:
    """One trial on one device."""

    device: str
    status: str
    """With a time: "ok"; "wrong" (not the expected output); "differs" (from another trial's or
    device's output); "faulty" (the checks found an error); or "unchecked" (they did not finish).

    Without one: "unfit" (past a limit of the device) or "failed".
    """
    cause: str = ""
    """Why the status is not "ok"."""
    samples: tuple[float, ...] = ()
    """The time of all its launches together, in each iteration."""
    time: TimeSpread | None = None
    launch_times: tuple[float, ...] = ()
    """The median of each launch."""
    write_time: float = 0.0
    read_time: float = 0.0
    build_time: float = 0.0
    comparisons: tuple[OutputComparison, ...] = ()

    @property
    def is_valid(self) -> bool:
        """Whether it was timed, and nothing says that it is wrong."""
        return self.status in ("ok", "differs")


@dataclass(frozen=True)
class TrialResult:
    configuration: str
    choice: str
    """Its defines and local sizes, which distinguish it from the configuration's other trials."""
    defines: dict[str, str]
    launches: tuple[TimedLaunch, ...]
    written_bytes: int
    read_bytes: int
    errors: int
    warnings: int
    measurements: tuple[Measurement, ...]


@dataclass(frozen=True)
class Ranking:
    """Which trial of some configurations is fastest on one device. Trials are given by index."""

    device: str
    configurations: tuple[str, ...]
    winner: int | None
    contenders: tuple[int, ...]
    """The fastest trial, and those that are within the noise of it."""
    text: str


@dataclass(frozen=True)
class DeviceFacts:
    name: str
    facts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Analysis:
    session: str
    source: str
    options: str
    created: str
    devices: tuple[DeviceFacts, ...]
    trials: tuple[TrialResult, ...]
    verdicts: tuple[Ranking, ...]
    results: Results
    """What the checks found, in all trials."""
    notes: tuple[str, ...] = ()

    def label(self, index: int) -> str:
        return f"{self.trials[index].configuration} ({self.trials[index].choice})"

    def measurement(self, index: int, column: int) -> Measurement:
        """Of a trial on the device that has this position in `devices`."""
        return self.trials[index].measurements[column]

    def deciding_verdict(self, configuration: str, device: str) -> Ranking | None:
        """The widest ranking that covers a configuration: that among its rivals, if it has any."""
        own = (v for v in self.verdicts if v.device == device and configuration in v.configurations)
        return max(own, key=lambda verdict: len(verdict.configurations), default=None)

    def representatives(self, column: int) -> list[int]:
        """A trial of each configuration: on that device its fastest valid one, if there is one."""

        def rank(index: int) -> tuple[bool, bool, float]:
            measured = self.measurement(index, column)
            return (
                not measured.time,
                not measured.is_valid,
                measured.time.median if measured.time else 0,
            )

        families: dict[str, list[int]] = {}
        for index, trial in enumerate(self.trials):
            families.setdefault(trial.configuration, []).append(index)
        return [min(family, key=rank) for family in families.values()]


def from_data(data: dict[str, Any], path: str) -> Analysis:
    require_format(data.get("format"), FORMAT, path)
    try:
        analysis = records.from_data(Analysis, data)
    except records.RecordError as error:
        raise ClscopeError(f"{path} is damaged: {error.message}") from None
    if any(len(trial.measurements) != len(analysis.devices) for trial in analysis.trials):
        raise ClscopeError(f"{path} is damaged: a trial lacks the measurement of a device")
    return analysis


@dataclass(frozen=True)
class Preview:
    """A summary of a variable's contents. It is shown on the page, and is not saved in the JSON."""

    head: tuple[str, ...]
    """The first few elements."""
    facts: dict[str, str] = field(default_factory=dict)
    histogram: tuple[int, ...] = ()
    bounds: tuple[str, str] = ("", "")
    """The values at the two ends of the histogram."""
    picture: str = ""
    """A data URL."""


@dataclass(frozen=True)
class OutputPreview:
    """One content of an output, and the runs that left it so."""

    runs: tuple[str, ...]
    """For each device, its name and those of its trials."""
    preview: Preview
    status: str = ""
    """"right", "wrong" or "differs"; empty if nothing is expected and it does not differ."""
    difference: str = ""


@dataclass(frozen=True)
class VariablePreview:
    configuration: str
    name: str
    description: str
    before: Preview | None
    expected: Preview | None = None
    outputs: tuple[OutputPreview, ...] = ()
    omitted_outputs: int = 0
    """How many more different contents there were."""
    is_value: bool = False


@dataclass(frozen=True)
class Assembly:
    kernel: str
    title: str
    rows: tuple[Row, ...]
    problem: str = ""
    form: str = ""
    """Which of the kernel's compiled forms this is."""
    instructions: int = 0


@dataclass(frozen=True)
class PageContent:
    """What the page shows beside the `Analysis`: variables, source and assembly."""

    session_text: str
    variables: tuple[VariablePreview, ...]
    sources: dict[str, str]
    assemblies: tuple[Assembly, ...]
