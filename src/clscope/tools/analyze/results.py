"""The results of running and timing a session. Times are in seconds."""

from dataclasses import dataclass, field
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.results.documents import require_format
from clscope.results.run import Results
from clscope.sessions.outputs.comparison import OutputComparison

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
class VariablePreview:
    configuration: str
    name: str
    description: str
    before: Preview | None
    after: Preview | None = None
    is_value: bool = False


@dataclass(frozen=True)
class Assembly:
    kernel: str
    title: str
    rows: tuple[tuple[str, str, int], ...]
    """Each line's text, and the file and line of source that it came from."""
    problem: str = ""


@dataclass(frozen=True)
class PageContent:
    """What the page shows beside the `Analysis`: variables, source and assembly."""

    session_text: str
    variables: tuple[VariablePreview, ...]
    sources: dict[str, str]
    assemblies: tuple[Assembly, ...]
