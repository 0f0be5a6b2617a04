"""What the user asked to be compared."""

from dataclasses import dataclass

from clscope.settings import OWN_DEVICE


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

    @property
    def devices(self) -> tuple[str, str]:
        """The names of the two that are compared."""
        first, second, *_ = (*(each.name for each in self.peers), OWN_DEVICE)
        return first, second
