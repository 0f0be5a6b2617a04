"""What the user asked to be compared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    """An installed device."""

    name: str
    library: str
    platform_index: int
    index: int


@dataclass(frozen=True)
class Comparing:
    peers: tuple[Peer, ...]
    """With only one, the other device is clscope's own."""
    tolerance: float | None = None
