"""What the user asked to be captured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capture:
    """Which launches to save, and where. They are picked as in `Settings`."""

    folder: str
    kernels: tuple[str, ...] = ()
    launches: tuple[int, ...] = ()
    only_findings: bool = False
    limit: int = 100
