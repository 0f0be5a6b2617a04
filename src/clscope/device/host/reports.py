"""Sends the check's findings, and has the phrases that they share."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from clscope.device.link.reporter import Uplink, brief_place
from clscope.device.sites import NOWHERE
from clscope.executor.launch import HostStack
from clscope.results import messages
from clscope.results.findings import Finding
from clscope.results.host_frames import host_place

if TYPE_CHECKING:  # It imports numpy, which most runs can do without.
    from clscope.executor.footprints import Runs

_WARNINGS = ("unmapped-access", "missing-flush", "argument-type", "unset-readback")


def at(site: HostStack) -> str:
    """Such as " at host.c:41"; empty if the place is not known."""
    return f" at {host_place(site(), brief_place)}" if site() else ""


def byte_range(start: int, end: int) -> str:
    return f"byte {start}" if end - start == 1 else f"bytes {start} to {end - 1}"


def describe_runs(runs: "Runs", origin: int) -> str:
    first = byte_range(int(runs.starts[0]) - origin, int(runs.ends[0]) - origin)
    return first if len(runs.starts) == 1 else f"{first} and others"


def finding(
    kind: str,
    message: str,
    *,
    site: HostStack,
    label: str,
    help: str,
    other: HostStack = NOWHERE,
    other_label: str = "",
    notes: tuple[str, ...] = (),
    **details: int | str,
) -> Finding:
    return Finding(
        kind,
        "",
        message,
        1,
        site(),
        label,
        "warning" if kind in _WARNINGS else "error",
        other_stack=other(),
        other_label=other_label if other() else "",
        notes=tuple(filter(None, notes)),
        help=help,
        details=details,
    )


def as_warning(found: Finding, note: str) -> Finding:
    return replace(found, severity="warning", notes=(*found.notes, note))


class Reports:
    """It may be used from any thread."""

    def __init__(self, uplink: Uplink) -> None:
        self._uplink = uplink
        self._limits: set[str] = set()

    def has(self, key: Hashable) -> bool:
        return self._uplink.has_sent(key)

    def send(self, key: Hashable, make: Callable[[], Finding]) -> None:
        """A repeat of a key is only counted, and costs little."""
        self._uplink.send_once(key, make)

    def not_checked(self, what: str) -> None:
        if what not in self._limits:
            self._limits.add(what)
            self._uplink.send(messages.NotChecked(what))

    def warn(self, text: str) -> None:
        self._uplink.warn(text)
