"""What the user asked of the profiler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profiling:
    """What to measure in the picked launches."""

    period: float = 0.001
    """The seconds between two samples of a thread."""
    counts: bool = False
    warp: int = 0
    """The width of a warp in the GPU model; 0 for no model."""
    events: int = 10_000
    """How many events of each process the timeline keeps."""
